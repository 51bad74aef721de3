"""Jobs on a real Dask scheduler with worker processes give what they give locally."""

import gzip
import os
import random
import shutil
import sys
import time
from pathlib import Path

import pytest
import servers
from stores import contents, litter, on, put
from support import FRAMEWORK, ROOT, mapmill, output_text, python, total, words, write

from mapmill import Job, JobError, Mapper, Sum, UsageError
from mapmill.jobs.wordcount import wordcount
from mapmill.runtime.planning import memory

#: The counters that do not depend on how work was cut into tasks.
STEADY = "Map input records", "Map output records", "Reduce input groups", "Reduce output records"
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.5s"}


def prose(seed, lines):
    rng = random.Random(seed)
    return "".join(f"hot w{rng.randrange(400)} w{rng.randrange(40)}\n" for _ in range(lines))


def steady(result):
    return [result.counters[FRAMEWORK][name] for name in STEADY], result.counters["test"]


@on("disk", "s3", "hdfs")
@pytest.mark.parametrize("command", ["wordcount", "index", "friends"])
def test_a_built_in_job_needs_one_more_flag(dask, place, tmp_path, command):
    for n in range(3):
        content = f"u{n}:a,b,c{n}\nv{n}:a,u{n}\n" if command == "friends" else prose(n, 50)
        put(f"{place}/in/{n}.txt", content), write(tmp_path / f"in/{n}.txt", content)
    mapmill(command, tmp_path / "in", tmp_path / "out", "--reducers=2")
    mapmill(command, f"{place}/in", f"{place}/out", "--reducers=2", "--cluster", dask.address)
    expected, written = contents(tmp_path / "out"), contents(f"{place}/out")
    assert list(written) == list(expected)
    # The index's own side file names the inputs where they are.
    assert all(written[name] == data for name, data in expected.items() if name.startswith("part-"))
    assert not litter(place)


@on("disk", "s3", "hdfs")
def test_an_archive_with_guessed_encodings_and_positions(dask, place, tmp_path):
    text = "我们一起去图书馆看书，学习计算机科学。 Cafés running\n" * 3
    for name, content in (
        ("a", text.encode("gbk")),
        ("b", text.encode("utf-16")),
        ("c.log", "x"),
        ("d.zip", "x"),
    ):
        write(tmp_path / "in" / name, content)
    put(f"{place}/in.zip", Path(shutil.make_archive(tmp_path / "in", "zip", tmp_path / "in")).read_bytes())
    flags = "index", "--encoding=auto", "--exclude=*.log", "--positions", "--stem=english", "--fold-accents"
    mapmill(*flags, tmp_path / "in", tmp_path / "out")
    mapmill(*flags, f"{place}/in.zip", f"{place}/out", "--cluster", dask.address)
    expected, written = contents(tmp_path / "out"), contents(f"{place}/out")
    assert b"Cafe\ta-3 b-3\n" in written["part-r-00000"]
    for name in "part-r-00000", "_mapmill-positions-00000", "_rejected/files.jsonl":
        assert written[name] == expected[name]
    write(tmp_path / "in/a", "changed")
    mapmill("index", "--update", tmp_path / "out", "--cluster", dask.address)
    assert mapmill("search", tmp_path / "out", "change").stdout.split()[0] == "a"


