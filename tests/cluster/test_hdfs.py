"""What is particular to HDFS: permissions, users, name services and the NameNode's refusals."""

import pytest
from stores import on
from support import mapmill, write

pytestmark = on("hdfs")


@pytest.fixture
def client(hdfs_server):
    from hdfs_native import Client

    return Client(hdfs_server)


def path_of(url):
    return "/" + url.split("/", 3)[3]


def site(folder, settings):
    """The environment of a client that has these settings."""
    entries = (f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
    write(folder / "conf/core-site.xml", f"<configuration>{''.join(entries)}</configuration>")
    return {"HADOOP_CONF_DIR": str(folder / "conf")}


def modes(client, url):
    """The modes of the folders and of the files below the URL."""
    found = list(client.list_status(path_of(url), recursive=True))
    return [{status.permission for status in found if status.isdir == kind} for kind in (True, False)]


@pytest.mark.parametrize(("umask", "folders", "files"), [("077", 0o700, 0o600), ("002", 0o775, 0o664)])
def test_the_sites_umask_applies_to_everything_that_a_job_makes(
    place, client, tmp_path, umask, folders, files
):
    source, env = write(tmp_path / "in.txt", b"a\n\xff"), site(tmp_path, {"fs.permissions.umask-mode": umask})
    mapmill("wordcount", source, f"{place}/new/out", "--max-bad-records", 1, env=env)
    assert modes(client, place) == [{folders}, {files}]
