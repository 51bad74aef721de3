"""A sort and a word count on a Dask cluster whose S3 store is 30 ms away, beside PySpark on the same store.

    python benchmarks/slow_store.py sort wordcount --engines mapmill pyspark

The store is SeaweedFS, behind a proxy that delays each request and counts requests and bytes. The cluster has
one worker for each core, and is started and warmed before the timing. Each time is that of a whole process.
"""

import argparse
import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from harness import CORES, DATA, HERE, MAPMILL, PEER_PYTHON, ROOT, unordered

sys.path.append(str(ROOT / "tests/cluster"))
import servers

DELAY_SECONDS = 0.03
REQUEST_LINE = re.compile(rb"(GET|PUT|HEAD|POST|DELETE) /\S* HTTP/1\.1\r\n")
JOBS = {
    "sort": ["run", HERE / "jobs/sort_lines.py"],
    "wordcount": ["run", ROOT / "examples/wordcount.py"],
}


class DelayingProxy:
    def __init__(self, store_port):
        self.requests, self.bytes = Counter(), 0
        self._store_port, self._lock = store_port, threading.Lock()
        self._listener = socket.create_server((servers.LOOPBACK, 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client = self._listener.accept()[0]
            store = socket.create_connection((servers.LOOPBACK, self._store_port))
            for source, target in (client, store), (store, client):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._relay, args=(source, target), daemon=True).start()

    def _relay(self, source, target):
        buffer = memoryview(bytearray(1 << 20))
        with contextlib.suppress(OSError):
            while size := source.recv_into(buffer):
                request = REQUEST_LINE.match(buffer[:size])
                with self._lock:
                    self.bytes += size
                    self.requests.update([request[1].decode()] if request else [])
                if request:
                    time.sleep(DELAY_SECONDS)
                target.sendall(buffer[:size])
            target.shutdown(socket.SHUT_WR)


def command(engine, job, source, out, cluster):
    if engine == "pyspark":
        return [PEER_PYTHON, HERE / "peers/spark_on_s3.py", job, f"s3a://{source}", f"s3a://{out}"]
    return [*MAPMILL, *JOBS[job], f"s3://{source}", f"s3://{out}", "--quiet", "--cluster", cluster.address]


def seconds_for(command, env):
    start = time.perf_counter()
    subprocess.run(command, env=env, check=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("--engines", nargs="+", choices=["mapmill", "pyspark"], default=["mapmill"])
    parser.add_argument("--input", type=Path, default=DATA / "code.txt")
    parser.add_argument("--runs", type=int, default=1)
    given = parser.parse_args()
    with contextlib.ExitStack() as stack:
        import s3fs

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        [port] = servers.free_ports(1)
        proxy = DelayingProxy(port)
        through_proxy = servers.s3_environment(servers.LOOPBACK, proxy.port)
        os.environ.update(servers.s3_environment(servers.LOOPBACK, port))
        cluster = stack.enter_context(servers.Dask(folder, env=through_proxy))
        for _ in range(CORES):
            cluster.add_worker("--nthreads=1", "--no-nanny", "--memory-limit=4GB")
        stack.enter_context(servers.s3(folder, servers.LOOPBACK, port))
        store = s3fs.S3FileSystem(use_listings_cache=False)
        with store.open("data/in.txt", "wb", block_size=16 << 20) as file:
            file.write(given.input.read_bytes())
        with given.input.open("rb") as file:
            store.pipe_file("data/warm.txt", b"".join(file.readlines(2 << 20)))
        cluster.connect().close()

        def run(engine, job, source):
            out = f"data/out-{os.urandom(4).hex()}"
            proxy.requests, proxy.bytes = Counter(), 0
            return out, seconds_for(command(engine, job, source, out, cluster), os.environ | through_proxy)

        for job in given.jobs:
            if "mapmill" in given.engines:
                run("mapmill", job, "data/warm.txt")
            for engine in given.engines * given.runs:
                out, seconds = run(engine, job, "data/in.txt")
                moved = f"{proxy.bytes / given.input.stat().st_size:.2f} times the input"
                requests = f"{proxy.requests.total()} requests {dict(proxy.requests)}"
                print(f"{job}, {engine}: {seconds:.1f} s, {moved}, {requests}", flush=True)
                store.get(f"{out}/part-*", f"{folder / out}/")
                print("  lines and checksum:", *unordered(folder / out), flush=True)


if __name__ == "__main__":
    main()
