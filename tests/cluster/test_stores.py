"""Input, output and scratch at URLs, without a cluster."""

import functools
import gzip
import http.server
import io
import random
import sys
import threading
import zipfile
import zlib

import pytest
import servers
from stores import contents, litter, on, put
from support import mapmill, python, total, words, write

from mapmill import InputError, Job, JobError, Mapper, OutputError, storage
from mapmill.compat.streaming.paths import expand
from mapmill.jobs.wordcount import wordcount
from mapmill.model import events
from mapmill.runtime.output import copy_commit
from mapmill.storage.remote import RemoteStore
from mapmill.storage.s3 import S3Store

everywhere = on("s3", "hdfs", "memory")


def prose(seed, lines):
    rng = random.Random(seed)
    return "".join(
        f"w{rng.randrange(300)} 磨坊{rng.randrange(9)}" + rng.choice(["\n", "\r\n"]) for _ in range(lines)
    )


@everywhere
def test_a_job_on_a_store_equals_the_local_one(place, tmp_path, tiny_limits):
    files = {"a.txt": prose(1, 20), "sub/b #1 50%.txt": prose(2, 10), "empty": "", "_skipped": "no"}
    for name, content in (files | {"c.gz": gzip.compress(prose(3, 10).encode())}).items():
        put(f"{place}/in/{name}", content), write(tmp_path / "in" / name, content)
    job, options = Job(mapper=words, reducer=total, reducers=3), {"split_size": 150, "workers": 1}
    local = job.run(tmp_path / "in", tmp_path / "out", **options)
    result = job.run(f"{place}/in/", f"{place}/out/", scratch=f"{place}/scratch", **options)
    assert contents(f"{place}/out") == contents(local.path)
    assert (result.path, list(result.pairs())) == (f"{place}/out", list(local.pairs()))
    assert result.counters["Map-Reduce Framework"]["Spilled records"] > 0
    assert not litter(place)


@on("s3", "hdfs")
def test_files_of_many_blocks_and_upload_parts(place, tmp_path):
    content = prose(4, 5000).encode() * 280
    assert len(content) > 16 << 20
    source = put(f"{place}/in/big", content)
    Job(reducers=0).run(source, f"{place}/out", input_format="keyvalue", split_size="15M")
    written = contents(f"{place}/out")
    assert list(written) == ["_SUCCESS", "part-m-00000", "part-m-00001"]
    assert b"".join(written.values()) == content.replace(b"\r", b"").replace(b"\n", b"\t\n")


@everywhere
@pytest.mark.parametrize("output_format", ["parquet", "sequencefile", "csv", "jsonl"])
def test_each_format_is_written_and_read_back(place, tmp_path, output_format):
    source = write(tmp_path / "in.txt", prose(5, 50))
    local, result = (
        wordcount().run(source, out, output_format=output_format) for out in (tmp_path / "out", place)
    )
    assert contents(place) == contents(local.path)
    assert list(result.pairs()) == list(local.pairs())


class Names(Mapper):
    def map(self, offset, line):
        yield self.context.input_names[self.context.partition], self.context.input_file.name


@everywhere
@pytest.mark.parametrize(
    "pattern", ["*.txt", "?.txt", "[ab].*", "*", "**/*.txt", "s*", "_*", "[x]", "[x]/*.txt"]
)
def test_a_pattern_finds_what_it_finds_on_a_disk(place, tmp_path, pattern):
    for name in ("a.txt", "bb.txt", "b.log", "sub/c.txt", "sub/_d.txt", "_e.txt", "[x]/f.txt", "x/g.txt"):
        put(f"{place}/in/{name}", "line"), write(tmp_path / "in" / name, "line")

    job = Job(mapper=Names)
    expected = list(job.run(tmp_path / "in" / pattern, tmp_path / "out", workers=1).pairs())
    assert list(job.run(f"{place}/in/{pattern}", f"{place}/out", workers=1).pairs()) == expected


