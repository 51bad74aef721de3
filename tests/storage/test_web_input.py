"""Input from web servers that are busy, strict, old or clever."""

import gzip
import http.server
import re
import threading

import pytest

from mapmill import InputError, Job, Mapper

pytest.importorskip("aiohttp")
from mapmill.storage import web

TEXT = b"word\n" * 60_000
COUNTED = [("word", "60000")]


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def serve(self, body=TEXT, **headers):
        headers = {"ETag": '"1"', **headers}
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return self.answer(200, body, **headers)
        first, last = int(wanted[1]), min(int(wanted[2]), len(body) - 1)
        if first >= len(body):
            return self.answer(416)
        return self.answer(
            206, body[first : last + 1], Content_Range=f"bytes {first}-{last}/{len(body)}", **headers
        )

    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Range")))
        self.number = len(self.server.requests)
        self.server.respond(self)


class Count(Mapper):
    def map(self, offset, line):
        yield line, 1


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setattr(web, "_RETRY_PAUSES", (0, 0, 0))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.handle_error = [], lambda *_: None

        def count(respond, path="/a.txt"):
            server.respond = respond
            job = Job(Count, reducer=lambda line, ones: [(line, sum(ones))])
            url = f"http://127.0.0.1:{server.server_port}{path}"
            return list(job.run(url, tmp_path / "out", split_size=100_000, workers=1).pairs())

        server.count = count
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_file_is_read_in_ranges(server):
    assert server.count(Handler.serve) == COUNTED
    assert len(server.requests) > 3 and all(wanted for _, wanted in server.requests)


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again(server, status):
    assert (
        server.count(lambda get: get.answer(status, Retry_After="0") if get.number % 3 else get.serve())
        == COUNTED
    )


@pytest.mark.parametrize(("status", "requests"), [(401, 1), (403, 1), (503, 4)])
def test_a_refusal_is_named(server, status, requests):
    with pytest.raises(InputError, match=f"a.txt: the server answered {status}") as raised:
        server.count(lambda get: get.answer(status), "/a.txt?key=secret")
    assert not isinstance(raised.value, FileNotFoundError) and "secret" not in str(raised.value)
    assert len(server.requests) == requests


def test_a_signature_that_expires_fails_the_job_at_once(server):
    with pytest.raises(InputError, match="403 Forbidden"):
        server.count(lambda get: get.serve() if get.number < 3 else get.answer(403))
    assert len(server.requests) == 3


def test_a_missing_file(server):
    with pytest.raises(FileNotFoundError, match=r"input not found: http://.*/a\.txt"):
        server.count(lambda get: get.answer(404))


def test_an_address_goes_out_as_written_and_so_does_a_redirect(server):
    first, second = "/a%2fb%7E?sig=a%2Fb%3ac%7E+::[1]*", "/b?sig=%2F%7e"
    assert (
        server.count(
            lambda get: get.answer(302, Location=second) if get.path == first else get.serve(), first
        )
        == COUNTED
    )
    assert {path for path, _ in server.requests} == {first, second}


def test_what_a_request_cannot_hold_is_escaped(server):
    assert server.count(Handler.serve, "/磨 50%.txt") == COUNTED
    assert server.requests[0][0] == "/%E7%A3%A8%2050%25.txt"


PACKED = gzip.compress(TEXT)
SERVERS = {
    "compresses if allowed": lambda get: (
        get.serve(PACKED, Content_Encoding="gzip")
        if "gzip" in get.headers["Accept-Encoding"]
        else get.serve()
    ),
    "always compresses": lambda get: get.serve(PACKED, Content_Encoding="gzip"),
    "has no ranges": lambda get: get.answer(200, TEXT, ETag='"1"'),
    "tells no size": lambda get: get.answer(200, TEXT, Content_Length=None),
    "tells no version": lambda get: get.serve(TEXT if get.number < 3 else TEXT.upper(), ETag=None),
    "drops an answer": lambda get: get.serve(Content_Length=10**6) if get.number == 3 else get.serve(),
}


@pytest.mark.parametrize("kind", SERVERS)
def test_a_server_that(kind, server):
    assert server.count(SERVERS[kind]) == COUNTED


def test_a_gz_file_that_is_labelled_as_compressed_in_transit(server):
    assert server.count(SERVERS["always compresses"], "/a.txt.gz") == COUNTED


def test_an_empty_file(server):
    assert server.count(lambda get: get.serve(b"")) == []


def test_a_download_that_is_cut_short(server):
    with pytest.raises(InputError, match=r"cannot read http://.*/a\.txt"):
        server.count(lambda get: get.answer(200, TEXT, Content_Length=10**6))


@pytest.mark.parametrize("mark", ["ETag", "Last_Modified"])
def test_a_file_that_changes_for_a_moment(server, mark):
    with pytest.raises(InputError, match=r"a\.txt changed while the job was reading it"):
        server.count(lambda get: get.serve(**{"ETag": None, mark: str(get.number == 4)}))
