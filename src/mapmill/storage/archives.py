"""The files in a ZIP or tar archive.

Invariant: a member's name is never used as a path to write to. It is also cleaned before it is passed on, so
that it stays below any folder that a user's code may join it to.
"""

from __future__ import annotations

import contextlib
import functools
import re
import stat
from collections.abc import Callable, Iterator
from typing import IO, Any, BinaryIO, NamedTuple

from mapmill.model.errors import InputError, MapmillError
from mapmill.model.options import AUTO
from mapmill.storage.compression import codec_of, decompressing
from mapmill.storage.store import StoreError

_ARCHIVE = re.compile(r"\.(zip|tar(\.(gz|bz2|xz|zst))?|tgz)$", re.IGNORECASE)
_DRIVES = re.compile("^(?:[A-Za-z]:)+")
_NAME_IS_UTF8, _IS_ENCRYPTED = 0x800, 0x1  # Two of a ZIP member's flags.


class Member(NamedTuple):
    #: A relative path with `/`, and without `..` or a drive.
    name: str
    #: The name as the archive has it.
    stored_name: str
    #: Opens the content. It must be called before the next member is asked for.
    open: Callable[[], Any]
    #: For a hard link, the stored name of the earlier member that has the content.
    same_as: str | None = None


def is_archive(name: str) -> bool:
    return _ARCHIVE.search(name) is not None


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    """Name the archive in an error. Each format and codec has its own classes of errors."""
    try:
        yield
    except (MapmillError, MemoryError, StoreError):
        raise
    except Exception as error:
        problem = (
            "it is truncated" if isinstance(error, EOFError) else getattr(error, "strerror", None) or error
        )
        raise InputError(f"cannot unpack {label}: {problem}") from None


def members(file: BinaryIO, archive_name: str, encoding: str) -> Iterator[Member]:
    """The regular files, in the archive's order. `encoding` is for the names that do not declare theirs."""
    # No archiver writes names in UTF-16, or with a byte-order mark.
    if encoding == AUTO or "/".encode(encoding) != b"/":
        encoding = "utf-8"
    if archive_name.lower().endswith(".zip"):
        return _zip_members(file, encoding)
    codec = "gz" if archive_name.lower().endswith(".tgz") else codec_of(archive_name)
    return _tar_members(decompressing(file, codec) if codec else file, encoding)


def _cleaned(name: str) -> str:
    parts = (_DRIVES.sub("", part) for part in re.split(r"[/\\]", name))
    return "/".join(part for part in parts if part.strip(". "))  # Windows takes ".. " for ".." too.


def _decoded(name: bytes, encoding: str) -> str:
    """Most archivers write UTF-8, whatever the files hold. Those of Windows write the system's encoding."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode(encoding, "surrogateescape")


def _zip_members(file: BinaryIO, encoding: str) -> Iterator[Member]:
    import zipfile

    def open_member(entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & _IS_ENCRYPTED:
            raise ValueError("it is protected by a password. Unpack it first")
        return archive.open(entry)

    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            name = entry.orig_filename
            if not entry.flag_bits & _NAME_IS_UTF8:
                name = _decoded(name.encode("cp437"), encoding)
            if not name.endswith(("/", "\\")) and not stat.S_ISLNK(entry.external_attr >> 16):
                yield Member(_cleaned(name), name, functools.partial(open_member, entry))


def _tar_members(file: BinaryIO, encoding: str) -> Iterator[Member]:
    import tarfile

    class CheckedEntry(tarfile.TarInfo):
        """tarfile takes a damaged or missing header for the archive's end, and says nothing."""

        @classmethod
        def fromtarfile(cls, archive: Any) -> Any:
            try:
                return super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                    raise
                raise ValueError("it is damaged or truncated, or is not a tar archive") from None

    def name_of(stored: str) -> str:
        return _decoded(stored.encode(errors="surrogateescape"), encoding)

    with tarfile.open(fileobj=file, mode="r|*", tarinfo=CheckedEntry, encoding="utf-8") as archive:
        for entry in archive:
            if entry.isfile() or entry.islnk():
                name, same_as = name_of(entry.name), name_of(entry.linkname) if entry.islnk() else None
                yield Member(_cleaned(name), name, functools.partial(archive.extractfile, entry), same_as)
        # Reading to the end also makes the codec compare its checksum.
        rest: Any = archive.fileobj
        while padding := rest.read(1 << 16):
            if padding.strip(b"\0"):
                raise ValueError(
                    "it has more data after its end, as when archives are joined. Unpack it first"
                )
