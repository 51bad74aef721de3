"""Kinds of keys and values, sorting, joins and chains, and the ways of calling a job from Python."""

import sys

import numpy as np
from harness import HERE, MAPMILL, PEER_PYTHON, Row, made
from rows.headline import peer as headline_peer


def write_shop(folder, sales):
    rng, customers = np.random.default_rng(sales), max(sales // 15, 2)
    folder.mkdir()
    (folder / "customers.txt").write_text(
        "".join(f"c{n},Customer {n * 7919 % 10**6}\n" for n in range(customers))
    )
    fields = (rng.integers(1, most, sales).tolist() for most in (customers, 300, 2000, 50_000, 20))
    lines = (f"c{c},city{t},item-{p},{cents / 100},{q}\n" for c, t, p, cents, q in zip(*fields))
    (folder / "sales.txt").write_text("".join(lines))


def write_records(path, count):
    """Records of 100 bytes, the first ten being the key."""
    rng = np.random.default_rng(count)
    with open(path, "wb") as file:
        for start in range(0, count, 500_000):
            records = rng.integers(97, 123, (min(count - start, 500_000), 100), np.uint8)
            records[:, 10], records[:, 99] = 9, 10
            file.write(records)


def peer(engine, job):
    return [PEER_PYTHON, HERE / "peers/shapes.py", engine, job, "{in}", "{out}"]


def shape(group, job, source):
    engines = {"mapmill": [*MAPMILL, "run", f"{HERE / 'jobs/shapes.py'}:{job}", "{in}", "{out}"]}
    engines["duckdb"] = peer("duckdb", job)
    if group != "tiny":
        engines["pyspark"] = peer("pyspark", job)
        if job == "object_values":  # What objects cost where the compiler cannot take them.
            engines["interpreted"] = [*engines["mapmill"], "--no-vectorize"]
    return Row(f"{group}/{job.replace('_', '-')}", source, engines)


def shapes(group, sales, records):
    shop = made(f"shop-{sales}", lambda folder: write_shop(folder, sales))
    on_sales = ["tuple_keys", "float_keys", "object_values", "sorted_values", "partitioner", "chain"]
    return [
        *(shape(group, job, lambda: shop() / "sales.txt") for job in on_sales),
        shape(group, "join", shop),
        shape(group, "sort", made(f"records-{records}.txt", lambda path: write_records(path, records))),
    ]


def from_python(group, way, source):
    ours = [sys.executable, HERE / "jobs/from_python.py", way, "{in}", "{out}"]
    theirs = headline_peer("duckdb", "wordcount") if way == "run" else peer("duckdb", way)
    return Row(f"{group}/python-{way}", source, {"mapmill": ours, "duckdb": theirs})


WAYS = ("run", "collect", "pairs")
ROWS = [
    *shapes("shapes", 3_000_000, 10_000_000),
    *shapes("tiny", 30, 30),
    *(from_python("shapes", way, "prose.txt") for way in WAYS),
    *(from_python("tiny", way, "tiny/a.txt") for way in WAYS),
]
