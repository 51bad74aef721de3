"""--limit maps exactly the first records."""

import gzip

import pytest
from support import FRAMEWORK, output_text, words, write

from mapmill import InputError, Job, UsageError
from mapmill.jobs.index import index
from mapmill.jobs.index.updating import update


def values_of(inputs, job=None, **options):
    with (job or Job(reducers=0)).run(inputs, workers=1, quiet=True, **options) as result:
        return [value for _, value in result.pairs()]


@pytest.mark.parametrize("limit", [1, 3, 4, 7, 99])
def test_the_count_goes_on_from_file_to_file(tmp_path, limit):
    files = {"a": b"0\n1\n2\n", "b": b"", "c.gz": gzip.compress(b"3\n4\n"), "d": b"5\n6\n7"}
    for name, content in files.items():
        write(tmp_path / "in" / name, content)
    expected = list("01234567")[:limit]
    assert values_of(tmp_path / "in", limit=limit, split_size=2) == expected
    to_one_key = Job(mapper=lambda _, line: [(0, line)])
    assert values_of(tmp_path / "in", to_one_key, limit=limit) == expected


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet", "sequencefile", None])
def test_every_format_and_a_kept_result(tmp_path, name):
    source = write(tmp_path / "in.txt", "a b c d e")
    output = [tmp_path / "out"] if name else []
    result = Job(mapper=words, reducers=2, output_format=name).run(source, *output)
    assert values_of(result, limit=4, split_size=64) == values_of(result)[:4]
    assert Job().run(result, limit=4).counters[FRAMEWORK]["Map input records"] == 4


def test_each_mapper_gets_its_own(tmp_path):
    for name in "ab":
        write(tmp_path / "in" / name, f"{name}1\n{name}2\n{name}3\n")
    job = Job(mapper=dict.fromkeys("ab", lambda _, line: [(0, line)]))
    assert values_of(tmp_path / "in", job, limit=2) == ["a1", "a2", "b1", "b2"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("text", b"a\nb\n\xff\nc\n"), ("jsonl", b"1\n2\n{\n3\n"), ("csv", b"n,m\n1,1\n2,2\n3\n4,4\n")],
)
def test_a_bad_record_matters_only_among_the_first(tmp_path, name, content):
    source = write(tmp_path / "in", content)
    assert len(values_of(source, input_format=name, limit=2)) == 2
    with pytest.raises(InputError, match=r"in:[34]: "):
        values_of(source, input_format=name, limit=3)
    assert len(values_of(source, input_format=name, limit=3, max_bad_records=1)) == 3


def test_an_update_completes_a_limited_index(tmp_path):
    for name in "ab":
        write(tmp_path / "in" / name, f"{name}1\n{name}2\n")
    index().run(tmp_path / "in", tmp_path / "whole")
    index().run(tmp_path / "in", tmp_path / "out", limit=1)
    assert output_text(tmp_path / "out") == "a1\ta-1\n"
    update(str(tmp_path / "out"))
    assert output_text(tmp_path / "out") == output_text(tmp_path / "whole")


def test_the_limit_is_positive():
    with pytest.raises(UsageError, match="limit must be a whole number, 1 or more"):
        Job().collect(["a"], limit=0)
