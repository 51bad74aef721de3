"""Give a new folder the owner, group, mode and access control list of the one that it will replace.

Invariant: where the owner or the group cannot be copied, nobody but this user gains access.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys

from mapmill import storage

_ACL_ATTRIBUTES = "system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"
_WINDOWS_DACL = 4


def make_folder_like(old: str, new: str) -> None:
    """This user can write in the new folder, whatever the old one allows."""
    # On Windows, mode 700 would mean an access list of its own.
    storage.make_folder(new, 0o777 if sys.platform == "win32" and not storage.is_url(new) else 0o700)
    copy_permissions(old, new, stat.S_IRWXU)


def copy_permissions(old: str, new: str, added_mode: int = 0) -> None:
    if storage.is_url(old):
        _copy_in_hdfs(old, new, added_mode)
    else:
        _copy_on_disk(old, new, added_mode)


def _for_another_group(mode: int) -> int:
    """The group and all others each keep only what both had."""
    shared = mode & (mode >> 3) & 0o7
    return mode & ~0o2077 | shared << 3 | shared


def _copy_in_hdfs(old: str, new: str, added_mode: int) -> None:
    from mapmill.storage.fsspec_store import as_os_errors

    source, target = storage.remote(old), storage.remote(new)
    info, client = source.info(), source.store.client
    mode = info["permission"] & 0o1777 | added_mode
    for change in {"group": info["group"]}, {"owner": info["owner"]}:
        with contextlib.suppress(OSError), as_os_errors():  # Only a superuser may give a folder away.
            client.set_owner(target.path, **change)
    has_the_group = target.info()["group"] == info["group"]
    entries = []
    with contextlib.suppress(OSError), as_os_errors():  # A cluster may have access lists switched off.
        entries = client.get_acl_status(source.path).entries
        client.remove_acl(target.path)
    with as_os_errors():
        if entries and has_the_group:
            client.modify_acl_entries(target.path, entries)
        client.set_permission(target.path, mode if has_the_group else _for_another_group(mode))


if sys.platform == "win32":

    def _copy_on_disk(old: str, new: str, added_mode: int) -> None:
        import ctypes

        security, size = ctypes.WinDLL("advapi32", use_last_error=True), ctypes.c_ulong()
        security.GetFileSecurityW(old, _WINDOWS_DACL, None, 0, ctypes.byref(size))
        if not size.value:  # The file system has no access lists.
            return
        descriptor = ctypes.create_string_buffer(size.value)
        if not (
            security.GetFileSecurityW(old, _WINDOWS_DACL, descriptor, size, ctypes.byref(size))
            and security.SetFileSecurityW(new, _WINDOWS_DACL, descriptor)
        ):
            raise ctypes.WinError(ctypes.get_last_error())

else:

    def _copy_on_disk(old: str, new: str, added_mode: int) -> None:
        status = os.stat(old)
        mode = stat.S_IMODE(status.st_mode) | added_mode
        for owner, group in (-1, status.st_gid), (status.st_uid, -1):
            with contextlib.suppress(OSError):  # Only root may give a folder away.
                os.chown(new, owner, group)
        has_the_group = os.stat(new).st_gid == status.st_gid
        for name in _ACL_ATTRIBUTES:
            _copy_attribute(name, old if has_the_group else None, new)
        mode = mode if has_the_group else _for_another_group(mode)
        if stat.S_IMODE(os.stat(new).st_mode) != mode:  # A file system with one mode for all refuses chmod.
            os.chmod(new, mode)


def _copy_attribute(name: str, old: str | None, new: str) -> None:
    """If the old folder lacks it, the new one loses what it has inherited from its parent."""
    if sys.platform == "linux":
        try:
            if old and name in os.listxattr(old):
                os.setxattr(new, name, os.getxattr(old, name))
            elif name in os.listxattr(new) and "posix" in name:
                os.removexattr(new, name)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
