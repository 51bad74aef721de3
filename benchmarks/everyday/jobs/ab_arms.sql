select case when ('0x' || md5(user_id)[:8])::bigint % 100 < 50 then 'treatment' else 'control' end, action, count(*), sum(cents)
    from read_csv('events.csv', header=false, columns={user_id: 'varchar', action: 'varchar', cents: 'bigint'})
    group by 1, 2 order by 1, 2
