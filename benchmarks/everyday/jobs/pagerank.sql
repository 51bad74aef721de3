with nodes as materialized (select page, string_split(links, ' ') links from read_csv('links.txt', delim='\t', header=false, columns={page: 'varchar', links: 'varchar'})),
edges as materialized (select page, len(links) n, unnest(links) target from nodes),
first as (select target page, 0.15 + 0.85 * sum(1.0::double / n) rank from edges group by 1),
second as (select target page, sum(coalesce(rank, 0.15) / n) total from edges left join first using (page) group by 1)
select page, printf('%.4f', 0.15 + 0.85 * coalesce(total, 0) + 1e-9), coalesce(len(links), 0) from nodes full join second using (page) order by page