@everywhere
def test_what_is_missing_or_in_the_way_is_named(place, tmp_path):
    source = put(f"{place}/in/part-r-00000", "a")
    for missing in (f"{place}/none", f"{place}/in/*.csv", f"{place}/i"):
        with pytest.raises(FileNotFoundError, match=f"input not found: {place}"):
            wordcount().run(missing, tmp_path / "out")
    put(f"{place}/out/notes.txt", "precious")
    for output, overwrite, reason in [
        ("out", False, "already exists"),
        ("out", True, "notes.txt, which no job wrote"),
        ("in", True, "holds the input"),
        ("out/notes.txt", True, "it is a file"),
    ]:
        with pytest.raises(OutputError, match=reason):
            wordcount().run(source, f"{place}/{output}", overwrite=overwrite)
    assert contents(place) == {"in/part-r-00000": b"a", "out/notes.txt": b"precious"}


@everywhere
def test_overwrite_leaves_no_earlier_part_and_a_failure_leaves_them_all(place, tmp_path):
    source, out = write(tmp_path / "in.txt", "a b c"), f"{place}/out[1]"
    put(f"{place}/out1/part-r-00000", "a neighbour that the name would match as a pattern")
    wordcount().run(source, out, reducers=3)
    before = contents(place)
    with pytest.raises(JobError):
        Job(mapper=words, reducer=lambda key, _: [(key, 1 / (key != "a"))], reducers=3).run(
            source, out, overwrite=True
        )
    assert contents(place) == before
    wordcount().run(source, out, overwrite=True)
    assert contents(out) == {"_SUCCESS": b"", "part-r-00000": b"a\t1\nb\t1\nc\t1\n"}
    assert list(contents(place)) == ["out1/part-r-00000", "out[1]/_SUCCESS", "out[1]/part-r-00000"]


@everywhere
def test_overwrite_takes_side_outputs_but_not_a_file_that_is_named_like_one(place, tmp_path):
    class Aside(Mapper):
        def map(self, offset, line):
            self.context.write("aside", line, 1)

    source, out = write(tmp_path / "in.txt", "a"), f"{place}/out"
    for _ in range(2):
        Job(Aside).run(source, out, overwrite=True)
    put(f"{out}/sales-m-202401", "precious")
    with pytest.raises(OutputError, match="holds sales-m-202401, which no job wrote"):
        Job(Aside).run(source, out, overwrite=True)
    assert contents(out)["sales-m-202401"] == b"precious"


@on("hdfs")
def test_overwrite_keeps_the_permissions_of_a_folder_in_hdfs(place, tmp_path):
    from hdfs_native import AclEntry, Client

    source, out = write(tmp_path / "in.txt", "a"), "/" + f"{place}/out".split("/", 3)[3]
    client = Client(place.rpartition("/")[0])

    def permissions():
        status = client.get_acl_status(out)
        entries = [(entry.scope, entry.type, entry.name, entry.permissions) for entry in status.entries]
        return status.owner, status.group, client.get_file_info(out).permission, entries

    wordcount().run(source, f"{place}/out")
    client.set_owner(out, "ann", "analysts")
    client.set_permission(out, 0o710)
    client.modify_acl_entries(out, [AclEntry("user", "access", "rwx", "bo")])
    before = permissions()
    wordcount().run(source, f"{place}/out", overwrite=True)
    assert permissions() == before and before[:3] == ("ann", "analysts", 0o770)


@on("s3")
def test_a_reader_never_sees_success_over_an_incomplete_or_mixed_folder(place, tmp_path, monkeypatch):
    wordcount().run(write(tmp_path / "old", "a b c d"), f"{place}/out", reducers=4)
    views, lock = [contents(f"{place}/out")], threading.Lock()
    for change in (S3Store.copy, S3Store.complete, S3Store.remove_files):

        def looking(self, *arguments, change=change):
            with lock:
                change(self, *arguments)
                views.append(contents(f"{place}/out"))

        monkeypatch.setattr(S3Store, change.__name__, looking)
    wordcount().run(write(tmp_path / "new", "x y z"), f"{place}/out", reducers=3, overwrite=True)
    old, new = views[0], views[-1]
    assert {len(view) for view in views} == {5, 4, 0, 1, 2, 3}
    for view in views:
        assert (
            view in (old, new)
            if "_SUCCESS" in view
            else view.items() < old.items() or view.items() < new.items()
        )


DYING_SWAP = """
import os, sys, mapmill, mapmill.storage.s3 as s3
call = s3.S3Store.call
def dying(store, operation, url, **arguments):
    if url.endswith("/out/_SUCCESS"):
        {ending}
    return call(store, operation, url, **arguments)
s3.S3Store.call = dying
mapmill.Job(reducers=3).run(*sys.argv[1:], overwrite=True)
"""


