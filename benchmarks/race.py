"""Time engines side by side, as whole processes, and check that their outputs agree.

    python benchmarks/race.py headline/wordcount --engines duckdb polars

Runs are interleaved and the fastest counts. An engine that takes over 8 s is timed once.
Peak memory is the sum over an engine's processes. It is sampled in a run of its own, which is not timed.
"""

import argparse
import compileall
import contextlib
import importlib
import json
import math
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


def _run(command: list[str], stdout, watch) -> None:
    """Run a command to its end, with `watch(process, ended)` on a thread beside it."""
    process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)
    watcher = threading.Thread(target=watch, args=(process, ended := threading.Event()))
    watcher.start()
    errors = process.communicate()[1]
    ended.set()
    watcher.join()
    if process.returncode:
        sys.exit(
            f"{errors.decode(errors='replace')[-3000:]}\n{command} failed with exit code {process.returncode}"
        )


def seconds_of(command: list[str], stdout) -> float:
    start = time.perf_counter()
    _run(command, stdout, lambda *_: None)
    return time.perf_counter() - start


def peak_of(command: list[str], stdout, sample_every: float = 0.05) -> int:
    """The peak of resident bytes over the process and all that it started. Sampling slows the command."""
    samples = [0]

    def sample(process, ended):
        while not ended.wait(sample_every):
            with contextlib.suppress(psutil.Error):
                samples.append(sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))

    _run(command, stdout, sample)
    return max(samples)


def race(row: Row, engines: list[str], runs: int) -> dict:
    source = DATA / row.input if isinstance(row.input, str) else row.input()
    seconds, peaks, answers = {}, {}, {}
    for run in range(1 + runs):
        for engine in engines:
            if seconds.get(engine, 0) > SLOW_SECONDS:
                continue
            words = list(map(str, row.engines[engine]))
            with tempfile.TemporaryDirectory() as scratch, open(Path(scratch, "stdout"), "wb") as stdout:
                out = Path(scratch, "out" if any("{out}" in word for word in words) else "stdout")
                command = [word.replace("{in}", str(source)).replace("{out}", str(out)) for word in words]
                if run:
                    seconds[engine] = min(seconds_of(command, stdout), seconds.get(engine, math.inf))
                else:
                    peaks[engine], answers[engine] = peak_of(command, stdout), row.digest(out)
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
    parser.add_argument(
        "words", nargs="*", help="run the rows whose names contain one of these (the published rows)"
    )
    parser.add_argument("--engines", nargs="*", help="the peers to run beside mapmill (all)")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--save", action="store_true", help=f"put the figures in {RESULTS.name}")
    options = parser.parse_args()
    # An installed package has its bytecode; a checkout may not.
    compileall.compile_dir(Path(importlib.import_module("mapmill").__file__).parent, quiet=1)
    published = json.loads(RESULTS.read_text())
    for row in all_rows():
        if not (any(word in row.name for word in options.words) if options.words else row.name in published):
            continue
        ours, *peers = row.engines if options.words else published[row.name]["engines"]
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
            saved = json.loads(RESULTS.read_text())
            result["engines"] = saved.get(row.name, {}).get("engines", {}) | result["engines"]
            RESULTS.write_text(json.dumps(saved | {row.name: result}, indent=1) + "\n")


if __name__ == "__main__":
    main()
