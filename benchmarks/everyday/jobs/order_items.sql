select country, item.category, sum(item.qty), sum(item.qty * item.cents), count(item.coupon) from (
    select customer.address.country, unnest(items) item from read_json('orders.jsonl', format='newline_delimited', columns={
        status: 'varchar', customer: 'struct(address struct(country varchar))', items: 'struct(category varchar, qty bigint, cents bigint, coupon varchar)[]'})
    where status <> 'cancelled') group by 1, 2 order by 1, 2
