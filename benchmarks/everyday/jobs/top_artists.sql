with counts as (select upper(country) country, trim(artist) artist, count(*) plays from read_csv('plays.tsv', delim='\t', header=true, quote='',
    columns={ts: 'bigint', listener: 'varchar', country: 'varchar', artist: 'varchar', track: 'varchar', ms: 'bigint'}) where ms >= 30000 group by 1, 2)
select country, row_number() over (partition by country order by plays desc, artist) place, artist, plays, printf('%.2f%%', plays / sum(plays) over (partition by country) * 100)
from counts qualify place <= 10 order by 1, 2
