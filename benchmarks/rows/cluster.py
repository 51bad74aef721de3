"""Jobs on a Dask cluster that is already started, beside the same jobs run locally on the same cores."""

import atexit
import functools
import sys
import tempfile
from pathlib import Path

from harness import CORES, HERE, MAPMILL, PEER_PYTHON, ROOT, Row

sys.path.append(str(ROOT / "tests/cluster"))


@functools.cache
def start_cluster():
    """One worker process for each core."""
    import servers

    folder = tempfile.TemporaryDirectory()
    cluster = servers.Dask(Path(folder.name))
    atexit.register(folder.cleanup), atexit.register(cluster.close)
    for _ in range(CORES):
        cluster.add_worker("--nthreads=1", "--no-nanny", f"--memory-limit={1 / CORES}")
    cluster.connect().close()
    return cluster.address


class Address:
    """Starts the cluster when a command that needs it is spelt out, which is before its timing begins."""

    def __str__(self):
        return start_cluster()


def row(name, command, source, **peers):
    local = [*MAPMILL, *command, "{in}", "{out}"]
    return Row(
        f"cluster/{name}", source, {"mapmill": [*local, "--cluster", Address()], "local": local} | peers
    )


PLAIN = ["run", ROOT / "examples/wordcount.py"]
# Dask bag runs on its own process pool, on the same cores: it took longer through the cluster's scheduler.
BAG = [PEER_PYTHON, HERE / "peers/headline.py", "dask", "wordcount", "{in}", "{out}"]
ROWS = [
    row("wordcount", ["wordcount"], "code.txt"),
    row("index", ["index"], "drivers"),
    row("friends", ["friends"], "livejournal.txt"),
    row("sort", ["run", HERE / "jobs/sort_lines.py"], "code.txt"),
    row("plain", PLAIN, "code.txt", dask=BAG),
    row("interpreted", [*PLAIN, "--no-vectorize"], "code.txt"),
]
