select started::date d, station, count(*), sum(s), max(s) // 60 from (
    select *, date_diff('second', started, ended) s from read_csv('trips.csv', header=true, types={started: 'timestamp', ended: 'timestamp'}))
where s > 60 group by 1, 2 order by 1, 2
