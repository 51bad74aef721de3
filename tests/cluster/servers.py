"""Start real servers for a while: an S3 server, Hadoop's HDFS, and Dask. Each binds one given address."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

#: Where .ci/setup/s3.sh and .ci/setup/hdfs.sh install.
TOOLS = Path(os.environ.get("MAPMILL_TEST_TOOLS", Path.home() / ".cache/mapmill-test"))
WEED, MOTO, HDFS_JARS = TOOLS / "seaweedfs/bin/weed", TOOLS / "moto/bin/moto_server", TOOLS / "hdfs"
LOOPBACK = "127.0.0.1"
KEY, SECRET = "test-key", "test-secret-0123456789"
_LOG_TO_CONSOLE = """log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [held.getsockname()[1] for held in sockets]


def wait_for(condition, what, seconds=120):
    """Until the condition is true and raises nothing."""
    deadline, error = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except Exception as caught:
            error = caught
        time.sleep(0.1)
    raise TimeoutError(f"gave up waiting for {what}") from error


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextlib.contextmanager
def running(command, log, env=None):
    with open(log, "wb") as file:
        process = psutil.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            env=os.environ | (env or {}),
            cwd=log.parent,
        )
    try:
        yield process
    finally:
        kill_tree(process)


def s3_environment(host, port):
    """Explicit keys and endpoint, so that no client looks for others."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://{host}:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": host,
        "no_proxy": host,
    }


def _seaweedfs_command(folder, host, port):
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    ports = [f"-{name}={number}" for name, number in zip([*names, "s3.port.grpc"], free_ports(7))]
    command = [WEED, "server", f"-dir={folder}", f"-ip={host}", "-s3", f"-s3.port={port}", *ports]
    command += [f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    return [*command, "-master.volumeSizeLimitMB=1024", "-volume.max=64", "-master.peers=none"]


@contextlib.contextmanager
def s3(folder, host, port):
    """Serves the bucket `data`. The caller has s3_environment(host, port) in os.environ."""
    import s3fs

    assert os.environ["AWS_ENDPOINT_URL"] == f"http://{host}:{port}"
    command = _seaweedfs_command(folder, host, port) if WEED.exists() else [MOTO, "-H", host, "-p", port]
    with running(command, folder / "s3.log") as server:
        store = s3fs.S3FileSystem(skip_instance_cache=True)
        wait_for(lambda: socket.create_connection((host, port)).close() is None, "the S3 server")
        wait_for(
            lambda: store.makedirs("data", exist_ok=True) or store.pipe("data/ready", b"1") or True, "S3"
        )
        yield server


def hadoop_java(folder):
    """The start of a command that runs one of Hadoop's classes with the settings in the folder."""
    options = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    return ["java", *options, "-cp", f"{folder}{os.pathsep}{HDFS_JARS / '*'}"]


@contextlib.contextmanager
def hdfs(folder):
    """A NameNode and a DataNode, with blocks so small that test files span several. Yields the URL."""
    from hdfs_native import Client

    url = f"hdfs://{LOOPBACK}:{free_ports(1)[0]}"
    servers = "namenode.http-address", "datanode.address", "datanode.http.address", "datanode.ipc.address"
    settings = {f"dfs.{name}": f"{LOOPBACK}:0" for name in servers} | {
        "fs.defaultFS": url,
        "hadoop.tmp.dir": folder,
        "dfs.replication": 1,
        "dfs.blocksize": 1 << 20,
        "dfs.datanode.hostname": LOOPBACK,
        "dfs.namenode.safemode.extension": 0,
    }
    entries = (
        f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items()
    )
    (folder / "core-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
    (folder / "hdfs-site.xml").write_text((folder / "core-site.xml").read_text())
    (folder / "log4j.properties").write_text(_LOG_TO_CONSOLE)
    for pages in ("hdfs", "datanode", "static"):  # The jars lack the web pages, which each node looks for.
        (folder / "webapps" / pages).mkdir(parents=True)
    java = hadoop_java(folder)
    name_node, data_node = (
        f"org.apache.hadoop.hdfs.server.{n.lower()}.{n}" for n in ("NameNode", "DataNode")
    )
    subprocess.run([*java, name_node, "-format"], check=True, capture_output=True)

    def takes_a_file():
        with Client(url).create(f"/ready-{time.time_ns()}") as file:
            return file.write(b"1")

    with running([*java, name_node], folder / "name.log"), running([*java, data_node], folder / "data.log"):
        wait_for(takes_a_file, "HDFS")
        yield url


def dask_command(part, *flags):
    return [sys.executable, "-m", f"distributed.cli.dask_{part}", "--no-dashboard", *flags]


class Dask(contextlib.ExitStack):
    """A scheduler, and workers that are processes of their own."""

    def __init__(self, folder, host=LOOPBACK, scheme="tcp", env=None):
        super().__init__()
        self.folder, self.host, self.env = folder, host, {"TMPDIR": str(folder)} | (env or {})
        self.address, self.workers = f"{scheme}://{host}:{free_ports(1)[0]}", []
        command = dask_command("scheduler", "--host", self.address, "--dashboard-address", f"{host}:0")
        self.scheduler = self.enter_context(running(command, folder / "scheduler.log", self.env))

    def add_worker(self, *flags, host=None, prefix=()):
        """Unless the flags say otherwise, it has one thread and nothing restarts it."""
        host, log = host or self.host, self.folder / f"worker{len(self.workers)}.log"
        command = dask_command("worker", self.address, "--host", host, "--dashboard-address", f"{host}:0")
        command += ["--name", f"worker{len(self.workers)}", *(flags or ["--nthreads=1", "--no-nanny"])]
        self.workers.append(self.enter_context(running([*prefix, *command], log, self.env)))
        return self.workers[-1]

    def connect(self, **options):
        from distributed import Client

        client = self.enter_context(Client(self.address, set_as_default=False, timeout=120, **options))
        client.wait_for_workers(len(self.workers), timeout=120)
        return client
