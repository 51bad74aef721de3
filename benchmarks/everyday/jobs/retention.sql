with weeks as (select distinct uid, date_trunc('week', make_timestamp(ts * 1000000))::date wk from read_csv('logins.txt', delim='|', header=false,
    columns={uid: 'varchar', ts: 'bigint', platform: 'varchar', release: 'varchar'}) where not starts_with(uid, 'test_')),
active as (select cohort, (wk - cohort) // 7 later, count(*) users from (select wk, min(wk) over (partition by uid) cohort from weeks) group by 1, 2)
select cohort, 'week ' || later, users, printf('%.1f', 100 * users / arg_min(users, later) over (partition by cohort)) from active order by cohort, later
