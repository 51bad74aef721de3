"""Copy a local folder's owner, group, mode and access control list to the folder that will replace it."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys

_ACL_ATTRIBUTES = "system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"
_WINDOWS_DACL = 4


def for_another_group(mode: int) -> int:
    """The mode to use if the group cannot be copied: the group and others keep only what both had."""
    shared = mode & (mode >> 3) & 0o7
    return mode & ~0o2077 | shared << 3 | shared


if sys.platform == "win32":

    def copy_on_disk(old: str, new: str, added_mode: int) -> None:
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

    def copy_on_disk(old: str, new: str, added_mode: int) -> None:
        status = os.stat(old)
        mode = stat.S_IMODE(status.st_mode) | added_mode
        for owner, group in (-1, status.st_gid), (status.st_uid, -1):
            with contextlib.suppress(OSError):  # Only root may give a folder away.
                os.chown(new, owner, group)
        has_the_group = os.stat(new).st_gid == status.st_gid
        for name in _ACL_ATTRIBUTES:
            _copy_attribute(name, old if has_the_group else None, new)
        mode = mode if has_the_group else for_another_group(mode)
        if stat.S_IMODE(os.stat(new).st_mode) != mode:  # A file system with one mode for all refuses chmod.
            os.chmod(new, mode)


def _copy_attribute(name: str, old: str | None, new: str) -> None:
    """Copy an extended attribute. If `old` lacks it, remove the one that `new` inherited from its parent."""
    if sys.platform == "linux":
        try:
            if old and name in os.listxattr(old):
                os.setxattr(new, name, os.getxattr(old, name))
            elif name in os.listxattr(new) and "posix" in name:
                os.removexattr(new, name)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
