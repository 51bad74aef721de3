"""The everyday jobs: their seeded inputs, and the commands that run them in each engine."""

import os
import subprocess
import sys
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("MAPMILL_BENCH", Path.home() / ".cache/mapmill-bench"))
JOBS = HERE / "jobs"
_DUCKDB = """import duckdb, sys
duckdb.sql("set enable_progress_bar = false; set timezone = 'UTC'")
query = open(sys.argv[1]).read()
duckdb.sql(f"copy ({query}) to '/dev/stdout' (header false, quote '', escape '', delimiter '\t')")"""


def job_names() -> list[str]:
    return sorted(path.stem for path in JOBS.glob("*.py") if path.stem != "inputs")


def make_input(job: str, megabytes: float, has_odd_rows: bool = False) -> Path:
    """The folder is made the first time, and kept."""
    sys.path[:0] = [str(JOBS), str(HERE)]
    import inputs
    import rows

    folder, size = HOME / f"everyday/{job}-{megabytes:g}{'-dirty' * has_odd_rows}", int(megabytes * 1e6)
    if not folder.exists():
        rows.rng.seed(job)
        (partial := folder.with_name(f"partial-{os.getpid()}")).mkdir(parents=True, exist_ok=True)
        for name, share, header, columns, odd_rows in getattr(inputs, job)(size):
            rows.write(partial / name, int(size * share), header, columns, odd_rows if has_odd_rows else [])
        partial.rename(folder)
    return folder


def in_mapmill(job: str, folder: Path, *flags: str) -> list:
    return [sys.executable, "-m", "mapmill", "run", JOBS / f"{job}.py", folder, "-", *flags]


def in_script(job: str, folder: Path) -> list:
    """The job's own functions on one thread, with a dict of lists and no engine."""
    return ["env", f"PYTHONPATH={HERE / 'script'}", *in_mapmill(job, folder)]


def scripts_answer(job: str, folder: Path) -> bytes:
    """It takes longer than all the timed runs, so it is kept for as long as the job's file is unchanged."""
    version = zlib.crc32((JOBS / f"{job}.py").read_bytes())
    if not (kept := folder.with_name(f"{folder.name}-answer-{version:08x}")).exists():
        kept.write_bytes(subprocess.check_output(in_script(job, folder)))
    return kept.read_bytes()


def in_duckdb(job: str) -> list | None:
    """Run it in the input's folder. Not every job has a query."""
    query = JOBS / f"{job}.sql"
    return [HOME / "venv/bin/python", "-c", _DUCKDB, query] if query.exists() else None
