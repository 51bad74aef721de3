with lines as (select string_split(translate(lower(line), '.,', ''), ' ') w from read_csv('book.txt', columns={line: 'varchar'}, delim=chr(1), quote='', header=false)),
grams as (select a, b, c, count(*) n from (select unnest(w[:-3]) a, unnest(w[2:-2]) b, unnest(w[3:]) c from lines where len(w) > 2) group by all)
select a || ' ' || b, sum(n) total, array_to_string(arg_min(c || ':' || n, (-n, c), 3), ', ') from grams group by a, b having total >= 5 order by 1
