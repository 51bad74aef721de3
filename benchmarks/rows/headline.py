"""The three built-in jobs, and the plain word count as CPython runs it."""

import functools

from harness import CORES, HERE, HOME, MAPMILL, PEER_PYTHON, ROOT, Row, unordered


def peer(engine, job):
    program = "builtin_jobs" if job == "friends" else "headline"  # That one reads user ids as integers.
    return [PEER_PYTHON, HERE / f"peers/{program}.py", engine, job, "{in}", "{out}"]


def hadoop(job):
    settings = {"client.completion.pollinterval": 50, "job.reduces": CORES}
    settings |= {"local.map.tasks.maximum": CORES, "local.reduce.tasks.maximum": CORES}
    defines = [f"-Dmapreduce.{name}={value}" for name, value in settings.items()]
    return ["java", "-Xmx4g", "-cp", (HOME / "classpath").read_text(), "Peer", *defines, job, "{in}", "{out}"]


def sorted_items(separator, line):
    """The peers order postings and names as text, so their order within a line is not compared."""
    return b"\t".join(separator.join(sorted(side.split(separator))) for side in line[:-1].split(b"\t"))


def built_in(name, job, source, separator=None):
    engines = {"mapmill": [*MAPMILL, job, "{in}", "{out}"]}
    engines |= {"duckdb": peer("duckdb", job), "polars": peer("polars", job), "hadoop": hadoop(job)}
    normal = functools.partial(sorted_items, separator) if separator else bytes
    return Row(name, source, engines, functools.partial(unordered, normal=normal))


PLAIN = [*MAPMILL, "run", ROOT / "examples/wordcount.py", "{in}", "{out}"]
ROWS = [
    built_in("headline/wordcount", "wordcount", "code.txt"),
    built_in("headline/index", "index", "drivers", b" "),
    built_in("headline/friends", "friends", "livejournal.txt", b","),
    built_in("tiny/wordcount", "wordcount", "tiny"),
    Row(
        "interpreted/wordcount",
        "code.txt",
        {
            "mapmill": [*PLAIN, "--no-vectorize"],
            "hadoop": hadoop("wordcount"),
            "pyspark": peer("spark", "wordcount"),
            "dask": peer("dask", "wordcount"),
        },
    ),
]
