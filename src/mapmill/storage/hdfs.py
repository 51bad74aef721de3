"""The store for hdfs:// and viewfs:// URLs, through hdfs-native, which needs no JVM."""

from __future__ import annotations

import contextlib
import functools
import socket
import urllib.parse
from typing import Any

from hdfs_native import WriteOptions
from hdfs_native.fsspec import BaseFileSystem

from mapmill.storage.hadoop_config import site_umask
from mapmill.storage.permissions import for_another_group
from mapmill.storage.remote import RemoteStore
from mapmill.storage.remote_calls import as_os_errors
from mapmill.storage.remote_files import RemoteWriter

_CONNECT_SECONDS = 10


@functools.cache
def _file_system(scheme: str, authority: str) -> Any:
    class Hdfs(BaseFileSystem):
        protocol, umask = scheme, site_umask()

        @classmethod
        def _strip_protocol(cls, path: str) -> str:
            return path  # The library's own version cuts a name short at `#` or `?`.

    address = urllib.parse.urlsplit(f"//{authority}")
    if address.port:  # The library would try a wrong address for minutes, and ignore Ctrl-C meanwhile.
        socket.create_connection((address.hostname, address.port), _CONNECT_SECONDS).close()
    return Hdfs(address.hostname, address.port)


class HdfsStore(RemoteStore):
    """One HDFS cluster. What it creates gets the permissions that the site's umask allows."""

    @as_os_errors()
    def _connect(self, url: str, **options: Any) -> tuple[Any, str]:
        scheme, _, rest = url.partition("://")
        return _file_system(scheme, rest.partition("/")[0]), self.path_of(url)

    def path_of(self, url: str) -> str:
        return "/" + url.partition("://")[2].partition("/")[2].rstrip("/")

    def _create(self, url: str, overwrite: bool) -> Any:
        options = WriteOptions(permission=0o666 & ~self.fs.umask, overwrite=overwrite)
        return self.fs.client.create(self.path_of(url), options)

    def _writer(self, url: str) -> RemoteWriter:
        return RemoteWriter(self._create(url, overwrite=True))

    @as_os_errors()
    def write_once(self, path: str, data: bytes) -> None:
        with self._create(path, overwrite=False) as file:
            file.write(data)

    @as_os_errors()
    def make_folder(self, path: str, mode: int) -> None:
        path = self.path_of(path)
        self.fs.mkdir(path.rpartition("/")[0] or "/", permission=0o777 & ~self.fs.umask)
        self.fs.mkdir(path, permission=mode & ~self.fs.umask)

    @as_os_errors()
    def remove_folder(self, path: str) -> None:
        self.fs.rm(self.path_of(path), recursive=True)

    def is_private(self, folder: str) -> bool:
        return not self.info(folder)["permission"] & 0o077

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
