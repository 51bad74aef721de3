with reviews as (select category, asin, regexp_extract_all(lower(reviewText), '[a-z'']+') t from read_json('reviews.jsonl') where verified and reviewText != ''),
scored as (select category, asin, coalesce(list_sum(list_transform(t, lambda w, i:
    case w when 'great' then 3 when 'love' then 3 when 'good' then 2 when 'nice' then 1 when 'slow' then -1 when 'bad' then -2 when 'broken' then -3 when 'awful' then -3 else 0 end
    * if(t[i - 1] in ('not', 'never', 'isn''t'), -1, 1))), 0) score from reviews),
products as (select category, asin, sum(score) / count(*) mean, count(*) n from scored group by all having n >= 3)
select category, row_number() over (partition by category order by mean, asin) place, asin, printf('%.2f', mean), n from products qualify place <= 3
