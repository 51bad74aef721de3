"""Work that takes several runs: loops of rounds, and a join of three tables."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from harness import HERE, PEER_PYTHON, Row, made


def write_tables(folder, orders):
    rng, customers, products = np.random.default_rng(orders), orders // 20, orders // 200
    options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")

    def named(prefix, numbers):
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    def write(table, **columns):
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{table}.csv", options)

    folder.mkdir()
    ids = rng.permutation(customers)
    write(
        "customers",
        id=ids,
        name=named("Customer ", ids),
        country=named("land-", rng.integers(50, size=customers)),
    )
    ids, cents = rng.permutation(products), rng.integers(1, 50_000, products)
    write("products", id=ids, category=named("kind-", rng.integers(40, size=products)), cents=cents)
    write(
        "orders",
        id=np.arange(orders),
        at=pa.array(rng.integers(1_700_000_000, 1_800_000_000, orders), pa.timestamp("s")),
        customer=rng.integers(customers, size=orders),
        product=rng.integers(products, size=orders),
        quantity=rng.integers(1, 20, orders),
        status=pa.array(["shipped", "paid", "returned"]).take(rng.integers(3, size=orders)),
    )


def write_ring(path, users=200):
    path.write_text("".join(f"{n}\t{(n + 1) % users},{n * n % users}\n" for n in range(users)))


def composed(job, source, peer):
    ours, theirs = ([HERE / f"{folder}/composed.py", job, "{in}", "{out}"] for folder in ("jobs", "peers"))
    engines = {"mapmill": [sys.executable, *ours], peer: [PEER_PYTHON, *theirs]}
    return Row(f"composed/{job.replace('_', '-')}", source, engines)


ROWS = [
    composed("rounds", made("ring-200.txt", write_ring), "duckdb"),
    composed("pagerank", "livejournal.txt", "pyspark"),
    composed("three_tables", made("three-tables", lambda folder: write_tables(folder, 19_000_000)), "duckdb"),
]
