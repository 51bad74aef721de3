with tokens as (select doc, unnest(w) word, unnest(range(len(w))) i from (
    select doc, string_split(translate(lower(text), '.,', ''), ' ') w from read_csv('documents.tsv', delim='\t', header=false, quote='', columns={doc: 'varchar', text: 'varchar'}))),
entries as (select word, doc, array_to_string(list_sort(list(i)), ',') places from tokens
    where word not in ('the', 'of', 'and', 'to', 'a', 'in', 'is', 'that', 'it', 'was', 'for', 'on', 'with', 'as') group by 1, 2)
select word, string_agg(doc || ':' || places, ';' order by doc) from entries group by word order by word
