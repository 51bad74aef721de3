"""Each format and codec, in and out."""

import bz2
import functools
import gzip
import itertools
import lzma
import shutil
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
from backports import zstd
from harness import DATA, HERE, HOME, MAPMILL, PEER_PYTHON, Row, made

from mapmill.columns import Nulls, column
from mapmill.formats import CsvOutput, JsonLinesOutput, SequenceFileInput, SequenceFileOutput
from mapmill.formats.base import Piece, ReadSettings
from mapmill.storage.listing import list_inputs

CODECS = {"gz": gzip, "zst": zstd, "bz2": bz2, "xz": lzma}
SLOW_CODECS = ("bz2", "xz")
TINY_ROWS, TINY_MEGABYTES = 10, 0.001
LOT = 1_000_000
#: How many orders take 500 MB or more.
LARGE_ROWS = {"csv": 6 * LOT, "jsonl": 4 * LOT, "parquet": 11 * LOT}


@functools.cache
def orders(lot: int = 0) -> pa.Table:
    """A million orders, each with a line of real prose, so that many fields need quotes."""
    random, count = np.random.default_rng(1 + lot), LOT
    notes = [line for line in map(str.strip, (DATA / "prose.txt").read_text().splitlines()) if line]
    days = np.datetime64("2020-01-01") + random.integers(1500, size=count)
    return pa.table(
        {
            "id": np.arange(count) + lot * count,
            "day": days.astype(str),
            "user": [f"user{n:06}" for n in random.integers(200_000, size=count)],
            "city": [f"city {n}" for n in random.zipf(1.3, count) % 5000],
            "cents": random.integers(100_000, size=count),
            "note": [f"re: {notes[n]}" for n in random.integers(len(notes), size=count)],
        }
    )


