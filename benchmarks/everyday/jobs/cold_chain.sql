with readings as (select device, ts, if(temperature.unit = 'F', (temperature.value - 32) * 5 / 9, temperature.value) c
    from read_json('telemetry.jsonl', columns={device: 'varchar', ts: 'bigint', temperature: 'struct(value double, unit varchar)'}) where temperature.value is not null),
marked as (select *, sum((c <= -15)::int) over (partition by device order by ts rows unbounded preceding) run from readings),
runs as (select device, max(ts) - min(ts) span, max(c) peak from marked where c > -15 group by device, run having count(*) >= 2)
select device, count(*), max(span), printf('%.1f', max(peak)) from runs group by device
