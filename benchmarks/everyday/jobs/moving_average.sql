with quotes as (select symbol, day, (c * 100)::bigint cents from read_csv('quotes.csv', header=true,
    columns={symbol: 'varchar', day: 'date', o: 'double', h: 'double', l: 'double', c: 'double', volume: 'bigint'}) where c > 0),
averages as (select *, sum(cents) over (w rows 4 preceding) / 5 fast, sum(cents) over (w rows 19 preceding) / 20 slow
    from quotes window w as (partition by symbol order by day) qualify row_number() over w >= 20)
select symbol, printf('%s,%.2f,%.4f,%.4f,%s', day::varchar, cents / 100, fast / 100, slow / 100, if(fast > slow, 'UP', 'DOWN')) from averages order by symbol, day