@on("s3", "hdfs")
def test_partitioned_output_replaces_an_earlier_one(dask, place, tmp_path):
    def rows(offset, line):
        yield None, {"odd": offset % 2, "where": ["a/b %", None][offset % 4 // 2], "line": line}

    source, out = put(f"{place}/in/a.txt", prose(1, 30)), f"{place}/out"
    Job(mapper=rows, output_format="csv:partition_by=where").run(source, out)
    job = Job(mapper=rows, reducers=0, output_format="parquet:partition_by=odd,where")
    local = job.run(source, tmp_path / "out", split_size=200)
    result = job.run(source, out, split_size=200, cluster=dask.address, overwrite=True)
    assert contents(out) == contents(local.path)
    assert "odd=1/where=a%2Fb%20%25/part-m-00000.parquet" in contents(out)
    assert list(result.pairs()) == list(local.pairs())
    assert not litter(place)


def test_a_profile_a_limit_and_a_cause_come_from_the_workers(dask, tmp_path, capsys):
    class OddError(Exception):
        pass

    def slow(offset, line):
        time.sleep(0.1)
        if line == "odd":
            raise OddError(offset)
        yield line, 1

    source, job = write(tmp_path / "in.txt", "a\nb\nodd\n"), Job(mapper=slow)
    result = job.run(source, tmp_path / "out", cluster=dask.address, limit=2, profile=True)
    assert output_text(result.path) == "a\t1\nb\t1\n"
    assert "time.sleep(0.1)" in capsys.readouterr().err
    with pytest.raises(JobError) as caught:
        job.run(source, tmp_path / "all", cluster=dask.address)
    assert (type(caught.value.__cause__), caught.value.__cause__.args) == (OddError, (4,))


def test_a_combiner_gets_the_same_lots_of_a_compressed_file(dask, tmp_path):
    def sizes(offset, line):
        yield "lot", len(line) + 1

    rng = random.Random(1)
    text = "".join(f"{rng.randbytes(500).hex()}\n" for _ in range(6500))
    source, job = (
        write(tmp_path / "in.gz", gzip.compress(text.encode(), 1)),
        Job(mapper=sizes, combiner=total),
    )
    lots = list(job.run(source, tmp_path / "local", workers=1).pairs())
    assert len(lots) > 1
    assert sum(int(size) for _, size in lots) == len(text)
    assert list(job.run(source, tmp_path / "out", cluster=dask.address).pairs()) == lots


class Noting(Mapper):
    def map(self, offset, line):
        self.context.count("test", "lines")
        self.context.write("seen", offset, line)
        if line.endswith("w7"):
            raise ValueError("a bad record")
        for word in line.split():
            yield word, offset


def swapped(word, count):
    yield count, word


def word_as_column(offset, line):
    if offset > 3000:
        yield None, {f"c{offset // 3000}": line, "n": offset / 2 if offset > 6000 else offset}


JOBS = {
    "values in order": (Job(mapper=Noting, reducers=3), {"max_bad_records": 99}),
    "many reducers": (Job(mapper=words, combiner=total, reducer=total, reducers=20), {"compress": "gz"}),
    "total order": (Job(mapper=words, reducer=Sum, reducers=3, total_order=True, descending=True), {}),
    "map only": (Job(mapper=words, reducers=0), {"output_format": "parquet"}),
    "one schema": (
        Job(mapper=word_as_column, reducers=0, output_format="parquet").then(Job(reducers=3)),
        {"output_format": "parquet"},
    ),
    "formulas": (Job(mapper=lambda _, line: [(f"={line[:1]}", 1)], reducers=20), {"output_format": "csv"}),
    "chain": (Job(mapper=words, reducer=Sum).then(Job(mapper=swapped, reducers=2, sort_values=True)), {}),
}


@pytest.fixture
def paged(tiny_limits, monkeypatch):
    """As for terabytes: indexes go to scratch in pages, and runs are merged by range in several passes."""
    monkeypatch.setattr(memory, "_INDEX_ENTRIES", 1)
    monkeypatch.setattr(memory, "_WIDER_FAN_IN", 2)


@pytest.mark.parametrize(
    ("name", "place"),
    [*((name, "disk") for name in JOBS), ("chain", "s3"), ("chain", "hdfs")],
    indirect=["place"],
)
def test_every_shape_of_job_gives_the_local_bytes(dask, place, tmp_path, paged, name):
    (job, options), events = JOBS[name], []
    options = options | {"split_size": 1500, "vectorize": False}
    source = write(tmp_path / "in.txt", prose(1, 400))
    put(f"{place}/in/in.txt", source.read_bytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        local = job.run("in.txt", "out", keep_steps="steps", workers=1, **options)
    result = job.run(
        f"{place}/in",
        f"{place}/out",
        keep_steps=f"{place}/steps",
        cluster=dask.client,
        listeners=[events.append],
        **options,
    )
    written = {
        name: data.replace(f"{place}/in/".encode(), b"") for name, data in contents(result.path).items()
    }
    assert written == contents(local.path)
    assert contents(f"{place}/steps") == contents(tmp_path / "steps")
    assert steady(result) == steady(local)
    finished = [event for event in events if type(event).__name__ == "TaskFinished"]
    phases = {event.phase for event in finished}
    assert "merge" in phases or name in ("map only", "one schema")
    assert "write" in phases or name == "total order"  # Its reduce tasks write all of its parts.
    assert not any(f":{os.getpid()}:" in event.worker for event in finished)
    assert not litter(place)


def test_no_record_passes_through_the_driver(dask, tmp_path, monkeypatch):
    from mapmill import storage

    source, open_file = write(tmp_path / "in.txt", prose(2, 100)), storage.open_file
    opened = []
    monkeypatch.setattr(storage, "read_range", lambda *_: pytest.fail("the driver read scratch"))
    monkeypatch.setattr(storage, "open_file", lambda path, mode: opened.append(path) or open_file(path, mode))
    result = wordcount().run(source, tmp_path / "out", cluster=dask.client)
    assert "hot\t100\n" in output_text(result.path)
    assert {os.path.basename(path).partition("-")[0] for path in opened} == {"partial", "job", "_SUCCESS"}


SCRIPT = """
import sys
from mapmill import Job, Mapper

class Words(Mapper):
    def setup(self):
        self.stop = (self.context.file("lists") / "stop.txt").read_text().split()

    def map(self, offset, line):
        from tools.marks import MARK
        print("a debugging line")
        yield from ((word + MARK, 1) for word in line.split() if word not in self.stop)

print(Job(mapper=Words, files=["lists"]).collect(["to be"], cluster=sys.argv[1], scratch="scratch"))
"""


def test_modules_and_side_files_reach_the_workers_and_do_not_linger(dask, tmp_path):
    write(tmp_path / "lists/stop.txt", "to")
    write(tmp_path / "tools/__init__.py", "")
    for mark in "!", "??":
        write(tmp_path / "tools/marks.py", "from late import MARK")
        write(tmp_path / "late.py", f"MARK = {mark!r}")
        done = python(write(tmp_path / "job.py", SCRIPT), dask.address, cwd=tmp_path)
        assert done.stdout == f"[('be{mark}', 1)]\n"
    assert "a debugging line" in "".join(log.read_text() for log in dask.folder.glob("worker*.log"))
    servers.wait_for(lambda: not list(dask.folder.rglob("stop.txt")), "the workers to clean up", 20)


@on("s3")
def test_a_streaming_job(dask, place, tmp_path):
    source = put(f"{place}/in/a.txt", "b a\nb\n")
    write(tmp_path / "mapper.py", "import sys\nfor word in sys.stdin.read().split(): print(word + '\\t1')")
    mapper = f'"{sys.executable}" mapper.py'
    flags = ["-files", "mapper.py", "-mapper", mapper, "-reducer", "uniq -c", "--cluster", dask.address]
    mapmill("stream", "-input", source, "-output", f"{place}/out", *flags, cwd=tmp_path)
    assert contents(f"{place}/out")["part-00000"].split() == b"1 a 1 2 b 1".split()


MRJOB = """
from mrjob.job import MRJob
from helper import clean

class Count(MRJob):
    FILES = ["stop.txt"]

    def mapper_init(self):
        self.stop = open("stop.txt").read().split()

    def mapper(self, _, line):
        yield from ((clean(word), 1) for word in line.split() if word not in self.stop)

    def reducer(self, word, counts):
        yield word, sum(counts)

if __name__ == "__main__":
    Count.run()
"""


@on("s3")
def test_an_mrjob_job(dask, place, tmp_path):
    for name, text in {
        "job.py": MRJOB,
        "helper.py": "def clean(w): return w.lower()",
        "stop.txt": "a",
    }.items():
        write(tmp_path / name, text)
    mapmill(
        "run",
        "job.py",
        put(f"{place}/in/a", "B a b"),
        f"{place}/out",
        "--cluster",
        dask.address,
        cwd=tmp_path,
    )
    assert b"".join(contents(f"{place}/out").values()) == b'"b"\t2\n'


def test_an_error_names_its_line_and_leaves_nothing(dask, tmp_path):
    source = write(tmp_path / "in/a.txt", "1\nx\n")
    with pytest.raises(JobError, match=r"(?s)a\.txt:2.*int\(line\).*ValueError"):
        Job(mapper=lambda _, line: [(int(line), 1)]).run(source, tmp_path / "out", cluster=dask.client)
    assert os.listdir(tmp_path) == ["in"]


@pytest.mark.parametrize("unseen", ["input", "output", "scratch folder"])
def test_a_path_that_the_workers_cannot_see_is_reported_before_any_work(dask, tmp_path, unseen):
    """memory:// is a store that each process has to itself."""
    paths = {"input": write(tmp_path / "in.txt", "a"), "output": tmp_path / "out", "scratch folder": tmp_path}
    paths[unseen] = put("memory://own/in.txt", "a") if unseen == "input" else "memory://own/folder"
    source, out, scratch, events = *paths.values(), []
    with pytest.raises(JobError, match=f"the worker tcp://.* cannot reach the {unseen} memory://own/"):
        wordcount().run(source, out, scratch=scratch, cluster=dask.client, listeners=[events.append])
    assert [type(event).__name__ for event in events] == ["JobFailed"]


def test_other_versions_on_the_workers_are_refused(dask, monkeypatch):
    from mapmill.runtime.backends.dask import worker

    monkeypatch.setattr(worker, "VERSIONS", "mapmill 9 on Python 4.0")
    with pytest.raises(JobError, match=r"has mapmill .* but this job comes from mapmill 9"):
        wordcount().collect(["a"], cluster=dask.client)


def test_a_cluster_that_is_not_there():
    source, address = ROOT / "examples/data/words.txt", f"tcp://127.0.0.1:{servers.free_ports(1)[0]}"
    script = "import sys; sys.modules['distributed'] = None; from mapmill.cli import main; main()"
    done = python("-c", script, "wordcount", source, "-", "--cluster", address, expect=2)
    assert 'pip install ".[cluster]"' in done.stderr
    pytest.importorskip("distributed")
    errors = mapmill("wordcount", source, "-", "--cluster", address, env=IMPATIENT, expect=1).stderr
    assert errors.startswith(f"mapmill: cannot connect to the cluster at {address}")
    assert errors.count("\n") == 1
    with pytest.raises(UsageError, match="cluster must be an address"):
        wordcount().collect(["a"], cluster=8786)


def test_tls_by_the_settings_of_dask(tmp_path):
    pytest.importorskip("cryptography")
    security = pytest.importorskip("distributed").Security.temporary()
    certificate = str(write(tmp_path / "cert.pem", security.tls_ca_file))
    key = str(write(tmp_path / "key.pem", security.tls_client_key))
    settings = {"REQUIRE_ENCRYPTION": "True", "TLS__CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__CERT": certificate, f"TLS__{role}__KEY": key}
    env = {f"DASK_DISTRIBUTED__COMM__{name}": value for name, value in settings.items()}
    with servers.Dask(tmp_path, scheme="tls", env=env) as cluster:
        cluster.add_worker()
        command = "wordcount", write(tmp_path / "in.txt", "a a"), "-", "--cluster", cluster.address
        assert mapmill(*command, env=env).stdout == "a\t2\n"
        assert "cannot connect" in mapmill(*command, env=IMPATIENT, expect=1).stderr


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compress": "gz"},
        {"output_format": "jsonl"},
        {"output_format": "sequencefile", "compress": "zst"},
    ],
)
def test_reduce_tasks_write_their_own_parts(dask, tmp_path, options):
    source, events = write(tmp_path / "in.txt", prose(3, 300)), []
    job = Job(input_format="keyvalue", reducers=4)
    result = job.run(source, tmp_path / "out", cluster=dask.client, listeners=[events.append], **options)
    assert contents(result.path) == contents(job.run(source, tmp_path / "local", **options).path)
    assert {event.phase for event in events if type(event).__name__ == "PhaseStarted"} == {"map", "reduce"}


def test_a_reduce_task_that_fails_while_writing_leaves_nothing(dask, tmp_path, tiny_limits):
    source = write(tmp_path / "in/a.txt", "".join(f"{n}\n" for n in range(300)))
    job = Job(lambda _, line: [(int(line), "two\nlines" if line == "290" else line)], reducers=4)
    with pytest.raises(JobError, match="the key 290 holds a line end"):
        job.run(source, tmp_path / "out", cluster=dask.client)
    assert os.listdir(tmp_path) == ["in"]


def test_the_driver_does_not_read_a_csv_file_to_cut_it(dask, tmp_path, monkeypatch):
    from mapmill.formats.csv import input as csv_input

    source = write(tmp_path / "in.csv", "n,note\n" + "".join(f'{n},"a\n{n},""b""\n"\n' for n in range(300)))
    job = Job(input_format="csv", output_format="jsonl", reducers=0)
    local = job.run(source, tmp_path / "local", split_size=700)
    monkeypatch.setattr(csv_input, "_SCAN_BYTES", 1400)
    monkeypatch.setattr(csv_input.CsvInput, "_layout", lambda *_: pytest.fail("the driver read the input"))
    result = job.run(source, tmp_path / "out", split_size=700, cluster=dask.client)
    assert contents(result.path) == contents(local.path)
    assert len(contents(result.path)) > 5
