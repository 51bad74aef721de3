select phone, sum(f[-3]::bigint) up, sum(f[-2]::bigint) down, up + down total
from (select string_split(line, chr(9)) f, f[2] phone from read_csv('phone_data.txt', columns={line: 'varchar'}, delim=chr(1), header=false))
group by phone order by total desc, phone
