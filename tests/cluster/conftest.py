import os
import shutil

import pytest
import servers


def pytest_collection_modifyitems(items):
    """One test process starts the servers."""
    for item in items:
        if item.path.parent.name == "cluster":
            item.add_marker(pytest.mark.xdist_group("cluster"))


@pytest.fixture(scope="session")
def s3_port():
    """Set before any worker starts, so that workers have the keys too."""
    [port] = servers.free_ports(1)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in servers.s3_environment(servers.LOOPBACK, port).items():
            patch.setenv(name, value)
        yield port


@pytest.fixture(scope="session")
def s3_server(s3_port, tmp_path_factory):
    pytest.importorskip("s3fs")
    if not servers.WEED.exists() and not servers.MOTO.exists():
        pytest.skip("needs SeaweedFS or moto: run .ci/setup/s3.sh")
    with servers.s3(tmp_path_factory.mktemp("s3"), servers.LOOPBACK, s3_port):
        yield "s3://data"


@pytest.fixture(scope="session")
def hdfs_server(tmp_path_factory):
    pytest.importorskip("hdfs_native")
    if not shutil.which("java") or not servers.HDFS_JARS.exists():
        pytest.skip("needs Java and Hadoop's jars: run .ci/setup/hdfs.sh")
    with servers.hdfs(tmp_path_factory.mktemp("hdfs")) as url:
        yield url


@pytest.fixture
def place(request, tmp_path):
    """An empty folder on the store that the test is parametrized with."""
    if request.param == "disk":
        return str(tmp_path / "shared")
    root = (
        "memory://tests" if request.param == "memory" else request.getfixturevalue(f"{request.param}_server")
    )
    return f"{root}/{os.urandom(4).hex()}"


@pytest.fixture(scope="session")
def dask(s3_port, tmp_path_factory):
    """Two workers: one as `dask worker` starts it, under a nanny and with two threads, and a plain one."""
    pytest.importorskip("distributed")
    with servers.Dask(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_worker("--nthreads=2", "--memory-limit=2GB")
        cluster.add_worker()
        cluster.client = cluster.connect()
        yield cluster
