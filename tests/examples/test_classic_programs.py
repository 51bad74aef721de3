"""The four classic programs, run as a student would, against their expected files."""

import runpy

import pytest
from support import ROOT, mapmill, parts, shared

from mapmill import Job

EXAMPLES = ROOT / "examples"


def output_of(job, source, folder, *flags):
    mapmill("run", EXAMPLES / job, source, folder, *flags)
    assert sorted(path.name for path in folder.iterdir()) == ["_SUCCESS", "part-r-00000"]
    return parts(folder)["part-r-00000"]


def test_word_count(tmp_path):
    case = shared("cases/wordcount")
    assert output_of("wordcount.py", case / "input", tmp_path / "out") == (case / "expected.txt").read_bytes()


def test_word_count_is_keyed_by_offset_and_uses_its_combiner(tmp_path):
    source, program = shared("cases/wordcount/input"), runpy.run_path(str(EXAMPLES / "wordcount.py"))
    lines = Job(reducers=0).run(source, tmp_path / "lines", quiet=True)
    assert [int(offset) for offset, _ in lines.pairs()] == [0, 10, 22, 34, 46]
    counters = program["job"].run(source, tmp_path / "out", quiet=True).counters["Map-Reduce Framework"]
    assert (counters["Combine input records"], counters["Combine output records"]) == (10, 5)


@pytest.mark.parametrize("flags", [(), ("--workers", 2, "--split-size", 16)], ids=["plain", "in pieces"])
@pytest.mark.parametrize(
    ("name", "first", "second", "expected"),
    [
        ("index-dashed", "index_dashed.py:count", "index_dashed.py:gather", "expected.txt"),
        ("index-tabbed", "index_tabbed.py:count", "index_tabbed.py:gather", "expected.txt"),
        ("friends", "friends.py:pair_up", "friends.py:gather", "expected-zh.txt"),
    ],
)
def test_two_jobs_step_for_step(name, first, second, expected, flags, tmp_path):
    case, step1 = shared(f"cases/{name}"), tmp_path / "step1"
    assert output_of(first, case / "input", step1, *flags) == (case / "expected-step1.txt").read_bytes()
    assert output_of(second, step1, tmp_path / "step2", *flags) == (case / expected).read_bytes()
