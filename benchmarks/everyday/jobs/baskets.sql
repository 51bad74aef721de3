with items as materialized (select basket, unnest(list_distinct(parts[2:])) item from (
    select row_number() over () basket, string_split(line, ',') parts from read_csv('baskets.csv', columns={line: 'varchar'}, delim=chr(1), header=false)))
select a.item, b.item, count(*) n from items a join items b on a.basket = b.basket and a.item < b.item group by 1, 2 having n >= 20 order by 1, 2
