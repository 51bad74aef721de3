with hits as (select m.*, split_part(m.url, '?', 1) as path from (
    select regexp_extract(line, '^\S+ \S+ \S+ \[\d{2}/\w{3}/\d{4}:(\d{2}):\d{2}:\d{2} [+-]\d{4}\] "[A-Z]+ (\S+) HTTP/[\d.]+" (\d{3}) (\d+|-) "[^"]*" "([^"]*)"', ['hh', 'url', 'status', 'size', 'agent']) m
    from read_csv('access.log', columns={line: 'varchar'}, delim=chr(1), quote='', header=false)) where m.hh <> '')
select hh, coalesce(nullif(split_part(path, '/', 2), ''), '(root)'),
    case when regexp_matches(agent, '(?i)bot|spider|crawl') then 'bot' when contains(agent, 'Edg/') then 'Edge' when contains(agent, 'Firefox/') then 'Firefox'
        when contains(agent, 'Chrome/') then 'Chrome' when contains(agent, 'Safari/') then 'Safari' else 'other' end,
    count(*), count_if(status >= '400'), coalesce(sum(try_cast(size as bigint)), 0)
from hits where not regexp_matches(path, '(?i)\.(css|js|png|ico)$') group by 1, 2, 3 order by 1, 2, 3
