"""Formats through the engine, with joins, side outputs and kept steps."""

import json

import pytest
from reading import pairs
from support import mapmill, parts, total, words, write

from mapmill import Job, Mapper, Sum

TABLES = ["csv", "jsonl", "parquet"]


def rows(offset, line):
    for word in line.split():
        yield None, {"word": word, "line": f"{line},\n"}


def by_word(key, row):
    yield row["word"], 1


@pytest.mark.parametrize("name", [*TABLES, "sequencefile"])
def test_bytes_do_not_depend_on_workers_or_limits(name, tmp_path, request):
    path = write(tmp_path / "a", "".join(f"w{n % 97} ={n % 13}\n" for n in range(300)))
    job = Job(words, reducer=total, reducers=2, output_format=name)
    first = job.run(path, tmp_path / "first", workers=1, compress="gz")
    request.getfixturevalue("tiny_limits")
    second = job.run(path, tmp_path / "second", workers=2, split_size=500, compress="gz")
    assert parts(first.path) == parts(second.path)
    assert {key: int(count) for key, count in second.pairs()} == dict(
        job.collect(path.read_text().splitlines())
    )


@pytest.mark.parametrize("name", TABLES)
def test_one_jobs_table_is_the_next_jobs_input(name, tmp_path):
    table = Job(rows, reducers=0, output_format=name).run(
        write(tmp_path / "a", "a b\n\nb\n"), tmp_path / "table"
    )
    assert next(table.pairs()) == (None, {"word": "a", "line": "a b,\n"})
    counts = Job(by_word, reducer=Sum).run(table.path, tmp_path / "out", input_format=name, split_size=5)
    assert list(counts.pairs()) == [("a", "1"), ("b", "2")]


def test_a_mapper_and_a_format_for_each_input(tmp_path):
    write(tmp_path / "in/users.csv", "id,name\n1,Ann\n2,Bo\n")
    write(tmp_path / "in/orders/day.jsonl", '{"user": "2", "item": "tea"}\n{"user": "2", "item": "rye"}\n')
    job = Job(
        mapper={
            "users*": lambda _, row: [(row["id"], row["name"])],
            "orders": lambda _, row: [(row["user"], row["item"])],
        },
        input_format={"*.csv": "csv", "*": "jsonl"},
        reducer=lambda key, values: [(key, " ".join(values))],
    )
    result = job.run([tmp_path / "in/users.csv", tmp_path / "in/orders"], tmp_path / "out")
    assert list(result.pairs()) == [("1", "Ann"), ("2", "Bo tea rye")]


class LongLinesAside(Mapper):
    def map(self, offset, line):
        if len(line) > 3:
            self.context.write("long", line, len(line))
        yield line, 1


@pytest.mark.parametrize("name", ["text", *TABLES, "sequencefile"])
def test_side_outputs_and_kept_steps_take_the_format(name, tmp_path):
    job = Job(LongLinesAside, reducer=Sum, output_format=name).then(Job(output_format=name))
    path, kept = write(tmp_path / "a", "title\nab\nlonger\nab\n"), tmp_path / "kept"
    result = job.run(path, tmp_path / "out", keep_steps=kept, skip_header=True, compress="gz")
    assert [(key, int(value)) for key, value in result.pairs("long")] == [("longer", 6)]
    assert parts(kept / "step-1") == parts(result.path)


def test_bad_records_are_saved_with_their_places(tmp_path):
    path = write(tmp_path / "a.csv", 'word,n\n"a\nb",1\nshort\nc,2\n')
    result = Job(by_word, input_format="csv", output_format="jsonl").run(
        path, tmp_path / "out", max_bad_records=1
    )
    assert list(result.pairs()) == [("a\nb", 1), ("c", 1)]
    [(_, entry)] = pairs(result.path / "_rejected", "jsonl")
    assert (entry["place"], entry["record"]) == (f"{path}:4", "short")


def test_formats_and_their_settings_on_the_command_line(tmp_path):
    write(
        tmp_path / "job.py", "from mapmill import Job\njob = Job(lambda _, row: [(None, row)], reducers=0)\n"
    )
    formats = "--input-format", "csv:delimiter=;", "--output-format", "jsonl"
    done = mapmill("run", tmp_path / "job.py", "-", "-", *formats, input="a;b\n007;NA\n")
    assert json.loads(done.stdout) == {"a": "007", "b": "NA"}
