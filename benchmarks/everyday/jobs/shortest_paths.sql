with nodes as materialized (from read_csv('graph.tsv', delim='\t', header=false, nullstr='INF', columns={node: 'bigint', distance: 'bigint', links: 'varchar'})),
reached as (select other::bigint node, min(distance) + 1 d from (select distance, unnest(string_split(links, ',')) other from nodes where distance is not null) group by 1)
select node, coalesce(least(distance, d)::varchar, 'INF'), coalesce(links, '') from nodes full join reached using (node) order by node
