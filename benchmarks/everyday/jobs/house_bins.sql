with homes as (select split_part(区域, '-', 1) district, try_cast(regexp_extract(房屋信息, '([0-9]+(?:\.[0-9]+)?)平米', 1) as double) area,
    try_cast(replace(总价, '万', '') as double) * 10000 / area price from read_csv('houses.csv', header=true, all_varchar=true) where 房屋信息 not like '%车位%')
select district, case when price < 30000 then '3万以下' when price < 50000 then '3-5万' when price < 80000 then '5-8万' else '8万以上' end bin,
    count(*) || '套', printf('%.1f平米', avg(area)) from homes where price is not null group by district, bin
