with denied as (select o[1]::bigint * 16777216 + o[2]::bigint * 65536 + o[3]::bigint * 256 + o[4]::bigint address, port, size from (
    select string_split(src[5:], '.') o, dport[7:]::int port, bytes[7:]::bigint size from read_csv('firewall.log', delim=' ', header=false, quote='',
        columns={ts: 'varchar', host: 'varchar', verdict: 'varchar', src: 'varchar', dport: 'varchar', proto: 'varchar', bytes: 'varchar'}) where verdict = 'action=deny'))
select if(address <= hi, holder, 'unknown'), port, count(*), sum(size)
from denied asof left join read_csv('_networks.csv', header=true, columns={lo: 'bigint', hi: 'bigint', holder: 'varchar'}) on address >= lo group by 1, 2 order by 1, 2
