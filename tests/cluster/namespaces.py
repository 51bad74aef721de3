"""Three Dask workers on a network of their own, sharing only an object store, lose members mid-job.

    sudo python tests/cluster/namespaces.py        Linux; needs iproute2 and .ci/setup/s3.sh

The driver, the scheduler and the S3 server are in one network namespace and each worker in another,
joined by a bridge with no route out. A worker also has a private temporary folder, and cannot see
the job's file. In the map, and again in the reduce, one worker is killed and another has its link
cut while each is inside a task. The output and the counters must equal a local run's.
"""

import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import servers
from stores import contents, litter, put

from mapmill import Job, Mapper, Reducer

HUB, S3_PORT = "10.213.0.1", 8333
STEADY = "Map input records", "Map output records", "Reduce input groups", "Reduce output records"


def ip(*words):
    subprocess.run(["ip", *words], check=True)


def linger(context, phase):
    """Say through the store which worker is inside a task, and stay until the faults have been made."""
    if signals := context.conf.get("signals"):
        import fsspec

        store = fsspec.filesystem("s3", use_listings_cache=False)
        store.pipe_file(f"{signals}/{phase}/{os.environ['WORKER']}", b"1")
        while not store.exists(f"{signals}/{phase}-go"):
            time.sleep(0.2)


class Words(Mapper):
    def map(self, offset, line):
        self.context.count("test", "lines")
        for word in line.split():
            yield word, offset

    def cleanup(self):
        linger(self.context, "map")


class Places(Reducer):
    def reduce(self, word, offsets):
        self.context.count("test", "words")
        yield word, " ".join(map(str, offsets))

    def cleanup(self):
        linger(self.context, "reduce")


def inside(hub, folder):
    os.environ.update(servers.s3_environment(HUB, S3_PORT))
    rng, job = random.Random(1), Job(mapper=Words, reducer=Places, reducers=6)
    impatient = {
        "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "10s",
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "12s",
    }
    with servers.s3(folder, HUB, S3_PORT), servers.Dask(folder, HUB, env=impatient) as cluster:
        for n in range(12):
            put(f"s3://data/job/in/{n:02}", "".join(f"w{rng.randrange(5000)} hot\n" for _ in range(5000)))
        local = job.run("s3://data/job/in", folder / "local", quiet=True)

        def start_worker(n):
            private = (
                f"mount -t tmpfs none {tempfile.gettempdir()} && mount -t tmpfs none {Path(__file__).parent}"
            )
            shell = ["sh", "-c", f'{private} && cd / && WORKER={n} TMPDIR= exec "$@"', "sh"]
            return cluster.add_worker(
                host=f"10.213.0.{n}", prefix=["ip", "netns", "exec", f"{hub}-{n}", *shell]
            )

        workers = {n: start_worker(n) for n in (2, 3, 4)}
        client = cluster.connect()
        options = {"cluster": client, "conf": {"signals": "data/signals"}}
        running = ThreadPoolExecutor(1).submit(job.run, "s3://data/job/in", "s3://data/job/out", **options)
        for phase, killed, cut in ("map", 2, 3), ("reduce", 3, 4):
            signals = f"s3://data/signals/{phase}"
            servers.wait_for(
                lambda at=signals: running.done() or len(contents(at)) == 3, f"three {phase} tasks"
            )
            assert not running.done(), running.result()
            servers.kill_tree(workers[killed])
            ip("link", "set", f"to{cut}", "down")
            print(f"{phase}: killed worker {killed} and cut off worker {cut}", flush=True)
            servers.wait_for(lambda: len(client.nthreads()) == 1, "Dask to give both up")
            ip("link", "set", f"to{cut}", "up")  # Whatever is left of its attempt may now reach the store.
            if phase == "map":
                workers |= {n: start_worker(n) for n in (killed, cut)}
                client.wait_for_workers(3, timeout=120)
            put(f"{signals}-go", "1")
        result = running.result(300)
        assert contents(result.path) == contents(local.path)
        assert not litter("s3://data/job")
        assert result.counters["Job Counters"]["Retried tasks"] >= 4
        for group, names in {"Map-Reduce Framework": STEADY, "test": ("lines", "words")}.items():
            for name in names:
                assert result.counters[group][name] == local.counters[group][name] > 0, name
                print(f"  {name} = {result.counters[group][name]:,}")
        print("the output and the counters equal the local run's")


def main():
    hub = f"mapmill{os.getpid()}"
    with contextlib.ExitStack() as stack:
        for name in (hub, *(f"{hub}-{n}" for n in (2, 3, 4))):
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
            ip("-n", name, "link", "set", "lo", "up")
        ip("-n", hub, "link", "add", "bridge0", "up", "type", "bridge")
        ip("-n", hub, "address", "add", f"{HUB}/24", "dev", "bridge0")
        for n in 2, 3, 4:
            ip(
                "-n",
                hub,
                "link",
                "add",
                f"to{n}",
                "type",
                "veth",
                "peer",
                "name",
                "eth0",
                "netns",
                f"{hub}-{n}",
            )
            ip("-n", hub, "link", "set", f"to{n}", "master", "bridge0", "up")
            ip("-n", f"{hub}-{n}", "address", "add", f"10.213.0.{n}/24", "dev", "eth0")
            ip("-n", f"{hub}-{n}", "link", "set", "eth0", "up")
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        return subprocess.run(["ip", "netns", "exec", hub, sys.executable, __file__, hub, folder]).returncode


if __name__ == "__main__":
    sys.exit(inside(sys.argv[1], Path(sys.argv[2])) if sys.argv[1:] else main())
