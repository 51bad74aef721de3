"""What is particular to object stores: pending uploads, copies that take time, and busy servers."""

import http.client
import http.server
import os
import random
import threading

import fsspec
import pytest
import servers
from fsspec.implementations.memory import MemoryFileSystem
from stores import contents, on, pending_uploads, put
from support import python, write

from mapmill import Job, JobError, OutputError, storage
from mapmill.jobs.wordcount import wordcount
from mapmill.runtime.output.upload_commit import UploadedFolder
from mapmill.storage import remote_calls, s3

COUNTED = {"out/_SUCCESS": b"", "out/part-r-00000": b"a\t1\n"}


class Relay(http.server.BaseHTTPRequestHandler):
    """Passes requests on to the S3 server, except where `server.fault` answers "busy" or "lost"."""

    protocol_version = "HTTP/1.1"  # botocore waits for "100 Continue".

    def log_message(self, *_):
        pass

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers.get("x-amz-copy-source")))
        fault = self.server.fault(self.command, self.path)
        status, headers, content = 503, [("Content-Length", "0")], b""
        if fault != "busy":
            store = http.client.HTTPConnection(servers.LOOPBACK, self.server.store_port)
            store.request(self.command, self.path, body, dict(self.headers))
            answer = store.getresponse()
            status, headers, content = answer.status, answer.getheaders(), answer.read()
            store.close()
        self.close_connection = True
        if fault != "lost":
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


@pytest.fixture
def proxy(s3_server, s3_port, monkeypatch):
    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

    monkeypatch.setattr(remote_calls, "_RETRY_PAUSES", (0,) * 7)
    monkeypatch.setattr(remote_calls, "_no_retries_until", 0)
    with Server((servers.LOOPBACK, 0), Relay) as server:
        server.store_port, server.requests, server.fault = s3_port, [], lambda *_: None
        settings = {"endpoint_url": f"http://{servers.LOOPBACK}:{server.server_port}"}
        monkeypatch.setitem(fsspec.config.conf, "s3", settings)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@on("s3")
@pytest.mark.parametrize("on_cluster", [False, True])
def test_parts_are_uploaded_to_their_final_keys_and_never_copied(place, proxy, request, on_cluster):
    options = {"cluster": request.getfixturevalue("dask").address} if on_cluster else {}
    wordcount().run(put(f"{place}/in", "a"), f"{place}/out", reducers=2, **options)
    assert proxy.requests and [path for _, path, source in proxy.requests if source] == []
    assert sorted(contents(f"{place}/out").values()) == [b"", b"", b"a\t1\n"]
    assert list(contents(place)) == ["in", "out/_SUCCESS", "out/part-r-00000", "out/part-r-00001"]
    assert pending_uploads(place) == []


def staged(folder, content):
    return folder.staging.write("part-r-00000", lambda file: file.write(content))


@on("s3")
def test_only_the_winner_is_completed_and_another_runs_upload_is_left_alone(place):
    first, second = UploadedFolder(f"{place}/out", True), UploadedFolder(f"{place}/out", True)
    for folder in first, second:
        folder.check()
        folder.begin([], [])
    second.accept("part-r-00000", staged(second, b"the second run"))
    staged(first, b"an early loser")
    first.accept("part-r-00000", staged(first, b"the winner"))
    staged(first, b"a late loser")
    assert (contents(f"{place}/out"), len(pending_uploads(place))) == ({}, 4)
    for folder, content, pending in (first, b"the winner", 1), (second, b"the second run", 0):
        folder.commit()
        folder.abort()
        assert contents(f"{place}/out") == {"_SUCCESS": b"", "part-r-00000": content}
        assert len(pending_uploads(place)) == pending


@on("s3")
def test_a_failed_job_aborts_its_uploads(place):
    job = Job(lambda _, line: [(line, 1)], reducer=lambda key, _: [(key, 1 / (key != "a"))], reducers=3)
    with pytest.raises(JobError):
        job.run(put(f"{place}/in", "a\nb\nc"), f"{place}/out")
    assert (list(contents(place)), pending_uploads(place)) == (["in"], [])


KILLED_BEFORE_COMMIT = """
import os, sys, mapmill, mapmill.runtime.output.upload_commit as uploads
uploads.UploadedFolder.commit = lambda _: os._exit(9)
mapmill.Job(reducers=2).run(*sys.argv[1:])
"""


@on("s3")
def test_the_next_run_aborts_the_uploads_of_one_that_was_killed(place, tmp_path):
    source = write(tmp_path / "in.txt", "a")
    python("-c", KILLED_BEFORE_COMMIT, source, f"{place}/out", expect=9)
    assert pending_uploads(place) == ["out/part-r-00000", "out/part-r-00001"]
    wordcount().run(source, f"{place}/out")
    assert (contents(place), pending_uploads(place)) == (COUNTED, [])


