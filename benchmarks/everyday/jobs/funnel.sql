with events as (select "user".id uid, ts, list_position(['view_item', 'add_to_cart', 'checkout', 'purchase'], event.name) step, coalesce(context.utm.campaign, 'organic') campaign
    from read_json('events.jsonl', format='newline_delimited', columns={ts: 'bigint', "user": 'struct(id varchar)', event: 'struct(name varchar)', context: 'struct(utm struct(campaign varchar))'}) where step is not null),
users as (select arg_min(campaign, ts) campaign, min(ts) filter (step = 1) t1, list(ts) filter (step = 2) l2, list(ts) filter (step = 3) l3, list(ts) filter (step = 4) l4 from events group by uid),
second as (select *, list_min([t for t in l2 if t > t1]) t2 from users), third as (select *, list_min([t for t in l3 if t > t2]) t3 from second),
counts as (select campaign, [count(t1), count(t2), count(t3), count(*) filter (list_max(l4) > t3)] ns from third group by 1)
from (select campaign, unnest([1, 2, 3, 4]) i, unnest(['view_item', 'add_to_cart', 'checkout', 'purchase']), unnest(ns) n from counts) where n > 0 order by 1, 2
