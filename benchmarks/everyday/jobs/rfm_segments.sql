with customers as (select date '2025-01-01' - max(date) r, count(*) f, sum(quantity * round(unit_price * 100)::bigint) m
    from read_csv('invoices.csv', header=true, types={invoice: 'varchar'}) where customer is not null and invoice not like 'C%' group by customer)
select printf('R%dF%dM%d', 1 + (r <= 180)::int + (r <= 90)::int + (r <= 30)::int, 1 + (f >= 2)::int + (f >= 5)::int + (f >= 20)::int,
    1 + (m >= 2000)::int + (m >= 10000)::int + (m >= 50000)::int) segment, count(*), sum(m) from customers group by segment