@on("s3")
@pytest.mark.parametrize(("ending", "code"), [("os._exit(9)", 9), ("sys.exit(7)", 7)])
def test_an_overwrite_that_is_cut_short_is_undone(place, tmp_path, ending, code):
    source = write(tmp_path / "in.txt", "a b c")
    wordcount().run(source, f"{place}/out", reducers=2)
    before = contents(place)
    python("-c", DYING_SWAP.format(ending=ending), source, f"{place}/out", expect=code)
    with pytest.raises(FileExistsError):
        wordcount().run(source, f"{place}/out")
    assert contents(place) == before


@on("s3")
def test_of_two_runs_that_find_a_swap_cut_short_only_one_repairs_it(place, tmp_path, monkeypatch):
    source = write(tmp_path / "in.txt", "a b c")
    wordcount().run(source, f"{place}/out", reducers=2)
    before = contents(place)
    python("-c", DYING_SWAP.format(ending="os._exit(9)"), source, f"{place}/out", expect=9)
    remove, main, refused = storage.remove_files, threading.current_thread(), []

    def run():
        with pytest.raises(FileExistsError) as error:
            wordcount().run(source, f"{place}/out")
        refused.append(error)

    def slow_remove(folder, names):
        """Gives the other run time to put the old files back, under the names about to be removed."""
        if threading.current_thread() is main and other.ident is None:
            other.start()
            other.join(3)
        remove(folder, names)

    other = threading.Thread(target=run)
    monkeypatch.setattr(storage, "remove_files", slow_remove)
    run(), other.join()
    assert (len(refused), contents(place)) == (2, before)


@on("memory")
def test_a_lock_holds_on_a_store_that_ignores_conditions(place, tmp_path, monkeypatch):
    def lock_it(event):
        if isinstance(event, events.StepFinished):
            put(f"{place}/.out.{zlib.crc32(b'out'):08x}.lock", "a run on another machine")

    monkeypatch.setattr(storage, "write_once", put)
    monkeypatch.setattr(copy_commit, "_LOCK_PATIENCE_SECONDS", 0)
    with pytest.raises(OutputError, match="another run is publishing"):
        wordcount().run(write(tmp_path / "in.txt", "a"), f"{place}/out", listeners=[lock_it])
    assert contents(f"{place}/out") == {}


@on("s3")
def test_a_write_that_is_sent_twice_does_not_lock_its_own_run_out(place, tmp_path, monkeypatch):
    write_once = storage.write_once
    monkeypatch.setattr(storage, "write_once", lambda *what: (write_once(*what), write_once(*what)))
    wordcount().run(write(tmp_path / "in.txt", "a"), f"{place}/out")
    assert contents(place) == {"out/_SUCCESS": b"", "out/part-r-00000": b"a\t1\n"}


@on("s3")
@pytest.mark.parametrize("stays", ["_SUCCESS", "part-r-00001"])
def test_an_old_file_that_the_store_keeps_silently_costs_no_other(place, tmp_path, monkeypatch, stays):
    source, remove = write(tmp_path / "in.txt", "a b c"), storage.remove_files
    wordcount().run(source, f"{place}/out", reducers=2)
    before = contents(place)
    kept = f"{place}/out/{stays}"
    monkeypatch.setattr(
        storage, "remove_files", lambda at, names: remove(at, [n for n in names if f"{at}/{n}" != kept])
    )
    with pytest.raises(OutputError, match=f"did not remove the old {stays}"):
        wordcount().run(source, f"{place}/out", overwrite=True)
    assert contents(place) == before


@on("s3")
def test_after_an_outage_while_publishing_the_same_process_can_run_again(place, tmp_path, monkeypatch):
    def unreachable(*_):
        raise storage.StoreError(None, "connection reset")

    source = write(tmp_path / "in.txt", "a")
    with monkeypatch.context() as patch, pytest.raises(OutputError, match="connection reset"):
        patch.setattr(S3Store, "complete", unreachable)
        patch.setattr(RemoteStore, "remove_files", unreachable)
        wordcount().run(source, f"{place}/out")
    wordcount().run(source, f"{place}/out")
    assert list(contents(place)) == ["out/_SUCCESS", "out/part-r-00000"]


