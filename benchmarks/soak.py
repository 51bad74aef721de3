"""Run the everyday jobs on large inputs with odd rows, in every mode, and check every output.

Tests are too small to meet what goes wrong only as workers and runs grow. The reference is each job's own
functions in a script with no engine, which needs about 20 times the input's size in memory. The first mode
takes its place under --no-script.
"""

import argparse
import contextlib
import hashlib
import subprocess
import sys
import time

from everyday import suite

MODES = {
    "interpreted": ["--no-vectorize"],
    "default": [],
    "one-worker": ["--workers", "1"],
    "little-memory": ["--memory", "512M"],
    "cluster": ["--cluster"],
}


def digest_of(command: list) -> tuple[str, float]:
    """A digest of what the command prints, or its error; and how long it took."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        digest = hashlib.file_digest(process.stdout, "sha256").hexdigest()
    return f"exit code {process.returncode}" if process.returncode else digest, time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=suite.job_names())
    parser.add_argument("--mb", type=float, default=1000)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--no-script", action="store_true")
    args, wrong = parser.parse_args(), 0
    with contextlib.ExitStack() as stack:
        if "cluster" in args.modes:
            from distributed import LocalCluster

            cluster = stack.enter_context(
                LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
            )
            MODES["cluster"].append(cluster.scheduler_address)
        for job in args.jobs:
            folder = suite.make_input(job, args.mb, has_odd_rows=True)
            expected = None if args.no_script else digest_of(suite.in_script(job, folder))[0]
            for mode in args.modes:
                digest, seconds = digest_of(suite.in_mapmill(job, folder, "--quiet", *MODES[mode]))
                expected = expected or digest
                is_right = digest == expected and not digest.startswith("exit")
                wrong += not is_right
                print(
                    f"{job:24}{mode:16}{seconds:8.1f} s  {'right' if is_right else 'WRONG: ' + digest}",
                    flush=True,
                )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
