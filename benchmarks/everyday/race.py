"""Time the everyday jobs as whole processes, and check that every engine gives the same lines.

The engines are mapmill; the same with one odd row in a thousand; mapmill --no-vectorize; the job's own
functions in a script with no engine; and the job rewritten in DuckDB's SQL, where there is a query. Runs are
interleaved, and the fastest counts. An engine that takes over 4 s is timed once. DuckDB comes from ../setup.
"""

import argparse
import json
import math
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import suite

ENGINES = ["mapmill", "odd-rows", "interpreted", "script", "duckdb"]
SLOW_SECONDS = 4


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(job: str, args: argparse.Namespace) -> dict[str, float]:
    """Seconds by engine. A wrong answer is NaN."""
    clean, odd = (suite.make_input(job, args.mb, kind) for kind in (False, "odd-rows" in args.engines))
    commands = {
        "mapmill": suite.in_mapmill(job, clean),
        "odd-rows": suite.in_mapmill(job, odd),
        "interpreted": suite.in_mapmill(job, clean, "--no-vectorize"),
        "script": suite.in_script(job, clean),
        "duckdb": suite.in_duckdb(job),
    }
    commands = {engine: commands[engine] for engine in args.engines if commands[engine]}
    clock, best, lines = processor_seconds if args.cpu else time.perf_counter, {}, {}
    for _ in range(args.runs):
        for engine, command in commands.items():
            if best.get(engine, 0) > SLOW_SECONDS:
                continue
            started = clock()
            done = subprocess.run(command, capture_output=True, cwd=clean)
            best[engine] = min(clock() - started, best.get(engine, math.inf))
            lines[engine] = done.stdout.splitlines()
            if done.returncode:
                print(
                    f"{job}, {engine}: {done.stderr.decode().strip().splitlines()[-1][:200]}", file=sys.stderr
                )
    reference = lines.get("script") or lines[args.engines[0]]
    wanted = dict.fromkeys(commands, reference) | {"duckdb": sorted(reference)}
    if "odd-rows" in commands:
        wanted["odd-rows"] = suite.scripts_answer(job, odd).splitlines()
    lines["duckdb"] = sorted(lines.get("duckdb", ()))
    return {
        name: seconds if lines[name] and lines[name] == wanted[name] else math.nan
        for name, seconds in best.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=suite.job_names())
    parser.add_argument("--mb", type=float, default=100, help="jobs that multiply their input take a share")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument(
        "--engines", nargs="+", choices=ENGINES, default=ENGINES, help="ratios are to the first"
    )
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a machine that is busy")
    parser.add_argument("--save", type=Path, help="write the seconds as JSON")
    args, times = parser.parse_args(), {}
    print(f"{'seconds; nan is a wrong answer':32}" + "".join(f"{engine:>12}" for engine in args.engines))
    for job in args.jobs:
        times[job] = row = measure(job, args)
        cells = (f"{row[engine]:12.2f}" if engine in row else " " * 12 for engine in args.engines)
        print(f"{job:32}{''.join(cells)}", flush=True)
    print(f"{'geometric mean of the ratios':32}", end="")
    for engine in args.engines:
        ratios = [row[engine] / row[args.engines[0]] for row in times.values() if engine in row]
        print(f"{statistics.geometric_mean([r for r in ratios if r > 0] or [math.nan]):11.2f}x", end="")
    print()
    if args.save:
        args.save.write_text(json.dumps(times, indent=1))
    return any(math.isnan(seconds) for row in times.values() for seconds in row.values())


if __name__ == "__main__":
    sys.exit(main())
