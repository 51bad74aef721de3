import json
import threading

import pytest
from support import FRAMEWORK, mapmill, output_text, total, words, write

from mapmill import Job, JobError, Mapper, OutputError, Reducer, Sum, UsageError


def failure(job, lines=("1", "2", "x", "4"), **options):
    with pytest.raises(JobError) as caught:
        job.collect({"data.txt": lines}, **options)
    return str(caught.value)


def parse(offset, line):
    yield "lines", 1
    yield "total", int(line)


@pytest.mark.parametrize("options", [{}, {"workers": 2, "split_size": 2}])
def test_an_exception_shows_the_record_and_only_the_users_frames(options):
    message = failure(Job(mapper=parse), **options)
    assert message.startswith("the mapper parse failed at data.txt:3\n  record: 'x'\nTraceback")
    assert 'yield "total", int(line)' in message
    assert message.count("File ") == 1
    assert message.endswith("ValueError: invalid literal for int() with base 10: 'x'")


def test_the_line_number_is_right_deep_in_a_large_file(tmp_path):
    source = write(tmp_path / "big.txt", "12345\r\n" * 400_000 + "oops\n" + "1\n" * 1000)
    with pytest.raises(JobError, match=r"big.txt:400001\n  record: 'oops'"):
        Job(mapper=parse, reducer=Sum).run(source, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["big.txt"]


@pytest.mark.parametrize("role", ["combiner", "reducer"])
def test_a_reducers_exception_names_the_key(role):
    def divide(key, values):
        yield key, 1 / int(key)

    assert failure(Job(mapper=words, **{role: divide}), ["1 0 2"]).startswith(
        f"the {role} divide failed at the key '0'"
    )


def test_a_batch_steps_exception_is_traced_to_its_record_or_key():
    class Parse(Mapper):
        def map_batch(self, keys, values):
            yield values, list(map(int, values))

    class Invert(Reducer):
        def reduce_batch(self, keys, groups):
            yield keys, [1 / int(key) for key in keys]

    assert "failed at data.txt:3\n  record: 'x'" in failure(Job(mapper=Parse))
    assert "failed at the key '0'" in failure(Job(mapper=words, reducer=Invert), ["-1 0 1 2"])


def test_a_stray_stopiteration_or_exit_fails_the_job():
    assert "StopIteration" in failure(Job(mapper=lambda *_: next(iter(()))))
    assert "SystemExit" in failure(Job(mapper=lambda *_: __import__("sys").exit(0)))


@pytest.mark.parametrize(
    ("mapper", "message"),
    [
        (lambda _, line: (line, 1), "write `yield key, value`, not `return key, value`"),
        (lambda _, line: {line: 1}, "return its .items()"),
        (lambda _, line: 5, "not a series of pairs"),
        (lambda _, line: ["ab"], "it yielded 'ab', which is not a pair"),
        (lambda _, line: [("a", "b"), "ab"], "it yielded 'ab', which is not a pair"),
        (lambda _, line: [("a", 1), {"b", 1}], "which is not a pair"),
        (lambda _, line: [(1, 2, 3)], "it yielded (1, 2, 3), which is not a pair"),
        (lambda _, line: [([1], 2)], "a list cannot be a key"),
        (lambda _, line: [((1, {}), 2)], "a dict cannot be a key"),
        (lambda _, line: [(1, threading.Lock())], "cannot be pickled"),
    ],
)
def test_a_wrong_pair_is_told_in_its_own_terms(mapper, message):
    text = failure(Job(mapper=mapper))
    assert message in text
    assert "data.txt:1" in text
    assert "Traceback" not in text


def test_other_mistakes_name_their_key(tmp_path):
    lines = Job(mapper=lambda _, line: [(line, line)], reducer=Sum)
    assert "at the key '1': cannot add up '1'" in failure(lines)
    assert "at the key 'k': a dict cannot be sorted" in failure(
        Job(mapper=lambda *_: [("k", {})], sort_values=True)
    )
    assert "it returned 2, not a number from 0 to 1" in failure(
        Job(mapper=words, reducers=2, partitioner=lambda *_: 2)
    )
    with pytest.raises(JobError, match="the key 'k' holds a line end"):
        Job(mapper=lambda *_: [("j", "a"), ("k", "a\nb")]).run(write(tmp_path / "in", "x"), tmp_path / "out")


def test_code_that_cannot_be_shipped_is_refused_at_any_size():
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be copied to a worker"):
        Job(mapper=lambda _, line: [(line, lock.locked())]).collect(["a"])


class ParseBatch(Mapper):
    independent_records = True

    def map_batch(self, keys, values):
        self.context.count("batch", "records", len(values))
        yield ["lines"] * len(values), [1] * len(values)
        yield ["total"] * len(values), list(map(int, values))


@pytest.mark.parametrize("mapper", [parse, ParseBatch])
@pytest.mark.parametrize("options", [{}, {"workers": 2, "split_size": 100}])
def test_bad_records_are_skipped_whole_and_saved(tmp_path, mapper, options):
    lines = ["bad é" if n % 100 == 7 else "1" for n in range(300)]
    source, job = write(tmp_path / "in.txt", "\n".join(lines)), Job(mapper=mapper, reducer=total)
    result = job.run(source, tmp_path / "out", max_bad_records=3, **options)
    assert output_text(result.path) == "lines\t297\ntotal\t297\n"
    assert result.counters[FRAMEWORK]["Map skipped records"] == 3
    assert result.counters["batch"]["records"] == (297 if mapper is ParseBatch else 0)
    saved = [json.loads(line) for line in (result.path / "_rejected/records.jsonl").read_bytes().splitlines()]
    assert [entry["place"] for entry in saved] == [f"{source}:{n}" for n in (8, 108, 208)]
    assert saved[0]["record"] == "bad é"
    assert saved[0]["error"].startswith("ValueError")
    with pytest.raises(JobError, match="more than 2 records failed"):
        job.run(source, tmp_path / "out", max_bad_records=2, overwrite=True, **options)


def test_a_skipped_record_takes_back_many_pairs_and_its_side_output(tmp_path):
    class Flood(Mapper):
        def map(self, offset, line):
            self.context.write("seen", line, None)
            yield from ((line, 1) for _ in range(100_000))
            int(line)

    result = Job(mapper=Flood, reducer=Sum).run(
        write(tmp_path / "in", "1\nx\n2\n"), tmp_path / "out", max_bad_records=1
    )
    assert output_text(result.path) == "1\t100000\n2\t100000\n"
    assert (result.path / "seen-m-00000").read_text() == "1\n2\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("wordcount missing.txt out", 1, "input not found: missing.txt"),
        ("wordcount in.txt taken", 1, "output taken already exists"),
        ("wordcount in.txt in.txt --overwrite", 1, "it is a file"),
        ("wordcount in.txt", 2, "give at least one INPUT and then OUTPUT"),
        ("wordcount in.txt out --reducer 2", 2, "--reducers"),
        ("wordcount in.txt out --memory 10M", 2, "too little"),
        ("wordcount in.txt out --split-size big", 2, "must be a size"),
        ("wordcount in.txt out -D x", 2, "-D takes KEY=VALUE"),
        ("count in.txt out", 2, "No such command"),
    ],
)
def test_a_wrong_command_gets_one_line_and_changes_nothing(tmp_path, arguments, code, message):
    write(tmp_path / "in.txt", "a")
    (tmp_path / "taken").mkdir()
    done = mapmill(*arguments.split(), expect=code, cwd=tmp_path)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in.txt", "taken"]


def test_collect_refuses_a_side_output_rather_than_drop_it():
    class Aside(Mapper):
        def map(self, offset, line):
            self.context.write("seen", line, 1)
            yield line, 1

    with pytest.raises(OutputError, match=r'no place for the side output seen.*pairs\("seen"\)'):
        Job(Aside).collect(["a"])


@pytest.mark.parametrize("count", [3, 9000])
def test_a_reducer_cannot_hide_that_a_value_failed_to_load(count):
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    def careless(key, values):
        try:
            yield key, len(list(values))
        except ValueError:
            yield key, 0

    job = Job(mapper=lambda _, line: [(line, 1)] * count + [(line, Unloadable())], reducer=careless)
    with pytest.raises((JobError, ValueError), match="not a number"):
        job.collect(["a"])
