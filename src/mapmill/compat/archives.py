"""Unpack a zip or tar archive without writing outside its folder.

tarfile's own filters are missing from Python 3.11.0 to 3.11.3, and zipfile drops execute bits, so members
are written here. Symbolic links are made last, so that no file can be written through one. They may point
anywhere, because a packed virtual environment links to the system's Python.
"""

from __future__ import annotations

import os
import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import IO

from mapmill.model.errors import InputError


def unpack(archive: Path, folder: Path) -> None:
    try:
        (_unpack_tar if tarfile.is_tarfile(archive) else _unpack_zip)(archive, folder.resolve())
    except Exception as error:  # Each format and codec has error classes of its own.
        raise InputError(f"cannot unpack {archive}: {error}") from None


def _unpack_zip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as members:
        for member in members.infolist():
            target = _inside(folder, member.filename)
            if member.is_dir():
                target.mkdir(parents=True, exist_ok=True)
            else:
                _write(members.open(member), target)


def _unpack_tar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as members:
        for member in members:
            target = _inside(folder, member.name)
            if member.isdir():
                target.mkdir(parents=True, exist_ok=True)
            elif member.islnk():
                if (original := _inside(folder, member.linkname)) != target:
                    _write(original.open("rb"), target)
            elif member.isfile() and (content := members.extractfile(member)):
                _write(content, target)
                os.utime(target, (member.mtime, member.mtime))  # Compiled .pyc files depend on this time.
            elif not member.issym():
                raise ValueError(f"{member.name} is neither a file, a folder nor a link")
        for link in filter(tarfile.TarInfo.issym, members):
            target = _inside(folder, link.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(link.linkname)


def _inside(folder: Path, name: str) -> Path:
    """Where a member goes. As `tar` does, this drops the slash at the start of an absolute name."""
    target = (folder / name.lstrip("/")).resolve()
    if not target.is_relative_to(folder):
        raise ValueError(f"{name} would lie outside the archive's folder")
    return target


def _write(content: IO[bytes], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with content, target.open("wb") as file:
        shutil.copyfileobj(content, file)
    # Hadoop makes every file of an archive executable, whichever mode it was packed with.
    target.chmod(target.stat().st_mode | 0o100)
