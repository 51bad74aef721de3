with lines as (select string_split(lower(line), ' ') w from read_csv('book.txt', columns={line: 'varchar'}, delim=chr(1), header=false)),
near as materialized (select a, b, count(*) n from (select unnest(w[:-2] || w[:-3]) a, unnest(w[2:] || w[3:]) b from lines) group by 1, 2),
both_ways as (select a, b, sum(n)::bigint n from (from near union all select b, a, n from near) group by 1, 2)
select a, array_to_string(arg_min(b || ':' || n, (-n, b), 3), ' ') from both_ways group by a order by a
