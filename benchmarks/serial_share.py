"""Measure how much of a job cannot be shared among cores. At 5%, no number of cores gains more than 20x.

    python benchmarks/serial_share.py wordcount sessions --where

The serial part is the time for which tasks hold the GIL, as `py-spy --gil` samples it, plus the driver's: all
that it does itself, and all its waiting while no task runs. It is given as a share of the time that the job
would take on one core. Start-up is left out: imports, planning, and loading or compiling machine code.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from everyday import suite
from harness import DATA, HERE

RESULTS = HERE / "serial_share.json"
BUILT_IN = {"wordcount": "code.txt", "index": "drivers", "friends": "livejournal.txt"}
SAMPLES_A_SECOND = 500
START_UP = re.compile(r"_find_and_load |_link |compile_function ")


class Clocks:
    """Watches one run from inside its process, from the moment when its plan is made."""

    def __init__(self):
        self._lock, self._running, self.tasks = threading.Lock(), 0, 0
        self._driver_clock = time.pthread_getcpuclockid(threading.get_ident())
        self._first = self._idle_since = None
        self.waiting = 0.0

    def _now(self):
        return time.perf_counter(), time.clock_gettime(self._driver_clock), time.process_time()

    def start(self):
        self._first = self._idle_since = self._first or self._now()

    def count_task(self, change):
        with self._lock:
            now = self._now()
            if not self._running:
                self.waiting += (now[0] - self._idle_since[0]) - (now[1] - self._idle_since[1])
            self._running, self._idle_since, self.tasks = (
                self._running + change,
                now,
                self.tasks + (change > 0),
            )

    def seconds(self):
        self.count_task(0)
        _, driver, whole = (now - first for now, first in zip(self._now(), self._first))
        return {"tasks": whole - driver, "driver": driver, "waiting": self.waiting} if self.tasks else {}


def run_watched(figures: str, *arguments: str) -> None:
    """Run a mapmill command in this process, and write its seconds to the file `figures`."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The command does so before it imports NumPy.
    from mapmill import cli
    from mapmill.runtime.backends import threads

    clocks, run_task, start_threads = Clocks(), threads.run_task, threads.Threads.__init__

    def watched_start(*given):
        clocks.start()
        start_threads(*given)

    def watched_task(*given):
        clocks.count_task(1)
        try:
            return run_task(*given)
        finally:
            clocks.count_task(-1)

    threads.run_task, threads.Threads.__init__, sys.argv[1:] = watched_task, watched_start, arguments
    try:
        cli.main()
    except SystemExit as ending:
        if not ending.code:
            Path(figures).write_text(json.dumps(clocks.seconds() if clocks.tasks else {}))


def measure(job: str) -> tuple[dict[str, float], Counter]:
    """Percentages, and the lines that held the GIL. Both are empty if the job does not run on threads."""
    with tempfile.TemporaryDirectory() as folder:
        samples, figures, out = (Path(folder, name) for name in ("samples", "figures", "out"))
        command = (
            [job, DATA / BUILT_IN[job]]
            if job in BUILT_IN
            else ["run", suite.JOBS / f"{job}.py", suite.make_input(job, 100)]
        )
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking", "--format=raw"]
        watched = [sys.executable, __file__, "--watch", figures, *command, out, "--quiet"]
        ended = subprocess.run(
            [*spy, f"--rate={SAMPLES_A_SECOND}", "--output", samples, "--", *watched], capture_output=True
        )
        if not figures.exists():
            sys.exit(f"{job} failed: {ended.stderr.decode(errors='replace')}")
        seconds, holders = json.loads(figures.read_text()), Counter()
        for stack, count in re.findall(
            r"(?m)^(.*watched_task .*) (\d+)$", samples.read_text(errors="replace")
        ):
            if not START_UP.search(stack):
                ours = [
                    frame for frame in stack.split(";") if "mapmill/" in frame and "kernel.py" not in frame
                ]
                holders[ours[-1] if ours else "?"] += int(count) / SAMPLES_A_SECOND
    if not seconds:
        return {}, holders
    parts = {"gil": holders.total(), "driver": seconds["driver"], "waiting": seconds["waiting"]}
    return {name: round(100 * part / sum(seconds.values()), 1) for name, part in parts.items()}, holders


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", default=[*BUILT_IN, *suite.job_names()])
    parser.add_argument("--runs", type=int, default=2, help="the run with the lowest share counts")
    parser.add_argument("--where", action="store_true", help="list the lines that hold the GIL longest")
    parser.add_argument("--save", action="store_true", help=f"put the figures in {RESULTS.name}")
    options = parser.parse_args()
    for job in options.jobs:
        runs = [measure(job) for _ in range(options.runs)]
        shares, holders = min(runs, key=lambda run: sum(run[0].values()))
        parts = ", ".join(f"{name} {share}%" for name, share in shares.items())
        print(
            f"{job:20}",
            f"{sum(shares.values()):5.1f}%  ({parts})" if shares else "runs in processes",
            flush=True,
        )
        for line, seconds in holders.most_common(15 * options.where):
            print(f"{seconds * 1000:8.0f} ms  {line}")
        if options.save and shares:
            saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            RESULTS.write_text(json.dumps(saved | {job: shares}, indent=1) + "\n")


if __name__ == "__main__":
    run_watched(*sys.argv[2:]) if sys.argv[1:2] == ["--watch"] else main()
