"""Show that --memory holds, and that time grows no faster than n log n, from 1x to 10x the input.

    python benchmarks/memory.py [--memory 512] [--scales 1 10] [CASE...]

Memory is resident bytes summed over all processes, so shared libraries count once for each.
"""

import argparse
import json
import math
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import HERE, MAPMILL, made, output_lines
from race import peak_of, seconds_of

RESULTS = HERE / "memory.json"
SAMPLE_SECONDS = 0.02


def distinct_keys(path, scale):
    """300 MB at 1x: random words of 15 letters."""
    rng = np.random.default_rng(scale)
    with open(path, "wb") as file:
        for _ in range(30 * scale):
            letters = rng.integers(97, 123, (125_000, 5, 16), np.uint8)
            letters[:, :, 15], letters[:, 4, 15] = 32, 10
            file.write(letters)


def hot_key(path, scale):
    """5 million numbers at 1x, each of 0 to 999,999 equally often, in a scrambled order."""
    numbers = (np.arange(1_000_000) * 7919 % 1_000_000).reshape(-1, 10)
    block = "".join(" ".join(map(str, row)) + "\n" for row in numbers.tolist()).encode()
    path.write_bytes(block * 5 * scale)


def small_files(path, scale):
    """10,000 files of 100 words at 1x."""
    rng = np.random.default_rng(scale)
    for number in range(10_000 * scale):
        (path / f"{number // 1000:03}").mkdir(parents=True, exist_ok=True)
        text = " ".join(f"w{word}" for word in rng.zipf(1.3, 100))
        (path / f"{number // 1000:03}/{number}.txt").write_text(text)


def popular_users(path, scale):
    """At 1x, one user whom 5,000 list. At 10x, ten such users."""
    path.write_text("".join(f"{user}:star{user // 5000}\n" for user in range(5000 * scale)))


def total_count(out):
    return sum(int(line.rpartition(b"\t")[2]) for line in output_lines(out))


def total_postings(out):
    return sum(int(posting.rpartition(b"-")[2]) for line in output_lines(out) for posting in line.split()[1:])


def line_count(out):
    with open(out / "part-r-00000", "rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b""))


HOT = HERE / "jobs/hot_key.py"
# name: (input, command, how to check the output, what that must give at a scale, about how many pairs 1x has)
CASES = {
    "distinct-keys": (distinct_keys, ["wordcount"], line_count, lambda scale: 18_750_000 * scale, 2e7),
    "hot-key": (hot_key, ["run", HOT], total_count, lambda scale: (1_000_000 - 7919) * 5 * scale, 5e6),
    "hot-key-sorted": (hot_key, ["run", f"{HOT}:in_order"], total_count, lambda scale: 999_999, 5e6),
    "small-files": (small_files, ["index"], total_postings, lambda scale: 1_000_000 * scale, 1e6),
    "popular-user": (popular_users, ["friends"], line_count, lambda scale: 5000 * 4999 // 2 * scale, 1e7),
}


def run_case(name, scale, budget):
    make, command, check, expected, _ = CASES[name]
    source = made(f"{make.__name__}-{scale}x", lambda path: make(path, scale))()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        words = list(map(str, [*MAPMILL, *command, source, out, f"--memory={budget}M"]))
        peak = peak_of(words, subprocess.DEVNULL, SAMPLE_SECONDS)
        shutil.rmtree(out)
        seconds = seconds_of(words, subprocess.DEVNULL)
        if check(out) != expected(scale):
            sys.exit(f"{name} at {scale}x gave {check(out)}, not {expected(scale)}")
    print(f"{name:15} {scale:3}x {seconds:8.2f} s {peak >> 20:5} MiB", flush=True)
    return {"seconds": round(seconds, 2), "peak_mib": peak >> 20}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--memory", type=int, default=512, help="in MiB")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--save", action="store_true", help=f"put the figures in {RESULTS.name}")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    results = {name: {s: run_case(name, s, options.memory) for s in options.scales} for name in options.cases}
    if options.save:
        saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(saved | results, indent=1) + "\n")
    misses = []
    for name, scales in results.items():
        misses += [
            f"{name} at {s}x is over budget" for s, r in scales.items() if r["peak_mib"] > options.memory
        ]
        if {1, 10} <= scales.keys():
            records = CASES[name][4]
            if scales[10]["seconds"] / scales[1]["seconds"] > 10 * math.log(10 * records) / math.log(records):
                misses.append(f"{name} grows faster than n log n")
    sys.exit("\n".join(misses) or None)


if __name__ == "__main__":
    main()
