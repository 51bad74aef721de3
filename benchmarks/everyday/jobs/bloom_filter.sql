with films as (select floor(averageRating + 0.5)::int stars, md5(tconst) d, ('0x' || d[1:8])::bigint h1, ('0x' || d[9:16])::bigint h2
    from read_csv('ratings.tsv', delim='\t', header=true))
select stars, films, ones, printf('%.8f', (ones / 1048576) ** 3)
from (select stars, count(*) // 3 films, count(distinct (h1 + i * h2) % 1048576) ones from films, range(3) t(i) group by stars) order by stars
