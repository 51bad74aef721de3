"""Plain Python jobs as the compiler runs them, against SQL, data frames and their interpreted selves."""

import functools

import textbook_data
from harness import HERE, MAPMILL, PEER_PYTHON, ROOT, Row, made


def generated(name, lines_of):
    return made(name, functools.partial(textbook_data.write, lines_of=lines_of))


def row(job, source, folder="examples/textbook", program="peers/textbook.py"):
    ours = [*MAPMILL, "run", ROOT / folder / f"{job}.py", "{in}", "{out}"]
    peers = {peer: [PEER_PYTHON, HERE / program, peer, job, "{in}", "{out}"] for peer in ("duckdb", "polars")}
    return Row(
        f"textbook/{job}", source, {"mapmill": ours, **peers, "interpreted": [*ours, "--no-vectorize"]}
    )


LOG = generated("textbook-access.log", textbook_data.access_log)
ROWS = [
    row("wordcount", "code.txt", "examples", "peers/headline.py"),
    row("status_counts", LOG),
    row("max_temperature", generated("textbook-weather.txt", textbook_data.weather)),
    row("phone_traffic", generated("textbook-phones.tsv", textbook_data.phones)),
    row("mean_rating", generated("textbook-ratings.csv", textbook_data.ratings)),
    row("grep", LOG),
    row("word_lengths", "code.txt"),
    row("distinct_visitors", LOG),
    row("store_sales", generated("textbook-purchases.tsv", textbook_data.purchases)),
    row("common_words", "code.txt"),
    row("hourly_hits", LOG),
]
