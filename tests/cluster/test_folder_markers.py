"""S3 can hold both `logs` and `logs/a.txt`. SeaweedFS cannot, so s3fs talks to a small server here."""

import http.server
import threading
import urllib.parse

import fsspec
import pytest
import servers

from mapmill.storage.listing import list_inputs

SIZES = {"both": 4, "both/c.txt": 4, "logs": 0, "logs/a.txt": 4, "logs/empty": 0, "logs/old": 0}
SIZES |= {"logs/old/": 0, "logs/old/b.txt": 4}


class Bucket(http.server.BaseHTTPRequestHandler):
    """HeadObject and ListObjectsV2."""

    def log_message(self, *_):
        pass

    def answer(self, status, size):
        self.send_response(status)
        self.send_header("Content-Length", size)
        self.end_headers()

    def do_HEAD(self):
        key = self.path.removeprefix("/data").removeprefix("/")
        self.answer(200 if key in SIZES or not key else 404, SIZES.get(key, 0))

    def do_GET(self):
        query = dict(urllib.parse.parse_qsl(self.path.partition("?")[2]))
        prefix, entries = query.get("prefix", ""), {}
        for key in (key for key in SIZES if key.startswith(prefix)):
            if "delimiter" in query and (end := key.find("/", len(prefix)) + 1):
                entries[key[:end]] = f"<CommonPrefixes><Prefix>{key[:end]}</Prefix></CommonPrefixes>"
            else:
                entries[key] = f"<Contents><Key>{key}</Key><Size>{SIZES[key]}</Size></Contents>"
        body = f"<ListBucketResult>{''.join(entries.values())}</ListBucketResult>".encode()
        self.answer(200, len(body))
        self.wfile.write(body)


@pytest.fixture(scope="module")
def bucket(s3_port):
    pytest.importorskip("s3fs")
    with (
        http.server.ThreadingHTTPServer((servers.LOOPBACK, 0), Bucket) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setitem(
            fsspec.config.conf, "s3", {"endpoint_url": f"http://{servers.LOOPBACK}:{server.server_port}"}
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield "s3://data"
        server.shutdown()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("logs", ["a.txt", "empty", "old/b.txt"]),
        ("logs/", ["a.txt", "empty", "old/b.txt"]),
        ("logs/*", ["a.txt", "empty", "old/b.txt"]),
        ("logs/**", ["a.txt", "empty", "old/b.txt"]),
        ("logs/*.txt", ["a.txt"]),
        ("logs/*/*.txt", ["old/b.txt"]),
        ("logs/o*", ["old/b.txt"]),
        ("l*", ["logs/a.txt", "logs/empty", "logs/old/b.txt"]),
        ("logs/empty", ["empty"]),
        ("both", ["both"]),
        ("both/", ["c.txt"]),
        ("b*", ["both", "both/c.txt"]),
        ("**/*.txt", ["both/c.txt", "logs/a.txt", "logs/old/b.txt"]),
    ],
)
def test_an_object_does_not_hide_the_folder_of_its_name(bucket, given, expected):
    assert [file.name for file in list_inputs([f"{bucket}/{given}"], str)] == expected
