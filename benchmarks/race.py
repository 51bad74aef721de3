"""Time engines side by side, as whole processes, and check that their outputs agree.

    python benchmarks/race.py headline/wordcount --engines duckdb polars

Runs are interleaved and the fastest counts. An engine that takes over 8 s runs once.
Peak memory is the sum over an engine's processes, sampled during its first run.
"""

import argparse
import compileall
import contextlib
import importlib
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from harness import DATA, HERE, Row

RESULTS = HERE / "results.json"
SLOW_SECONDS = 8


def all_rows() -> list[Row]:
    modules = [importlib.import_module(f"rows.{path.stem}") for path in sorted(HERE.glob("rows/[!_]*.py"))]
    return [row for module in modules for row in module.ROWS]


def measure(command: list[str], stdout, sample_every: float | None) -> tuple[float, int]:
    """Seconds, and the peak of resident bytes over the process and all that it started."""
    peak, ended = 0, threading.Event()

    def sample():
        nonlocal peak
        while not ended.wait(sample_every):
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )

    start = time.perf_counter()
    process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)
    if sample_every:
        threading.Thread(target=sample).start()
    errors = process.communicate()[1]
    seconds = time.perf_counter() - start
    ended.set()
    if process.returncode:
        sys.exit(
            f"{errors.decode(errors='replace')[-3000:]}\n{command} failed with exit code {process.returncode}"
        )
    return seconds, peak


def race(row: Row, engines: list[str], runs: int) -> dict:
    source = DATA / row.input if isinstance(row.input, str) else row.input()
    seconds, peaks, answers = {}, {}, {}
    for run in range(runs):
        for engine in engines:
            if run and seconds[engine] > SLOW_SECONDS:
                continue
            words = list(map(str, row.engines[engine]))
            with tempfile.TemporaryDirectory() as scratch, open(Path(scratch, "stdout"), "wb") as stdout:
                out = Path(scratch, "out" if any("{out}" in word for word in words) else "stdout")
                command = [word.replace("{in}", str(source)).replace("{out}", str(out)) for word in words]
                taken, peak = measure(command, stdout, None if run else 0.05)
                seconds[engine] = min(taken, seconds.get(engine, taken))
                if not run:
                    peaks[engine], answers[engine] = peak, row.digest(out)
    if any(answer != answers[engines[0]] for answer in answers.values()):
        sys.exit(f"{row.name}: the outputs differ: {answers}")
    size = sum(path.stat().st_size for path in (source, *source.rglob("*")) if path.is_file())
    timings = {
        engine: {"seconds": round(seconds[engine], 3), "peak_mib": peaks[engine] >> 20} for engine in engines
    }
    return {"input": source.name, "bytes": size, "engines": timings}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", help="run the rows whose names contain one of these (all)")
    parser.add_argument("--engines", nargs="*", help="the peers to run beside mapmill (all)")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--save", action="store_true", help=f"put the figures in {RESULTS.name}")
    options = parser.parse_args()
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(importlib.import_module("mapmill").__file__).parent, quiet=1)
    for row in all_rows():
        if options.words and not any(word in row.name for word in options.words):
            continue
        ours, *peers = row.engines
        result = race(
            row, [ours, *(p for p in peers if options.engines is None or p in options.engines)], options.runs
        )
        print(f"{row.name} on {result['input']}")
        for engine, timing in result["engines"].items():
            ratio = timing["seconds"] / result["engines"][ours]["seconds"]
            print(
                f"  {timing['seconds']:8.2f} s {ratio:7.2f}x {timing['peak_mib']:6} MiB  {engine}", flush=True
            )
        if options.save:
            saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            result["engines"] = saved.get(row.name, {}).get("engines", {}) | result["engines"]
            RESULTS.write_text(json.dumps(saved | {row.name: result}, indent=1) + "\n")


if __name__ == "__main__":
    main()
