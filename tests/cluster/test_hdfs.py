"""What is particular to HDFS: permissions, users, name services and the NameNode's refusals."""

import concurrent.futures
import os
import random
import subprocess
import threading

import pytest
import servers
from stores import contents, on, put
from support import mapmill, python, write

from mapmill import OutputError, storage
from mapmill.jobs.wordcount import wordcount
from mapmill.storage import hdfs_writer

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


def test_a_name_service_keeps_its_capitals(place, hdfs_server, tmp_path):
    settings = {"dfs.nameservices": "MyCluster", "dfs.ha.namenodes.MyCluster": "nn1"}
    settings["dfs.namenode.rpc-address.MyCluster.nn1"] = hdfs_server.removeprefix("hdfs://")
    put(f"{place}/in/a", "a a")
    named = f"hdfs://MyCluster{path_of(place)}"
    mapmill("wordcount", f"{named}/in", f"{named}/out", env=site(tmp_path, settings))
    assert contents(f"{place}/out") == {"_SUCCESS": b"", "part-r-00000": b"a\t2\n"}


SPILLING = """
import sys
from mapmill.runtime.scratch.folder import ScratchFolder
ScratchFolder.choose(sys.argv[1], "out").put("note", b"")
"""


def test_each_user_has_a_scratch_folder_of_their_own(place, client):
    client.mkdirs(path_of(place))
    client.set_permission(path_of(place), 0o1777)
    for user in "ann", "bo":
        python("-c", SPILLING, place, env={"HADOOP_USER_NAME": user})
    found = {(os.path.basename(s.path), s.owner, s.permission) for s in client.list_status(path_of(place))}
    assert found == {("mapmill-ann", "ann", 0o700), ("mapmill-bo", "bo", 0o700)}


def test_a_scratch_folder_that_another_user_planted_is_refused(place, client, tmp_path):
    """The superuser could write in it whatever its mode is, and would load the planted pickles."""
    home = f"{path_of(place)}/mapmill-{client.get_file_info('/').owner}"
    client.mkdirs(f"{home}/planted", 0o700, create_parent=True)
    client.set_permission(home, 0o700)
    client.set_owner(home, "bo")
    with pytest.raises(OutputError, match="is not private to you"):
        wordcount().run(write(tmp_path / "in.txt", "a"), tmp_path / "out", scratch=place)


@pytest.mark.parametrize(
    ("user", "quota", "message"),
    [
        ("bo", None, "Permission denied: user=bo"),
        ("ann", ["-setQuota", "2"], "NameSpace quota"),
        ("ann", ["-setSpaceQuota", "1k"], "DiskSpace quota"),
    ],
)
def test_a_refusal_is_one_line_and_no_outage(place, client, hdfs_server, tmp_path, user, quota, message):
    client.mkdirs(path_of(place))
    client.set_owner(path_of(place), "ann")
    if quota:
        admin = [*servers.hadoop_java(tmp_path), "org.apache.hadoop.hdfs.tools.DFSAdmin", "-fs", hdfs_server]
        subprocess.run([*admin, *quota, path_of(place)], check=True, capture_output=True)
    source, env = write(tmp_path / "in.txt", "a"), {"HADOOP_USER_NAME": user}
    [line] = mapmill("wordcount", source, f"{place}/out", "--quiet", env=env, expect=1).stderr.splitlines()
    assert f"cannot write {place}/out: " in line and message in line and "Exception" not in line
    # Only a StoreError makes a task run again.
    script = "import sys, mapmill.storage as s; s.write_once(sys.argv[1], b'a')"
    assert "\nPermissionError: " in python("-c", script, f"{place}/a/b", env=env, expect=1).stderr


@pytest.mark.parametrize(
    ("method", "call", "size"), [("close", 1, 100), ("close", 1, 1_300_000), ("write", 3, 3_300_000)]
)
def test_a_write_that_stalls_is_finished_by_a_new_client(place, monkeypatch, method, call, size):
    from hdfs_native import FileWriter

    original, calls, released = getattr(FileWriter, method), [], threading.Event()
    stalled = []

    def stalling(file, *arguments):
        if threading.current_thread().name == "mapmill-hdfs":  # The garbage collector closes files too.
            calls.append(file)
            if len(calls) == call:
                stalled.append(threading.current_thread())
                released.wait()
        return original(file, *arguments)

    def wait(futures, seconds):
        """Gives up on the stalled call at once, and on no other, however slow the machine is."""
        while not futures[0].done() and len(stalled) == len(given_up):
            concurrent.futures.wait(futures, 0.05)
        given_up[:] = stalled
        return concurrent.futures.wait(futures, 0)

    given_up, data = [], random.Random(1).randbytes(size)
    monkeypatch.setattr(FileWriter, method, stalling)
    monkeypatch.setattr(hdfs_writer, "wait", wait)
    with storage.open_file(f"{place}/file", "wb") as file:
        file.write(data)
    released.set()  # The old writer wakes up, and must not be able to change the file.
    stalled[0].join(60)
    assert contents(place) == {"file": data}
