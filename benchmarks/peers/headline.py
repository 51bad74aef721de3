"""headline.py ENGINE JOB INPUT OUTPUT: one job on one Python-driven peer, text lines out."""

import os
import sys
from collections import Counter
from itertools import combinations
from operator import add
from pathlib import Path


def files(path: str) -> list[str]:
    return sorted(map(str, Path(path).iterdir())) if os.path.isdir(path) else [path]


def duckdb(job: str, src: str, out: str) -> None:
    import duckdb

    lines = (
        f"read_csv({files(src)!r}, columns={{'line':'VARCHAR'}}, delim='\x01', quote='', escape='',"
        " header=false, auto_detect=false, filename=true, strict_mode=false)"
    )
    words = f"(from (select filename, unnest(string_split(replace(line, chr(9), ' '), ' ')) w from {lines}) where w <> '')"
    sql = {
        "wordcount": f"select w || chr(9) || count(*) from {words} group by w order by w",
        "index": f"""select w || chr(9) || array_to_string(list_sort(list(parse_filename(filename) || '-' || n)), ' ')
                     from (select w, filename, count(*) n from {words} group by all) group by w order by w""",
    }[job]
    duckdb.sql(f"copy ({sql}) to '{out}' (header false, quote '', escape '', delimiter '\x01')")


def polars(job: str, src: str, out: str) -> None:
    import polars as pl

    c = pl.col
    lines = pl.scan_lines(files(src), name="line", include_file_paths="file")

    def words(*keep: str) -> pl.LazyFrame:
        split = c("line").str.replace_all("\t", " ", literal=True).str.split(" ")
        return lines.select(*keep, w=split).explode("w").filter(c("w") != "")

    if job == "wordcount":
        query = words().group_by("w").len().sort("w")
    else:
        posting = c("file").str.split("/").list.last() + "-" + c("len").cast(pl.String)
        query = (
            words("file")
            .group_by("w", "file")
            .len()
            .select("w", p=posting)
            .group_by("w")
            .agg(c("p").sort())
            .with_columns(c("p").list.join(" "))
            .sort("w")
        )
    query.sink_csv(out, separator="\t", include_header=False, quote_style="never")


def spark(job: str, src: str, out: str) -> None:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark import SparkConf, SparkContext

    settings = [
        ("spark.ui.enabled", "false"),
        ("spark.driver.memory", "4g"),
        ("spark.python.worker.memory", "4g"),
    ]
    sc = SparkContext("local[*]", "peer", conf=SparkConf().setAll(settings))
    if job == "wordcount":
        pairs = sc.textFile(src).flatMap(lambda line: [(w, 1) for w in line.split()]).reduceByKey(add)
    elif job == "index":
        pairs = (
            sc.wholeTextFiles(src)
            .flatMap(
                lambda d: [(w, f"{d[0].rsplit('/', 1)[1]}-{n}") for w, n in Counter(d[1].split()).items()]
            )
            .groupByKey()
            .mapValues(lambda v: " ".join(sorted(v)))
        )
    else:
        pairs = (
            sc.textFile(src)
            .map(lambda line: line.split("\t"))
            .flatMap(lambda p: [(f, p[0]) for f in p[1].split(",") if f])
            .groupByKey()
            .flatMap(lambda g: [(f"{a},{b}", g[0]) for a, b in combinations(sorted(g[1]), 2)])
            .groupByKey()
            .mapValues(lambda v: ",".join(sorted(v)))
        )
    pairs.mapPartitions(sorted).map(lambda kv: f"{kv[0]}\t{kv[1]}").saveAsTextFile(out)


def dask(job: str, src: str, out: str) -> None:
    import dask.bag as db

    assert job == "wordcount", "word count only"
    counts = db.read_text(files(src), blocksize="32MB").map(str.split).flatten().frequencies().compute()
    Path(out).write_text("".join(f"{w}\t{n}\n" for w, n in sorted(counts)))


def counter(job: str, src: str, out: str) -> None:
    """One thread and no framework: the cost that an engine has to beat to be worth having."""
    assert job == "wordcount", "word count only"
    counts: Counter[bytes] = Counter()
    for name in files(src):
        with open(name, "rb") as f:
            while block := f.read(1 << 20):
                counts.update((block + f.readline()).split())
    with open(out, "wb") as f:
        f.writelines(b"%s\t%d\n" % (w, counts[w]) for w in sorted(counts))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
