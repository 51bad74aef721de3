"""dask_bag.py SCHEDULER INPUT OUTPUT: word count with Dask bag on a started cluster."""

import sys
from pathlib import Path

import dask.bag as db
from distributed import Client

address, source, out = sys.argv[1:]
with Client(address):
    counts = db.read_text(source, blocksize="32MB").map(str.split).flatten().frequencies().compute()
Path(out).write_text("".join(f"{word}\t{n}\n" for word, n in sorted(counts)), encoding="utf-8")
