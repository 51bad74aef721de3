"""Results, tables and joins on a Dask cluster."""

from stores import litter
from support import python, write

SCRIPT = """
import os, sys
import pyarrow as pa
from distributed import Client
from mapmill import Job, Sum

def totals_by_name(key, names, totals):
    for name in names:
        yield None, {"name": name, "total": sum(totals), "process": os.getpid()}

join = Job(
    mapper={"names": lambda _, row: [(row["id"], row["name"])], "totals": None},
    reducer=totals_by_name,
    cogroup=True,
)
options, processes = {"cluster": Client(sys.argv[1]), "scratch": sys.argv[2]}, set()
names = pa.table({"id": [0, 1, 5], "name": ["even", "odd", "none"]})
totals = Job(mapper=lambda _, n: [(n % 2, n)], reducer=Sum).run(range(10), **options)
for _ in range(4):
    table = join.run({"names": names, "totals": totals}, **options).to_arrow().to_pydict()
    processes.update(table.pop("process"))
print(Job().collect(totals), table, len(processes))
"""


def test_a_result_is_joined_with_a_table_and_rounds_share_processes(dask, tmp_path):
    done = python(write(tmp_path / "rounds.py", SCRIPT), dask.address, tmp_path / "shared")
    found, _, processes = done.stdout.strip().rpartition(" ")
    assert found == "[(0, 20), (1, 25)] {'name': ['even', 'odd', 'none'], 'total': [20, 25, 0]}"
    assert int(processes) <= 3  # The cluster has three threads.
    assert not litter(str(tmp_path / "shared"))
