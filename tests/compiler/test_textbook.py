"""The ten examples: their answers, and that they run natively to the same effect."""

import runpy

import pytest
from support import ROOT, mapmill, output_text, parts, write

FOLDER = ROOT / "examples/textbook"
#: Lines of the output on the sample data, worked out with awk and grep.
KNOWN = {
    "status_counts": "200\t13\n",
    "max_temperature": "2020\t117\n",
    "phone_traffic": "13000000000\t48091\t316631\t364722\n",
    "mean_rating": "1\t3.107142857142857\n",
    "grep": "10.0.0.13 - - [01/Mar/2024:01:06:40",
    "word_lengths": "3\t17\n",
    "distinct_visitors": "/articles/0.html\t9\n",
    "store_sales": "Store 0\t933.71\n",
    "common_words": "river\t6\n",
    "hourly_hits": "00\t8\n",
}


def test_every_example_is_checked():
    assert {path.stem for path in FOLDER.glob("*.py")} == set(KNOWN)


@pytest.mark.parametrize("name", KNOWN)
def test_example(name, tmp_path, capsys):
    example = runpy.run_path(str(FOLDER / f"{name}.py"))
    job, sample = example["job"], ROOT / example["__doc__"].split()[-2]
    job.run(sample, tmp_path / "sample", quiet=True)
    assert KNOWN[name] in output_text(tmp_path / "sample")

    many = write(tmp_path / "many.txt", sample.read_bytes() * 40)
    plain = job.run(many, tmp_path / "plain", vectorize=False, quiet=True)
    fast = job.run(many, tmp_path / "fast", explain=True, quiet=True)
    assert parts(fast.path) == parts(plain.path)
    assert fast.counters["sales"] == plain.counters["sales"]
    said = capsys.readouterr().err
    assert "runs natively" in said
    assert "interpre" not in said


def test_a_large_input_is_compiled_without_being_asked(tmp_path):
    text = write(tmp_path / "log.txt", (FOLDER / "data/access.log").read_bytes() * 500)
    job = runpy.run_path(str(FOLDER / "status_counts.py"))["job"]
    counters = job.run(text, tmp_path / "out", quiet=True).counters["Map-Reduce Framework"]
    assert counters["Reduce input records"] * 100 < counters["Map output records"]
    printed = mapmill("run", FOLDER / "status_counts.py", text, "-", "--no-vectorize").stdout
    assert printed == output_text(tmp_path / "out")
