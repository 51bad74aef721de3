with e as materialized (select distinct least(x, y) a, greatest(x, y) b from read_csv('edges.txt', delim=' ', skip=1, header=false, columns={x: 'int', y: 'int'}) where x <> y)
select p.a, count(*) from e p join e q on p.a = q.a and p.b < q.b join e r on r.a = p.b and r.b = q.b group by 1 order by 1
