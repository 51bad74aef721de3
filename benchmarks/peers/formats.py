"""formats.py ENGINE JOB INPUT OUTPUT [FORMAT or CODEC]: the format rows on DuckDB or Polars."""

import importlib
import shutil
import sys
from pathlib import Path

import headline


def duckdb(job: str, src: str, out: str, target: str = "") -> None:
    import duckdb

    table = {".csv": f"read_csv('{src}', all_varchar=true)", ".jsonl": f"read_json('{src}')"}.get(
        Path(src).suffix, f"'{src}'"
    )
    tabbed = "header false, delimiter '\t', quote ''"
    lines = f"read_csv('{src}', columns={{'line':'VARCHAR'}}, delim='\x01', quote='', escape='', header=false, auto_detect=false)"
    query, options = {
        "totals": (f"select city, sum(cents::bigint) from {table} group by city order by city", tabbed),
        "convert": (f"from {table}", f"format {target.removesuffix('l')}"),
        "copy": (
            f"from {lines}",
            f"header false, delimiter '\x01', quote '', compression {'gzip' if target == 'gz' else 'zstd'}",
        ),
        "lines": (
            f"select parse_filename(filename) f, strlen(content) - strlen(replace(content, chr(10), '')) from read_text('{src}/*') order by f",
            tabbed,
        ),
    }[job]
    duckdb.sql(f"copy ({query}) to '{out}' ({options})")


def polars(job: str, src: str, out: str, target: str = "") -> None:
    import polars as pl

    bare = {"include_header": False, "quote_style": "never"}
    if job == "copy":
        codec = "gzip" if target == "gz" else "zstd"
        pl.scan_lines(src).sink_csv(
            out, compression=codec, compression_level=3, check_extension=False, **bare
        )
        return
    suffix = Path(src).suffix
    table = (
        pl.scan_csv(src, infer_schema=False)
        if suffix == ".csv"
        else pl.scan_ndjson(src)
        if suffix == ".jsonl"
        else pl.scan_parquet(src)
    )
    if job == "totals":
        table.group_by("city").agg(pl.col("cents").cast(pl.Int64).sum()).sort("city").sink_csv(
            out, separator="\t", **bare
        )
    elif target == "parquet":
        table.sink_parquet(out, compression="snappy")
    else:
        (table.sink_csv if target == "csv" else table.sink_ndjson)(out)


def main(engine: str, job: str, src: str, out: str, target: str = "") -> None:
    """Neither engine knows bz2 or xz, so Python's own modules do that part."""
    module = {"bz2": "bz2", "xz": "lzma"}.get(target or Path(src).suffix[1:])
    if module and job == "copy":
        with (
            open(src, "rb") as source,
            importlib.import_module(module).open(
                out, "wb", **({"preset": 1} if target == "xz" else {})
            ) as packed,
        ):
            shutil.copyfileobj(source, packed)
        return
    if module:
        with importlib.import_module(module).open(src) as packed, open(src := f"{out}.txt", "wb") as plain:
            shutil.copyfileobj(packed, plain)
    if job == "wordcount":
        getattr(headline, engine)(job, src, out)
    else:
        globals()[engine](job, src, out, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
