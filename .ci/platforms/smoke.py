"""Run whole jobs as users do, and check that another platform writes the same bytes as this one.

    smoke.py prepare DATA              Make seeded input in DATA, and the expected output from it.
    smoke.py check DATA OUT [JOB...]   Run the jobs into OUT, and compare.

The input is large enough for kernels to be compiled and for worker processes to start.
"""

import itertools
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SCRIPTS = f"{EXAMPLES / 'streaming/mapper.py'},{EXAMPLES / 'streaming/reducer.py'}"
#: Each job's commands, which run in order. Relative paths are input, and {out} is the job's own folder.
JOBS = {
    "wordcount": ["wordcount books {out}/counts", "wordcount books/a.txt {out}/counts --overwrite"],
    "letters": ["wordcount --tokens letters --lower --reducers 3 books {out}/counts"],
    "pattern": [r"wordcount --pattern [A-Z]\w+\s\w+ing books/a.txt {out}/counts"],
    "index": ["index books {out}/index", "search {out}/index whale"],
    "friends": ["friends --edges --only-friends edges.txt {out}/common"],
    "recommend": ["friends --edges --recommend 5 edges.txt {out}/suggested"],
    "compiled": ["run {examples}/wordcount.py books {out}/counts"],
    "floats": ["run {examples}/textbook/mean_rating.py ratings.csv {out}/means"],
    "processes": ["run {examples}/wordcount.py books {out}/counts "
                  "--no-vectorize --workers 2 --split-size 1M"],
    "stream": ["stream -input books/中文.txt -output {out}/counts -files {scripts} "
               "-mapper mapper.py -reducer reducer.py"],
    "mrjob": ["run {examples}/mrjob/top_words.py books/a.txt {out}/top --top 20"],
    "csv": ["wordcount --output-format csv books/a.txt {out}/counts"],
    "zstd": ["wordcount --compress zst books/a.txt {out}/_packed", "wordcount {out}/_packed {out}/counts"],
    "stdout": ["wordcount books/中文.txt -"],
}  # fmt: skip


def make_input(folder):
    rng = random.Random(0)
    syllables = [
        "a",
        "be",
        "con",
        "dé",
        "er",
        "ing",
        "ka",
        "lo",
        "Mu",
        "ño",
        "ph",
        "qu",
        "St",
        "th",
        "ß",
        "ж",
    ]
    western = ["whale", *("".join(rng.choices(syllables, k=rng.randint(1, 6))) for _ in range(20_000))]
    chinese = ["".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(rng.randint(1, 4))) for _ in western]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(western) + 1)))

    def lines(words, separators, count):
        for _ in range(count):
            chosen = rng.choices(words, cum_weights=zipf, k=rng.randrange(14))
            yield "".join(word + rng.choice(separators) for word in chosen)

    edges = {tuple(sorted(rng.sample(range(1500), 2))) for _ in range(20_000)}
    # Halves add up exactly. Other fractions would not do, because `sum` rounds differently from Python 3.12.
    ratings = (f"{n % 977},{rng.randrange(500)},{rng.randrange(1, 11) / 2},{n}" for n in range(80_000))
    files = {
        "books/a.txt": "\n".join(lines(western, [" ", " ", " ", ", ", ". ", '" ', "\t"], 25_000)),
        "books/b with CRLF.txt": "\r\n".join(lines(western, [" ", "\xa0", " 😀 "], 12_000)),
        "books/中文.txt": "\n".join(lines(chinese, [" ", "，", "\u3000"], 4_000)),
        "edges.txt": "".join(f"{a} {b}\n" for a, b in sorted(edges)),
        "ratings.csv": "\n".join(["userId,movieId,rating,timestamp", *ratings]),
    }
    (folder / "books").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


def run(name, data, out):
    folder = out / name
    folder.mkdir(parents=True)
    places = {"out": folder, "examples": EXAMPLES, "scripts": SCRIPTS}
    for command in JOBS[name]:
        done = subprocess.run(
            [sys.executable, "-m", "mapmill", *(word.format(**places) for word in command.split())],
            cwd=data / "input",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=900,
        )
        if done.returncode or any(sign in done.stderr for sign in (b"Warning", b"Traceback", b"slowly")):
            said = done.stderr.decode("ascii", "backslashreplace")
            sys.exit(f"{name}: {command!a} ended with {done.returncode} and said:\n{said}")
    (folder / "stdout").write_bytes(done.stdout)


def run_all(names, data, out):
    shutil.rmtree(out, ignore_errors=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda name: run(name, data, out), names))


def output_of(folder):
    """Folders that start with _ are left out, since compressed bytes depend on the library's version."""
    paths = [folder / "stdout", *folder.glob("[!_]*/part-*")]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def prepare(data):
    make_input(data / "input")
    run_all(JOBS, data, data / "expected")
    if empty := [name for name in JOBS if not any(output_of(data / "expected" / name).values())]:
        sys.exit(f"These jobs wrote nothing: {', '.join(empty)}")


def check(data, out, names):
    run_all(names, data, out)
    if wrong := [name for name in names if output_of(out / name) != output_of(data / "expected" / name)]:
        sys.exit(f"These jobs differ between {out} and {data / 'expected'}: {', '.join(wrong)}")
    print(f"{len(names)} smoke jobs wrote the expected bytes")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["prepare", data]:
            prepare(Path(data).absolute())
        case ["check", data, out, *names]:
            check(Path(data).absolute(), Path(out).absolute(), names or list(JOBS))
        case _:
            sys.exit(__doc__)