def table(suffix, writer, rows):
    def make(path):
        lots = [orders(start // LOT)[: rows - start] for start in range(0, rows, LOT)]
        if not writer:
            pyarrow.parquet.write_table(pa.concat_tables(lots), path, 100_000)
            return
        encoded = [writer.encode(Nulls(len(lot)), column(lot.to_struct_array())) for lot in lots]
        with open(path, "wb") as file:
            writer.with_layout(encoded[0].layout).write([each.chunk for each in encoded], file, None)

    return made(f"orders-{rows}.{suffix}", make)


def write_copies_of_drivers(folder):
    folder.mkdir()
    for copy, path in itertools.product(range(4), (DATA / "drivers").iterdir()):
        shutil.copyfile(path, folder / f"{copy}-{path.name}")


def sequencefile(layout, rows=None):
    def make(path):
        writer = SequenceFileOutput(compression="record" if layout == "record" else "block")
        chunk = writer.encode(column(orders()[:rows]["user"]), column(orders()[:rows]["cents"])).chunk
        with open(path, "wb") as file:
            writer.write(
                [chunk] * (1 if layout == "record" else 3), file, None if layout == "none" else "deflate"
            )

    return made(f"{'tiny-' * bool(rows)}orders-{layout}.seq", make)


def code(codec=None, size=100):
    """`size` megabytes, and on to the end of the line."""

    def make(path):
        with open(DATA / "code.txt", "rb") as source:
            text = source.read(int(size * 10**6)) + source.readline()
        path.write_bytes(
            CODECS[codec].compress(text, **{"xz": {"preset": 1}, "gz": {"compresslevel": 6}}.get(codec, {}))
            if codec
            else text
        )

    return made(f"code-{size}.txt" + (f".{codec}" if codec else ""), make)


WRITERS = {"csv": CsvOutput(), "jsonl": JsonLinesOutput(), "parquet": None}
TABLES = {
    name: (table(name, writer, LARGE_ROWS[name]), table(name, writer, TINY_ROWS))
    for name, writer in WRITERS.items()
}


def part_files(out):
    return sorted(out.glob("part-*")) if out.is_dir() else [out]


def same_table(name, out):
    read = {
        "csv": pyarrow.csv.read_csv,
        "jsonl": pyarrow.json.read_json,
        "parquet": pyarrow.parquet.read_table,
    }[name]
    whole = pa.concat_tables(map(read, part_files(out)))
    return [(pa.types.is_integer(each.type), checksum(each)) for each in whole.columns]


def checksum(values):
    texts = values.cast(pa.string()).combine_chunks()
    joined = pyarrow.compute.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")
    return zlib.crc32(joined[0].as_buffer())


def same_text(codec, out):
    return zlib.crc32(b"".join(CODECS[codec].decompress(part.read_bytes()) for part in part_files(out)))


def same_pairs(out):
    pieces = [Piece(file, 0, 0, file.size) for file in list_inputs([str(out)], str)]
    batches = SequenceFileInput().read(pieces, ReadSettings())
    return sum(
        zlib.crc32(repr(pair).encode()) for records in batches for pair in zip(records.keys, records.values)
    )


def ours(job, *flags):
    return {"mapmill": [*MAPMILL, "run", f"{HERE / 'jobs/formats.py'}:{job}", "{in}", "{out}", *flags]}


def peers(job, *target, engines=("duckdb", "polars")):
    return {
        engine: [PEER_PYTHON, HERE / "peers/formats.py", engine, job, "{in}", "{out}", *target]
        for engine in engines
    }


def hadoop(job):
    return {
        "hadoop": ["java", "-cp", (HOME / "classpath").read_text(), "SequenceFiles", job, "{in}", "{out}"]
    }


def rows(name, inputs, *rest):
    """On the large input, and on the tiny one."""
    large, tiny = inputs
    return Row(name, large, *rest), Row(f"tiny/{name.partition('/')[2]}", tiny, *rest)


def texts(codec, size):
    return code(codec, size), code(codec, TINY_MEGABYTES)


def table_rows(name):
    source = "csv" if name == "parquet" else "parquet"
    yield from rows(
        f"formats/{name}-in", TABLES[name], ours("totals", "--input-format", name) | peers("totals")
    )
    converting = ours("convert", "--input-format", source, "--output-format", name) | peers("convert", name)
    yield from rows(f"formats/{name}-out", TABLES[source], converting, functools.partial(same_table, name))


def codec_rows(codec):
    size = 50 if codec in SLOW_CODECS else 100
    counting = {"mapmill": [*MAPMILL, "wordcount", "{in}", "{out}"]} | peers("wordcount")
    yield from rows(f"codecs/{codec}-in", texts(codec, size), counting)
    others = peers("copy", codec, engines=["python"]) if codec in SLOW_CODECS else peers("copy", codec)
    copying = ours("copy", "--compress", codec) | others
    yield from rows(f"codecs/{codec}-out", texts(None, size), copying, functools.partial(same_text, codec))


def sequencefile_rows(layout):
    """Neither DuckDB nor Polars knows the format, so Hadoop is the peer."""
    name, codec = f"formats/sequencefile-{layout}", [] if layout == "none" else ["--compress", "deflate"]
    adding = ours("add", "--input-format", "sequencefile") | hadoop("add")
    yield from rows(f"{name}-in", (sequencefile(layout), sequencefile(layout, TINY_ROWS)), adding)
    given = "sequencefile:compression=record" if layout == "record" else "sequencefile"
    writing = ours("same", "--output-format", given, *codec) | hadoop(layout)
    yield from rows(f"{name}-out", texts(None, 50), writing, same_pairs)


ROWS = [
    *(row for name in TABLES for row in table_rows(name)),
    *rows(
        "formats/wholefile-in",
        (made("drivers-4-times", write_copies_of_drivers), "tiny"),
        ours("lines", "--input-format", "wholefile") | peers("lines", engines=["duckdb"]),
    ),
    *(row for layout in ("none", "record", "block") for row in sequencefile_rows(layout)),
    *(row for codec in CODECS for row in codec_rows(codec)),
]
