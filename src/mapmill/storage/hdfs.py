"""The store for hdfs:// and viewfs:// URLs, through hdfs-native, which needs no JVM."""

from __future__ import annotations

import contextlib
import functools
import os
import posixpath
import socket
import urllib.parse
from typing import Any

from hdfs_native import WriteOptions
from hdfs_native.fsspec import BaseFileSystem

from mapmill.storage.hadoop_config import UMASK, site_umask
from mapmill.storage.hdfs_writer import HdfsWriter
from mapmill.storage.permissions import for_another_group
from mapmill.storage.remote import RemoteStore
from mapmill.storage.remote_calls import as_os_errors
from mapmill.storage.remote_files import RemoteWriter

_CONNECT_SECONDS = 10


@functools.cache
def _file_system(scheme: str, authority: str) -> Any:
    class Hdfs(BaseFileSystem):
        protocol = scheme
        #: The name that the NameNode knows this process by, once it has been asked.
        user: str | None = None

        @classmethod
        def _strip_protocol(cls, path: str) -> str:
            return path  # The library's own version cuts a name short at `#` or `?`.

    address = urllib.parse.urlsplit(f"//{authority}")
    if address.port:  # The library would try a wrong address for minutes, and ignore Ctrl-C meanwhile.
        socket.create_connection((address.hostname, address.port), _CONNECT_SECONDS).close()
    # The host keeps its case, because it may be a name service that is looked up in the site's settings.
    host = authority.rpartition("@")[2]
    return Hdfs(host or None, None, **{UMASK: f"{site_umask():03o}"})


class HdfsStore(RemoteStore):
    """One HDFS cluster. What it creates gets the permissions that the site's umask allows."""

    @as_os_errors()
    def _connect(self, url: str, **options: Any) -> tuple[Any, str]:
        scheme, _, rest = url.partition("://")
        return _file_system(scheme, rest.partition("/")[0]), self.path_of(url)

    def path_of(self, url: str) -> str:
        return "/" + url.partition("://")[2].partition("/")[2].rstrip("/")

    def _writer(self, url: str, overwrite: bool = True) -> RemoteWriter:
        def new_client() -> Any:
            _file_system.cache_clear()  # The client that stalled is not trusted with other files either.
            return self._connect(url)[0].client

        path = self.path_of(url)
        file = self.fs.client.create(path, WriteOptions(overwrite=overwrite))
        return RemoteWriter(HdfsWriter(file, path, new_client))

    @as_os_errors()
    def write_once(self, path: str, data: bytes) -> None:
        with self._writer(path, overwrite=False) as file:
            file.write(data)

    @as_os_errors()
    def make_folder(self, path: str, mode: int) -> None:
        path = self.path_of(path)
        self.fs.client.mkdirs(posixpath.dirname(path), 0o777, create_parent=True)
        self.fs.client.mkdirs(path, mode, create_parent=True)

    @as_os_errors()
    def rename(self, source: str, target: str) -> None:
        self.fs.client.rename(self.path_of(source), self.path_of(target), overwrite=False)

    @as_os_errors()
    def remove_folder(self, path: str) -> None:
        self.fs.rm(self.path_of(path), recursive=True)

    @as_os_errors()
    def user_name(self, folder: str) -> str:
        """Only the NameNode knows the name behind a Kerberos ticket, so see who owns a new folder."""
        if self.fs.user is None:
            parent = self.path_of(folder)
            while not self.fs.exists(parent):
                parent = posixpath.dirname(parent)
            probe = posixpath.join(parent, f".mapmill-probe-{os.urandom(8).hex()}")
            self.fs.client.mkdirs(probe, 0o700)
            self.fs.user = self.fs.info(probe)["owner"]
            self.fs.client.delete(probe)
        return str(self.fs.user)

    def is_private(self, folder: str) -> bool:
        info = self.info(folder)
        try:
            return not info["permission"] & 0o077 and info["owner"] == self.user_name(folder)
        except PermissionError:
            return False

    def copy_permissions(self, old: str, new: str, added_mode: int) -> None:
        info, client, target = self.info(old), self.fs.client, self.path_of(new)
        mode = info["permission"] & 0o1777 | added_mode
        for change in {"group": info["group"]}, {"owner": info["owner"]}:
            with contextlib.suppress(OSError), as_os_errors():  # Only a superuser may give a folder away.
                client.set_owner(target, **change)
        has_the_group = self.info(new)["group"] == info["group"]
        entries = []
        with contextlib.suppress(OSError), as_os_errors():  # A cluster may have access lists switched off.
            entries = client.get_acl_status(self.path_of(old)).entries
            client.remove_acl(target)
        with as_os_errors():
            if entries and has_the_group:
                client.modify_acl_entries(target, entries)
            client.set_permission(target, mode if has_the_group else for_another_group(mode))
