with rides as (select floor(lat1 * 100) y, floor(lon1 * 100) x,
    round(2 * 6371000 * asin(sqrt(sin((radians(lat2) - radians(lat1)) / 2) ** 2 + cos(radians(lat1)) * cos(radians(lat2)) * sin((radians(lon2) - radians(lon1)) / 2) ** 2)))::int metres
    from read_csv('rides.csv', header=true, columns={cab: 'varchar', ts: 'varchar', lat1: 'double', lon1: 'double', lat2: 'double', lon2: 'double', fare: 'double'})
    where lat1 between 40.5 and 41 and lat2 between 40.5 and 41 and lon1 between -74.3 and -73.7 and lon2 between -74.3 and -73.7)
select printf('%.2f,%.2f', y / 100, x / 100), count(*), printf('%.1f', median(metres)), quantile_disc(metres, 0.9) from rides group by y, x order by y, x
