"""Files by path or URL. Local ones go straight to the operating system, so fsspec is rarely imported.

Every failure is an OSError, whichever library is behind a URL.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from mapmill.model.errors import UsageError

if TYPE_CHECKING:
    from mapmill.storage.fsspec_store import Remote

_PASSWORD = (
    r"://[^/@:]*:[^/]*@"
    r"|://[^/@:[]{2,}:(?!:|\d*/).*@"  # With a slash, as half of S3's secrets have, and no port before it.
    r"|s3a?://[^/@:]*:.*@"  # A bucket has no port.
    r"|https?://[^/?]*@"  # A token in place of the user.
)
_IS_WINDOWS = os.name == "nt"
_RENAME_PAUSES = 0.05, 0.1, 0.2, 0.5, 1, 2, 4


class StoreError(OSError):
    """A store did not answer, or not as it should. Another try, or another machine, may fare better."""


class FileChangedError(OSError):
    """A file is no longer the one that was listed."""


#: Differs once a file has been replaced or written to. None where a store gives no way to tell.
Version = int | str | None


class Entry(NamedTuple):
    size: int
    #: In nanoseconds since 1970.
    modified: int
    version: Version = None


def version_of(status: os.stat_result) -> int:
    """`cp -p` and rsync keep a file's time, but no program can set the time of its last change of status."""
    return hash((status.st_mtime_ns, status.st_ctime_ns))


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+://", path) is not None  # One letter would be a Windows drive.


def checked(path: str) -> str:
    """A path or URL as a user gave it, in the form to work with."""
    if not is_url(path):
        return path
    if path.startswith(("file://", "local://")):
        return re.sub(r"^/(?=[A-Za-z]:)", "", path.partition("://")[2])
    if re.search(_PASSWORD, path):  # It would get into messages, reports and scratch files.
        scheme = path.partition(":")[0]
        raise UsageError(
            f"one {scheme}:// URL has a password in it. Leave it out, and give it as fsspec's "
            f"library for {scheme} expects, for example in FSSPEC_{scheme.upper()}_PASSWORD"
        )
    return path


def without_secrets(text: str) -> str:
    """A signed web address has its credentials in its query."""
    return re.sub(r"(https?://[^\s?]*)\?[^\s'\"]*", r"\1", text)


def remote(url: str) -> Remote:
    from mapmill.storage.fsspec_store import Remote

    return Remote(url)


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if is_url(folder) else os.path.join(folder, name)


def split(path: str) -> tuple[str, str]:
    """A path's folder and its name there."""
    if not is_url(path):
        return os.path.split(path)
    folder, _, name = path.rpartition("/")
    return f"{folder}/" if folder.endswith("/") else folder, name


def open_file(path: str, mode: str) -> BinaryIO:
    if not is_url(path):
        return cast(BinaryIO, open(path, mode))
    return remote(path).reader() if mode == "rb" else remote(path).writer()


def read_range(path: str, offset: int, size: int) -> bytes:
    if is_url(path):
        return remote(path).read(offset, offset + size)
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)


def read_whole(path: str) -> bytes | None:
    try:
        return remote(path).read() if is_url(path) else Path(path).read_bytes()
    except FileNotFoundError:
        return None


def write_once(path: str, data: bytes) -> None:
    """Raises FileExistsError for all but the first of those who try."""
    if is_url(path):
        remote(path).write_once(data)
    else:
        with open(path, "xb") as file:
            file.write(data)


def size_of(path: str) -> int:
    if is_web(path):
        from mapmill.storage.web import WebFile

        if entry := WebFile(path).entry():
            return entry.size
    return remote(path).size() if is_url(path) else os.path.getsize(path)


def exists(path: str) -> bool:
    return remote(path).exists() if is_url(path) else os.path.exists(path)


def is_file(path: str) -> bool:
    return remote(path).is_file() if is_url(path) else os.path.exists(path) and not os.path.isdir(path)


def holds(folder: str, path: str) -> bool:
    """Whether `path` is the folder, or is below it."""
    if is_url(folder) or is_url(path):
        return is_url(folder) and is_url(path) and remote(folder).holds(remote(path))
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def names_in(folder: str) -> list[str]:
    """The files and folders directly in a folder, which need not exist."""
    try:
        return remote(folder).names() if is_url(folder) else os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def files_below(folder: str) -> dict[str, Entry]:
    """By their paths below the folder, with `/`."""
    if is_url(folder):
        return remote(folder).files()
    paths = (path for path in Path(folder).rglob("*") if path.is_symlink() or not path.is_dir())
    statuses = ((path.relative_to(folder).as_posix(), path.lstat()) for path in paths)
    return {name: Entry(status.st_size, status.st_mtime_ns) for name, status in statuses}


def make_folder(path: str, mode: int = 0o777) -> None:
    if is_url(path):
        remote(path).make_folder(mode)
    else:
        Path(path).mkdir(mode, parents=True, exist_ok=True)


def has_renames(path: str) -> bool:
    """Whether a folder there gets a new name at one stroke, and never nests in one that has the name."""
    return not is_url(path) or path.startswith(("hdfs://", "viewfs://"))


def rename(source: str, target: str) -> None:
    if is_url(source):
        remote(source).rename(remote(target))
        return
    # Windows refuses while a file is open, and virus scanners and indexers open every new file.
    for pause in _RENAME_PAUSES if _IS_WINDOWS else ():
        with contextlib.suppress(PermissionError):
            os.rename(source, target)
            return
        time.sleep(pause)
    os.rename(source, target)


def remove_files(folder: str, names: list[str]) -> None:
    if is_url(folder):
        remote(folder).remove_files(names)
        return
    for name in names:
        Path(folder, name).unlink(missing_ok=True)


def remove_folder(path: str) -> None:
    """As much of it as can be removed."""
    if not is_url(path):
        shutil.rmtree(path, ignore_errors=True)
        return
    with contextlib.suppress(OSError):
        remote(path).remove_folder()


def remove_if_empty(folder: str) -> None:
    with contextlib.suppress(OSError):
        if is_url(folder):
            remote(folder).remove_if_empty()
        else:
            os.rmdir(folder)
