select hour(created) h, printf('%.1f', median(n)), printf('%.3f', coalesce(stddev_samp(n), 0))
from (select try_cast(regexp_extract(line, 'CreationDate="([^"]*)"', 1) as timestamp) created, length(regexp_extract(line, 'Text="([^"]*)"', 1)) n
    from read_csv('comments.xml', columns={line: 'varchar'}, delim=chr(1), quote='', header=false))
where created is not null group by h order by h
