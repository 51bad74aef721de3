"""Unchanged mrjob and Streaming word counts."""

from harness import CORES, HERE, MAPMILL, PEER_PYTHON, ROOT, Row

MRJOB = HERE / "peers/mrjob_wordcount.py"
MAPPER, REDUCER = (ROOT / f"examples/streaming/{name}.py" for name in ("mapper", "reducer"))
# Every engine starts the scripts with one interpreter, and with its output buffered.
SAME_PYTHON = ["env", "-u", "PYTHONUNBUFFERED", f"PATH={PEER_PYTHON.parent}:/usr/bin:/bin"]
STREAMING = ["-input", "{in}", "-output", "{out}", "-mapper", MAPPER, "-reducer", REDUCER]
PIPELINE = f'find "$0" -type f -exec cat {{}} + | {MAPPER} | LC_ALL=C sort | {REDUCER}'


def mrjob(name, source):
    peer = [*SAME_PYTHON, PEER_PYTHON, MRJOB, "--no-conf", "{in}", "-o", "{out}"]
    engines = {"mapmill": [*MAPMILL, "run", MRJOB, "{in}", "{out}"], "mrjob local": [*peer, "-r", "local"]}
    return Row(name, source, engines | ({"mrjob inline": peer} if source == "tiny" else {}))


def streaming(name, source, *flags):
    engines = {
        "mapmill": [*SAME_PYTHON, *MAPMILL, "stream", *STREAMING, *flags],
        "madoop": [*SAME_PYTHON, "madoop", *STREAMING, *flags],
        "pipeline": [*SAME_PYTHON, "sh", "-c", PIPELINE, "{in}"],
    }
    return Row(name, source, engines)


ROWS = [
    mrjob("compat/mrjob", "prose.txt"),
    mrjob("tiny/mrjob", "tiny"),
    # Each with its default: one reducer for mapmill, and four for madoop.
    streaming("compat/streaming", "prose.txt"),
    streaming("compat/reducer-per-core", "prose.txt", "-numReduceTasks", CORES),
    streaming("tiny/streaming", "tiny"),
]
