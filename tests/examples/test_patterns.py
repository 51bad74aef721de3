"""Each pattern on random input, against the same question put to SQLite, NumPy or plain Python."""

import random
import runpy
import shutil
import sqlite3
from collections import Counter

import numpy as np
import pytest
from support import ROOT, output_text, parts, python, write

PATTERNS = ROOT / "examples" / "patterns"


@pytest.fixture(params=["whole", "spilled"])
def run(request, tmp_path):
    """Run an example's job, either as it comes or cut into many pieces that spill."""
    options = {}
    if request.param == "spilled":
        request.getfixturevalue("tiny_limits")
        options = {"split_size": 400, "workers": 1}

    def run(program, inputs, **more):
        job = runpy.run_path(str(PATTERNS / program))["job"]
        return job.run(inputs, tmp_path / "out", quiet=True, **options, **more)

    return run


def rows_of(text):
    return [tuple(line.split("\t")) for line in text.splitlines()]


def write_rows(path, rows):
    return write(path, "".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture
def shop(tmp_path):
    """Two tables, and SQLite's join of them in the order of the orders."""
    rng = random.Random(1)
    customers = [(f"c{n}", rng.choice(["Ann", "Bo", "小明"]) + str(n)) for n in rng.sample(range(40), 30)]
    orders = [
        (f"o{n}", f"c{rng.choice([7, rng.randrange(40)])}", "rye", rng.randrange(99)) for n in range(300)
    ]
    database = sqlite3.connect(":memory:")
    database.executescript("create table c (id, name); create table o (id, customer, product, kilos)")
    database.executemany("insert into c values (?, ?)", customers)
    database.executemany("insert into o values (?, ?, ?, ?)", orders)
    query = (
        "select name, o.id, product, cast(kilos as text) from o join c on c.id = customer order by o.rowid"
    )
    joined = database.execute(query).fetchall()
    database.close()
    assert 0 < len(joined) < len(orders)
    write_rows(tmp_path / "data" / "customers.txt", customers)
    write_rows(tmp_path / "data" / "orders.txt", orders)
    return joined


def test_reduce_side_join(shop, run, tmp_path):
    # The orders come first here, but the reducer gets its lists in the order of the mappers.
    inputs = [tmp_path / "data" / "orders.txt", tmp_path / "data" / "customers.txt"]
    result = run("reduce_side_join.py", inputs, reducers=3)
    assert sorted(rows_of(output_text(result.path))) == sorted(shop)
    assert result.counters["Join"]["Orders with no customer"] == 300 - len(shop)


def test_map_side_join(shop, run, tmp_path):
    program = shutil.copy(PATTERNS / "map_side_join.py", tmp_path)  # It reads the customers beside it.
    result = run(program, tmp_path / "data" / "orders.txt")
    assert rows_of(output_text(result.path)) == shop
    assert result.counters["Join"]["Orders with no customer"] == 300 - len(shop)
    assert all(name.startswith("part-m-") for name in parts(result.path))


@pytest.fixture
def documents(tmp_path):
    """Two of them share a base name, and one is empty."""
    rng = random.Random(2)
    texts = {
        tmp_path / "docs" / name: [f"w{int(rng.paretovariate(0.6))}" for _ in range(length)]
        for name, length in [("a.txt", 200), ("b.txt", 31), ("old/a.txt", 90), ("c.txt", 1), ("d.txt", 0)]
    }
    for path, words in texts.items():
        write(path, "".join(word + rng.choice("   \n") for word in words))
    return texts


def test_top_n(documents, run, tmp_path):
    counts = Counter(word for words in documents.values() for word in words)
    best = sorted(counts, key=lambda word: (counts[word], word), reverse=True)[:3]
    found = rows_of(output_text(run("top_n.py", tmp_path / "docs").path))
    assert found == [(str(counts[word]), word) for word in best]


def test_tf_idf(documents, run, tmp_path):
    vocabulary = sorted({word for words in documents.values() for word in words})
    times = np.array([[words.count(word) for word in vocabulary] for words in documents.values()])
    weights = times / np.maximum(times.sum(1, keepdims=True), 1) * np.log(len(times) / (times > 0).sum(0))
    files = [path.as_posix() for path in documents]
    expected = {(vocabulary[w], files[f]): weights[f, w] for f, w in zip(*times.nonzero())}
    found = rows_of(output_text(run("tf_idf.py", tmp_path / "docs").path))
    assert len(found) == len(expected)
    assert {(word, file): float(weight) for word, file, weight in found} == pytest.approx(expected, abs=1e-6)


@pytest.fixture
def readings(tmp_path):
    rng = random.Random(3)
    days = [
        f"{rng.randrange(2019, 2026)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}" for _ in range(400)
    ]
    rows = [(day, rng.randrange(-30, 120)) for day in days]
    write_rows(tmp_path / "readings.txt", rows)
    return rows


def test_secondary_sort(readings, run, tmp_path):
    years = {}
    for day, degrees in sorted(readings, key=lambda row: -row[1]):
        years.setdefault(day[:4], []).append(f"{degrees} on {day[5:]}")
    found = rows_of(output_text(run("secondary_sort.py", tmp_path / "readings.txt", reducers=3).path))
    assert sorted(found) == [(year, ", ".join(years[year])) for year in sorted(years)]


def test_total_sort(readings, run, tmp_path):
    folder = run("total_sort.py", tmp_path / "readings.txt").path
    ordered = sorted(readings, key=lambda row: row[1])
    assert rows_of(output_text(folder)) == [(str(degrees), day) for day, degrees in ordered]
    assert [part.count(b"\n") > 400 / 6 for part in parts(folder).values()] == [True] * 3


def test_pagerank_solves_its_equations(tmp_path):
    rng, size = random.Random(4), 40
    # Some pages list nothing, and the last five have no line at all.
    links = {page: rng.choices(range(size), k=rng.randrange(5)) for page in range(size - 5)}
    links[0] += range(size - 5, size)
    lines = [f"p{page}: {' '.join(f'p{link}' for link in listed)}\n" for page, listed in links.items()]
    done = python(PATTERNS / "pagerank.py", write(tmp_path / "links.txt", "".join(lines)), tmp_path / "out")

    moves = np.zeros((size, size))
    for page in range(size):
        targets = list(set(links.get(page) or range(size)))
        moves[targets, page] = 1 / len(targets)
    ranks = np.linalg.solve(np.eye(size) - 0.85 * moves, np.full(size, 0.15 / size))
    found = {page: float(rank) for page, rank in rows_of(output_text(tmp_path / "out"))}
    assert found == pytest.approx({f"p{page}": rank for page, rank in enumerate(ranks)}, abs=2e-6)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert int(done.stderr.split()[-1].rstrip(".")) > 5


def test_pagerank_stops_at_once_where_nothing_moves(tmp_path):
    done = python(PATTERNS / "pagerank.py", write(tmp_path / "ring.txt", "a: b\nb: a\n"), "-")
    assert (done.stdout, done.stderr) == ("a\t0.500000\nb\t0.500000\n", "Settled in round 1.\n")


def test_kmeans_finds_the_means_of_separate_clouds(tmp_path):
    clouds = np.random.default_rng(5).normal(size=(3, 50, 2)) + np.array([[[0, 0]], [[20, 0]], [[0, 30]]])
    lines = "".join(f"{x},{y}\n" for x, y in clouds.transpose(1, 0, 2).reshape(-1, 2))
    done = python(PATTERNS / "kmeans.py", write(tmp_path / "points.txt", lines), 3)
    assert rows_of(done.stdout) == [(f"{x:.4f}", f"{y:.4f}", "50") for x, y in clouds.mean(axis=1)]
