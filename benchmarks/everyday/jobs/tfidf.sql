with docs as (select doc, string_split(translate(lower(text), '.,', ''), ' ') words from read_csv('documents.tsv', delim='\t', header=false, quote='', columns={doc: 'varchar', text: 'varchar'})),
tf as materialized (select doc, word, count(*) / any_value(n) tf from (select doc, len(words) n, unnest(words) word from docs) group by 1, 2),
idf as (select word, ln(1000000 / count(*)) idf from tf group by 1)
select doc, array_to_string(arg_max(word, (tf * idf, word), 3), ' ') from tf join idf using (word) group by doc order by doc
