with logins as (select unnest(regexp_extract(line, 'sshd\[\d+\]: (Accepted|Failed) (?:password|publickey) for (?:invalid user )?(\S+) from ([\d.]+) port \d+', ['outcome', 'name', 'ip']))
    from read_csv('auth.log', columns={line: 'varchar'}, delim=chr(1), quote='', header=false)),
tried as (select ip, name, count(*) filter (outcome = 'Failed') n, bool_or(outcome = 'Accepted') ok from logins group by all having n > 0)
select ip, sum(n), count(*), first(name order by n desc, name), if(bool_or(ok), 'BREACH', 'blocked') from tried group by ip having sum(n) >= 5
