select service, count(*) filter (t < 20), count(*) filter (t >= 20 and t < 100), count(*) filter (t >= 100 and t < 500), count(*) filter (t >= 500),
    quantile_disc(t, 0.5), quantile_disc(t, 0.95), quantile_disc(t, 0.99)
    from read_csv('calls.tsv', header=false, delim='\t', columns={service: 'varchar', clock: 'varchar', t: 'double'})
    group by 1 order by 1
