"""A sort and a word count on a Dask cluster whose S3 store is 30 ms away, beside PySpark on the same store.

    python benchmarks/slow_store.py sort wordcount --engines mapmill pyspark

The store is SeaweedFS, behind a proxy that delays each request and counts requests and bytes. The cluster has
one worker for each core, and is started and warmed before the timing. Each time is that of a whole process.
The store shares the cores. It gzips text in chunks of 8 MiB, and unpacks a whole chunk for even a small read.
"""

import argparse
import contextlib
import os
import re
import signal
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil
from harness import CORES, DATA, HERE, MAPMILL, PEER_PYTHON, ROOT, unordered

sys.path.append(str(ROOT / "tests/cluster"))
import servers

DELAY_SECONDS = 0.03
REQUEST_LINE = re.compile(rb"(GET|PUT|HEAD|POST|DELETE) (/\S*) HTTP/1\.1\r\n")
JOBS = {
    "sort": ["run", HERE / "jobs/sort_lines.py"],
    "wordcount": ["run", ROOT / "examples/wordcount.py"],
}


@dataclass
class Request:
    method: str
    path: str
    start: float
    #: When its last byte passed, in either direction.
    end: float = 0
    bytes: int = 0


class DelayingProxy:
    def __init__(self, store_port):
        self.requests = []
        self._store_port = store_port
        self._listener = socket.create_server((servers.LOOPBACK, 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client, latest = self._listener.accept()[0], []
            store = socket.create_connection((servers.LOOPBACK, self._store_port))
            for source, target in (client, store), (store, client):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._relay, args=(source, target, latest), daemon=True).start()

    def _relay(self, source, target, latest):
        """`latest` holds the connection's last request, and is shared by the two directions."""
        buffer = memoryview(bytearray(1 << 20))
        with contextlib.suppress(OSError):
            while size := source.recv_into(buffer):
                if line := REQUEST_LINE.match(buffer[:size]):
                    latest[:] = [Request(line[1].decode(), line[2].decode(), time.perf_counter())]
                    self.requests.append(latest[0])
                    time.sleep(DELAY_SECONDS)
                latest[0].bytes += size
                target.sendall(buffer[:size])
                latest[0].end = time.perf_counter()
            target.shutdown(socket.SHUT_WR)


def processor_seconds(*processes):
    """What the processes and their children have used, whether those are still running or not."""
    family = [member for process in processes for member in (process, *process.children(recursive=True))]
    return sum(sum(member.cpu_times()[:4]) for member in family)


def command(engine, job, source, out, cluster):
    if engine == "pyspark":
        return [PEER_PYTHON, HERE / "peers/spark_on_s3.py", job, f"s3a://{source}", f"s3a://{out}"]
    return [*MAPMILL, *JOBS[job], f"s3://{source}", f"s3://{out}", "--quiet", "--cluster", cluster.address]


def run_to_end(command, env):
    process = psutil.Popen(command, env=env)
    try:
        if process.wait():
            sys.exit("the job failed")
    finally:
        servers.kill_tree(process)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("--engines", nargs="+", choices=["mapmill", "pyspark"], default=["mapmill"])
    parser.add_argument("--input", type=Path, default=DATA / "code.txt")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--timeline", action="store_true", help="print every request")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # Unwinding ends the servers.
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
        server = stack.enter_context(servers.s3(folder, servers.LOOPBACK, port))
        store = s3fs.S3FileSystem(use_listings_cache=False)
        with store.open("data/in.txt", "wb", block_size=16 << 20) as file:
            file.write(given.input.read_bytes())
        with given.input.open("rb") as file:
            store.pipe_file("data/warm.txt", b"".join(file.readlines(2 << 20)))
        cluster.connect().close()

        def clocks():
            own = os.times()
            return {
                "driver": own.children_user + own.children_system,
                "Dask": processor_seconds(cluster.scheduler, *cluster.workers),
                "store": processor_seconds(server),
                "proxy": own.user + own.system,
            }

        def run(engine, job, source):
            out, proxy.requests = f"data/out-{os.urandom(4).hex()}", []
            run_to_end(command(engine, job, source, out, cluster), os.environ | through_proxy)
            return out

        for job in given.jobs:
            if "mapmill" in given.engines:
                run("mapmill", job, "data/warm.txt")
            for engine in given.engines * given.runs:
                before, start = clocks(), time.perf_counter()
                out = run(engine, job, "data/in.txt")
                seconds, requests = time.perf_counter() - start, proxy.requests
                used = ", ".join(f"{name} {now - before[name]:.1f}" for name, now in clocks().items())
                for each in requests if given.timeline else ():
                    times = f"{each.start - start:7.2f} {each.end - start:7.2f}"
                    print(f"{times} {each.bytes:10} {each.method} {each.path}")
                moved = sum(each.bytes for each in requests) / given.input.stat().st_size
                methods = dict(Counter(each.method for each in requests))
                print(f"{job}, {engine}: {seconds:.1f} s, {moved:.2f} times the input")
                print(f"  {len(requests)} requests: {methods}")
                if engine == "mapmill":  # PySpark does not wait for its JVM, whose time is therefore unknown.
                    print(f"  processor seconds: {used}")
                store.get(f"{out}/part-*", f"{folder / out}/")
                print("  lines and checksum:", *unordered(folder / out), flush=True)


if __name__ == "__main__":
    main()
