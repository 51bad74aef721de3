with means as (select column2 store, column3 product, round(avg(column4) + 1e-9, 2) price from read_csv('purchases.tsv', delim='\t', header=false) group by 1, 2)
select store, best.price, best.product from (select store, unnest(max({price: price, product: product}, 5)) best from means group by store) order by 1, 2 desc, 3 desc
