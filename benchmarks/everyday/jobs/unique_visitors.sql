select column2, count(distinct column1) from read_csv('clicks.tsv', delim='\t', header=false, all_varchar=true) group by 1 order by 1