@on("s3")
def test_an_upload_that_someone_aborted_costs_no_old_output(place, tmp_path):
    wordcount().run(write(tmp_path / "in.txt", "a"), f"{place}/out")
    folder = UploadedFolder(f"{place}/out", True)
    folder.begin([], [])
    folder.accept("part-r-00000", upload := staged(folder, b"b\t1\n"))
    s3.S3Store(place).abort(upload.url, upload.upload_id)
    with pytest.raises(OutputError, match="was aborted by someone else"):
        folder.commit()
    folder.abort()
    assert contents(place) == COUNTED


@on("s3")
def test_a_file_of_several_pieces_appears_whole_or_not_at_all(place, monkeypatch):
    monkeypatch.setattr(s3, "FIRST_PIECE_BYTES", 5 << 20)
    data = random.Random(1).randbytes(10 << 20)
    with storage.open_file(f"{place}/whole", "wb") as file:
        file.write(data[:7]), file.write(data[7:])
    with pytest.raises(ZeroDivisionError), storage.open_file(f"{place}/half", "wb") as file:
        file.write(data), 1 / 0
    assert (contents(place), pending_uploads(place)) == ({"whole": data}, [])


def test_ten_thousand_pieces_hold_five_terabytes():
    sizes = list(map(s3.piece_bytes, range(10_000)))
    assert sum(sizes) > 5 << 40 and min(sizes) >= 5 << 20 and max(sizes) <= 5 << 30


def test_an_old_part_of_a_terabyte_is_copied_aside_in_few_enough_pieces(s3_port, monkeypatch):
    s3fs, numbers = pytest.importorskip("s3fs"), []

    async def answer(_, operation, *settings, **arguments):
        if operation == "upload_part_copy":
            numbers.append(arguments["PartNumber"])
        return {"ContentLength": 10**12, "UploadId": "1", "CopyPartResult": {"ETag": "1"}}

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", answer)
    s3.S3Store("s3://data").copy("s3://data/a", "s3://data/b")
    assert max(numbers) == 10_000


@on("s3")
def test_every_request_of_a_job_outlasts_three_busy_answers(place, proxy, tmp_path):
    wordcount().run(put(f"{place}/in", "b"), f"{place}/out")
    put(f"{place}/in", "a")
    refusals = {}

    def fault(*request):
        refusals[request] = refusals.get(request, 0) + 1
        return "busy" if refusals[request] <= 3 else None

    proxy.fault = fault
    result = wordcount().run(f"{place}/in", f"{place}/out", overwrite=True)
    proxy.fault = lambda *_: None
    assert {method for method, _ in refusals} >= {"GET", "HEAD", "PUT", "POST"}
    assert result.counters["Job Counters"]["Retried tasks"] == 0
    assert (contents(place), pending_uploads(place)) == ({"in": b"a"} | COUNTED, [])


@on("s3")
def test_a_completion_whose_answer_is_lost_still_counts(place, proxy, tmp_path):
    faults = ["lost"]
    proxy.fault = lambda method, path: method == "POST" and "uploadId" in path and faults and faults.pop()
    wordcount().run(write(tmp_path / "in.txt", "a"), f"{place}/out")
    assert (faults, contents(place)) == ([], COUNTED)


@on("s3")
def test_a_store_that_stays_busy_fails_the_job(place, proxy, tmp_path):
    proxy.fault = lambda *_: "busy"
    with pytest.raises(OutputError, match=f"cannot write {place}/out"):
        wordcount().run(write(tmp_path / "in.txt", "a"), f"{place}/out")


class CopiesLater(MemoryFileSystem):
    """As in Azure, a copy is empty at first, and fails if its source is removed before it has finished."""

    protocol = "later"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("later://"))

    def cp_file(self, source, target):
        self.pipe_file(target, b"")
        self.copies[target] = [source, 2]

    def info(self, path, **options):
        if copy := self.copies.get(path):
            copy[1] -= 1
            if copy[1] < 0:
                super().cp_file(self.copies.pop(path)[0], path)
        return super().info(path, **options)


def test_a_copy_that_ends_later_is_waited_for(tmp_path, monkeypatch):
    fsspec.register_implementation("later", CopiesLater, clobber=True)
    monkeypatch.setattr(CopiesLater, "copies", {}, raising=False)
    folder = f"tests/{os.urandom(4).hex()}"
    wordcount().run(write(tmp_path / "in.txt", "a"), f"later://{folder}/out")
    assert contents(f"memory://{folder}") == COUNTED
