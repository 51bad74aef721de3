with counts as (select label, word, count(*) n from (
    select label, unnest(string_split(translate(lower(text), '.,', ''), ' ')) word from read_csv('reviews.tsv', delim='\t', header=false, quote='', columns={label: 'varchar', text: 'varchar'})) group by 1, 2)
select label, word, printf('%.5f', ln((n + 1) / (sum(n) over (partition by label) + 50000))) from counts order by 1, 2
