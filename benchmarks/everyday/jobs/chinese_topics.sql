with posts as materialized (select unnest(list_distinct(regexp_extract_all(text, '#([^#\s]+)#', 1))) topic, likes, text
    from read_csv('weibo.tsv', delim='\t', header=false, quote='', columns={id: 'bigint', day: 'varchar', likes: 'bigint', text: 'varchar'})),
runs as (select topic, unnest(regexp_extract_all(regexp_replace(text, '#[^#\s]+#|@\S+|https?://\S+', ' ', 'g'), '[^\x{0}-\x{4dff}\x{a000}-\x{10ffff}的了是在和]{2,}')) run from posts),
pairs as (select topic, run[i:i + 1] pair, count(*) n from (select topic, run, unnest(range(1, length(run))) i from runs) group by 1, 2),
hot as (select topic, array_to_string(arg_min(pair, (-n, pair), 5), '、') best from pairs group by 1)
select topic, n, likes, coalesce(best, '无') from (select topic, count(*) n, sum(likes) likes from posts group by 1) left join hot using (topic) order by 1
