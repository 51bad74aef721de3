"""builtin_jobs.py ENGINE JOB INPUT OUTPUT [SETTINGS]: a built-in job with options, on a peer.

SETTINGS is a JSON object of the job function's further arguments.
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path

from headline import files


def duckdb_lines(src):
    return (
        f"read_csv({files(src)!r}, columns={{'line':'VARCHAR'}}, delim='\x01', quote='', escape='',"
        " header=false, auto_detect=false, strict_mode=false)"
    )


def duckdb_copy(sql, out, form="text", parameters=None):
    import duckdb

    options = {"text": "header false, quote '', escape '', delimiter '\t'", "jsonl": "format json"}
    duckdb.execute(f"copy ({sql}) to '{out}' ({options.get(form, f'format {form}')})", parameters)


def duckdb_words(src, out, pattern=None, lower=False, stop=(), top=None, form="text"):
    line = "lower(line)" if lower else "line"
    cut = (
        f"regexp_extract_all({line}, $pattern)"
        if pattern
        else f"string_split(replace({line}, chr(9), ' '), ' ')"
    )
    sql = f"""from (select word, count(*) count from (select unnest({cut}) word from {duckdb_lines(src)})
              group by word) where word not in {("", *stop, "")}
              order by {f"count desc, word limit {top}" if top else "word"}"""
    duckdb_copy(sql, out, form, pattern and {"pattern": pattern})


def polars_sink(query, out, form="text"):
    if form == "text":
        query.sink_csv(out, separator="\t", include_header=False, quote_style="never")
    else:
        {"csv": query.sink_csv, "jsonl": query.sink_ndjson, "parquet": query.sink_parquet}[form](out)


def polars_words(src, out, pattern=None, lower=False, stop=(), top=None, form="text"):
    import polars as pl

    word, line = pl.col("word"), pl.col("line").str.to_lowercase() if lower else pl.col("line")
    cut = (
        line.str.extract_all(pattern)
        if pattern
        else line.str.replace_all("\t", " ", literal=True).str.split(" ")
    )
    words = pl.scan_lines(files(src), name="line").select(word=cut).explode("word")
    counts = words.group_by("word").len("count").filter(~word.is_in(["", *stop]))
    ordered = counts.sort("count", "word", descending=[True, False]).head(top) if top else counts.sort("word")
    polars_sink(ordered, out, form)


def duckdb_friends(src, out, edges=False, only_friends=False, recommend=None):
    if edges:
        start = f"""r as materialized (from read_csv('{src}', delim=' ', comment='#', header=false, auto_detect=false,
                      columns={{'u':'INT','f':'INT'}})), e as materialized (from r union select f, u from r)"""
    else:
        start = f"""r as materialized (from read_csv('{src}', delim='\t', header=false,
                      columns={{'u':'INT','l':'VARCHAR'}})),
                    e as materialized (select u, unnest(string_split(l, ','))::INT f from r)"""
    if recommend:
        sql = f"""with {start},
            c as (select x.u, y.u v, count(*) n from e x join e y on x.f = y.f and x.u <> y.u group by all),
            s as (select c.u, array_to_string(min_by(v, v - (n << 32), {recommend}), ',') best
                  from c anti join e on e.u = c.u and e.f = c.v group by all)
            select u, best from r left join s using (u) order by u"""
    else:
        mutual = "semi join e z on z.u = x.u and z.f = y.u" * only_friends
        sql = f"""with {start} select x.u || ',' || y.u, array_to_string(list_sort(list(x.f)), ',')
                  from e x join e y on x.f = y.f and x.u < y.u {mutual} group by x.u, y.u order by x.u, y.u"""
    duckdb_copy(sql, out)


def polars_friends(src, out, edges=False, only_friends=False, recommend=None):
    import polars as pl

    c = pl.col

    def as_list(people):
        return people.cast(pl.List(pl.String)).list.join(",")

    if edges:
        schema = {"u": pl.Int32, "f": pl.Int32}
        rows = pl.scan_csv(src, separator=" ", comment_prefix="#", has_header=False, schema=schema)
        links = pl.concat([rows, rows.select(u="f", f="u")]).unique()
    else:
        rows = pl.scan_csv(src, separator="\t", has_header=False, schema={"u": pl.Int32, "f": pl.String})
        links = rows.with_columns(c("f").str.split(",")).explode("f").drop_nulls().cast(pl.Int32)
    triples = links.join(links.rename({"u": "v"}), on="f")
    if recommend:
        counts = triples.filter(c("u") != c("v")).group_by("u", "v").len()
        strangers = counts.join(links, left_on=["u", "v"], right_on=["u", "f"], how="anti")
        best = c("v").sort_by(c("v") - c("len").cast(pl.Int64) * 2**32).head(recommend)
        chosen = strangers.group_by("u").agg(best).with_columns(as_list(c("v")))
        query = rows.select("u").join(chosen, on="u", how="left").sort("u")
    else:
        triples = triples.filter(c("u") < c("v"))
        if only_friends:
            triples = triples.join(links, left_on=["u", "v"], right_on=["u", "f"], how="semi")
        pairs = triples.group_by("u", "v").agg(c("f").sort()).sort("u", "v")
        query = pairs.select(pl.format("{},{}", "u", "v"), as_list(c("f")))
    polars_sink(query, out)


def count_chinese(path):
    import rjieba

    counts = Counter()
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            counts.update(rjieba.cut(line))
    return Counter({word: n for word, n in counts.items() if any(map(str.isalnum, word))})


def count_page(path):
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(Path(path).read_text(encoding="utf-8"))
    page.strip_tags(["script", "style"])
    return Counter(page.root.text().split())


def count_files(count, paths):
    total = Counter()
    for path in paths:
        total.update(count(path))
    return total


def python_words(src, out, kind):
    """DuckDB and Polars have no segmenter or HTML parser: the same library, and a process for each core."""
    from concurrent.futures import ProcessPoolExecutor

    count, paths = {"chinese": count_chinese, "html": count_page}[kind], files(src)
    cores = min(os.cpu_count(), len(paths))
    if cores == 1:
        total = count_files(count, paths)
    else:
        with ProcessPoolExecutor() as pool:
            total = sum(
                pool.map(count_files, [count] * cores, [paths[i::cores] for i in range(cores)]), Counter()
            )
    Path(out).write_text("".join(f"{word}\t{n}\n" for word, n in sorted(total.items())), encoding="utf-8")


def files_below(src):
    """The files that mapmill reads: it follows links, and skips names that start with _ or a dot."""
    for folder, folders, names in os.walk(src, followlinks=True):
        folders[:] = [name for name in folders if name[0] not in "._"]
        yield from (os.path.join(folder, name) for name in names if name[0] not in "._")


def tantivy_index(src, out, index_option="freq"):
    """Whitespace words with their counts or, if the option is "position", with their positions too."""
    import tantivy

    schema = tantivy.SchemaBuilder()
    schema.add_text_field("path", stored=True, tokenizer_name="raw")
    schema.add_text_field("body", tokenizer_name="whitespace", index_option=index_option)
    os.mkdir(out)
    writer = tantivy.Index(schema.build(), out).writer(heap_size=1 << 30, num_threads=os.cpu_count())
    for path in files_below(src):
        with open(path, "rb") as file:
            writer.add_document(tantivy.Document(path=path, body=file.read().decode(errors="replace")))
    writer.commit()
    writer.wait_merging_threads()


def tantivy_frequencies(src, *words):
    """Prints how many files of the index in `src` have each word."""
    import tantivy

    searcher = tantivy.Index.open(src).searcher()
    print(json.dumps([searcher.doc_freq("body", word) for word in words]))


if __name__ == "__main__":
    engine, job, source, *rest = sys.argv[1:]
    settings = json.loads(rest.pop()) if rest[-1].startswith("{") else {}
    globals()[f"{engine}_{job}"](source, *rest, **settings)