@on("s3")
def test_a_run_that_dies_while_publishing_is_cleared_by_the_next(place, tmp_path):
    source = write(tmp_path / "in.txt", "a b c")
    python("-c", DYING_SWAP.format(ending="os._exit(9)"), source, f"{place}/out", expect=9)
    assert list(contents(f"{place}/out")) == [f"part-r-0000{n}" for n in range(3)]
    wordcount().run(source, f"{place}/out")
    assert list(contents(place)) == ["out/_SUCCESS", "out/part-r-00000"]


@everywhere
def test_of_runs_that_publish_at_once_one_wins_whole(place, tmp_path):
    barrier, lost = threading.Barrier(3), []

    def run(number):
        def meet(event):
            if type(event).__name__ == "StepFinished":
                barrier.wait(60)

        try:
            source = write(tmp_path / f"{number}.txt", f"run{number}")
            wordcount().run(source, f"{place}/out", reducers=number, listeners=[meet])
        except FileExistsError:
            lost.append(number)

    threads = [threading.Thread(target=run, args=[number]) for number in (1, 2, 3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    [winner], written = {1, 2, 3} - set(lost), contents(f"{place}/out")
    assert (len(written), b"".join(written.values())) == (winner + 1, b"run%d\t1\n" % winner)
    assert not litter(place)


@everywhere
def test_only_the_first_to_write_a_lock_gets_it(place):
    storage.write_once(f"{place}/lock", b"first")
    with pytest.raises(FileExistsError):
        storage.write_once(f"{place}/lock", b"second")
    assert contents(place) == {"lock": b"first"}


@on("s3")
def test_a_store_that_fails_once_costs_only_a_retry(place, monkeypatch):
    reader, failures = S3Store._reader, [storage.StoreError(None, "connection reset")]

    def flaky(self, url):
        if failures:
            raise failures.pop()
        return reader(self, url)

    monkeypatch.setattr(S3Store, "_reader", flaky)
    result = wordcount().run(put(f"{place}/in/a", "a a"), f"{place}/out")
    assert result.counters["Job Counters"]["Retried tasks"] == 1
    assert list(result.pairs()) == [("a", "2")]


@on("s3")
def test_refusals_are_one_line_and_hold_no_secret(place, tmp_path):
    source, wrong = put(f"{place}/in/a", "a"), {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    [closed] = servers.free_ports(1)
    refused = [
        ((source, "-"), wrong, 1, f"cannot read {source}"),
        ((__file__, f"{place}/out"), wrong, 1, f"cannot write {place}/out"),
    ]
    for arguments, env, code, message in [
        *(refused if servers.WEED.exists() else ()),  # moto takes any key.
        (("s3a://key:12/wrong-secret@data/a", "-"), {}, 2, "has a password in it"),
        ((f"ftp://me:a/wrong-secret@127.0.0.1:{closed}/a", "-"), {}, 2, "has a password in it"),
        ((f"http://wrong-secret@127.0.0.1:{closed}/a", "-"), {}, 2, "has a password in it"),
        ((__file__, "s3://data"), {}, 2, "such as s3://data/out"),
        ((f"hdfs://127.0.0.1:{closed}/in", "-"), {}, 1, "cannot read hdfs://"),
        ((f"ftp://me:wrong-secret@127.0.0.1:{closed}/a", "-"), {}, 2, "FSSPEC_FTP_PASSWORD"),
        ((f"http://127.0.0.1:{closed}/a?signature=wrong-secret", "-"), {}, 1, f"127.0.0.1:{closed}/a"),
        ((__file__, f"http://127.0.0.1:{closed}/a?signature=wrong-secret"), {}, 2, "can only be an input"),
        (("nothing://a", "-"), {}, 2, "unknown kind of URL nothing://"),
    ]:
        errors = mapmill(
            "wordcount", *arguments, "--report", tmp_path / "r.html", env=env, expect=code
        ).stderr
        assert message in errors
        assert "Traceback" not in errors
        assert "wrong-secret" not in errors + "".join(page.read_text() for page in tmp_path.glob("*.html"))


@pytest.mark.parametrize(
    "url",
    [
        "s3://b/12:00/a@b",
        "hdfs://h:8020/a@b",
        "http://[::1]:80/a@b",
        "zip://a::/x/a@b.zip",
        "zip://a::C:/a@b",
    ],
)
def test_an_at_sign_in_a_path_is_no_password(url):
    assert storage.checked(url) == url


@pytest.mark.parametrize(
    ("module", "url", "extra"), [("s3fs", "s3://b/a", "s3"), ("hdfs_native", "hdfs:///a", "hdfs")]
)
def test_a_missing_extra_names_its_command(module, url, extra):
    script = f"import sys; sys.modules['{module}'] = None; from mapmill.cli import main; main()"
    assert f'pip install ".[{extra}]"' in python("-c", script, "wordcount", url, "-", expect=2).stderr


def test_a_file_url_is_a_local_path(tmp_path):
    kept = write(tmp_path / "out/part-r-00000", "precious")
    with pytest.raises(OutputError, match="holds the input"):
        wordcount().run(f"file://{kept}", f"file://{kept.parent}", overwrite=True)


RAW = """
from mrjob.job import MRJob

class Raw(MRJob):
    def mapper_raw(self, path, uri):
        yield path, uri
"""


def test_a_web_address_and_a_file_in_an_archive(tmp_path):
    pytest.importorskip("aiohttp")
    write(tmp_path / "site/a.txt", "to be"), write(tmp_path / "site/old/a.txt", "to be")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("notes/b.txt", "or not to")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer((servers.LOOPBACK, 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        inputs = [
            f"http://127.0.0.1:{server.server_port}/a.txt?token=hidden",
            f"zip://notes::{tmp_path}/a.zip",
        ]
        try:
            printed = mapmill("index", *inputs, "-").stdout
            shown = mapmill("index", inputs[0], inputs[0].replace("/a.txt", "/old/a.txt"), "-").stdout
            script = write(tmp_path / "m.py", "import os; input(); print(os.environ['map_input_file'])")
            mapper = f'"{sys.executable}" "{script}"'
            shown += mapmill("stream", "-input", inputs[0], "-output", "-", "-mapper", mapper).stdout
            shown += mapmill("run", write(tmp_path / "raw.py", RAW), inputs[0], "-").stdout
        finally:
            server.shutdown()
    assert shown.count("/a.txt") == 5
    assert "hidden" not in shown
    assert printed == "be\ta.txt-1\nnot\tb.txt-1\nor\tb.txt-1\nto\ta.txt-1 b.txt-1\n"


@pytest.mark.parametrize("seed", range(5))
def test_a_remote_file_reads_like_a_local_one(seed):
    rng = random.Random(seed)
    data = rng.randbytes(rng.choice([0, 10, 300_000]))
    with storage.open_file(put(f"memory://tests/file{seed}", data), "rb") as file:
        model = io.BytesIO(data)
        for _ in range(200):
            method, argument = rng.choice([("seek", rng.randint(0, len(data) + 9)), ("readline", -1)]
                + [("read", rng.choice([0, 1, 999, 70_000, -1]))] * 4)  # fmt: skip
            assert (getattr(file, method)(argument), file.tell()) == (
                getattr(model, method)(argument),
                model.tell(),
            )


@everywhere
@pytest.mark.parametrize("given", ["in/a", "in", "in/*"])
def test_a_file_that_is_replaced_by_one_of_its_size_fails_the_job(place, given, tmp_path):
    def replace(event):
        if type(event).__name__ == "TaskFinished" and (event.phase, event.task) == ("map", 0):
            storage.remove_files(f"{place}/in", ["a"])
            put(f"{place}/in/a", "new\n" * 100)

    put(f"{place}/in/a", "old\n" * 100)
    with pytest.raises(InputError, match="in/a changed while the job was reading it"):
        Job(Names).run(f"{place}/{given}", tmp_path / "out", split_size=100, workers=1, listeners=[replace])
    assert not (tmp_path / "out").exists()


@everywhere
def test_one_of_streamings_choices_is_enough_as_on_a_disk(place):
    put(f"{place}/a/x.txt", "line")
    assert expand(f"{place}/{{a,b}}/*.txt") == [f"{place}/a/*.txt"]
    assert expand(f"{place}/{{a,b}}") == [f"{place}/a"]
    assert expand(f"{place}/{{b,c}}") == [f"{place}/b", f"{place}/c"]
