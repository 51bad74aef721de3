select station, year(day) y, arg_max(day, (temperature, day)), max(temperature), coalesce(sum(rain), 0)
from read_csv('readings.csv', header=true, columns={station: 'varchar', day: 'date', temperature: 'double', rain: 'bigint'}) group by 1, 2 order by 1, 2
