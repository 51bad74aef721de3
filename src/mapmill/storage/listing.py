"""From INPUT arguments to the files that they stand for, in input order."""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote

from mapmill import storage
from mapmill.model.errors import InputError, InputMissingError
from mapmill.storage import Version, is_url, is_web, size_of, version_of

#: Copies standard input, a pipe or a download to a file, which can be read more than once. Returns its path.
SaveStream = Callable[[str], str]
#: The version of such a copy, which nothing changes.
SAVED = "saved"
FolderColumns = tuple[tuple[str, str | None], ...]
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# What Windows and macOS leave in folders, and what WSL and Hadoop leave beside files.
_CLUTTER = {"desktop.ini", "thumbs.db", "ehthumbs.db", "$recycle.bin", "system volume information", "icon\r"}
_CLUTTER_ENDS = ":Zone.Identifier", "_$folder$"
#: In a worker process, these paths would mean other files.
_OWN_DESCRIPTORS = "/dev/fd/", "/dev/stdin", "/proc/self/", "/proc/thread-self/"


@dataclass(frozen=True, slots=True)
class InputFile:
    #: Where to read it: an absolute path or a URL.
    path: str
    #: The path as the user would write it, for messages and `context.input_file`.
    label: str
    #: The path below its input folder, with `/`. Different files have different names.
    name: str
    #: The INPUT argument that led to it.
    argument: str
    size: int
    version: Version
    #: (name, value) for each folder such as `day=2026-03-01` that it lies in.
    folder_columns: FolderColumns = ()

    @property
    def address(self) -> str:
        """`path` as it may be shown or stored."""
        return self.label if is_url(self.label) else self.path

    def as_path(self) -> PurePath:
        return _UrlPath(self.label) if is_url(self.label) else Path(self.label)

    def matches(self, pattern: str) -> bool:
        return any(PurePath(path).match(pattern) for path in (self.label, self.argument))


class _UrlPath(PurePosixPath):
    def __str__(self) -> str:
        return re.sub(r"^([\w+.-]+):/(?!/)", r"\1://", super().__str__())


def is_hidden(name: str) -> bool:
    """As in Spark, a folder such as `_id=7` holds data."""
    if name.startswith(("_", ".")):
        return name.startswith(".") or "=" not in name
    return name.lower() in _CLUTTER or name.endswith(_CLUTTER_ENDS) or name.startswith("~$")


def list_inputs(arguments: Sequence[str], save_stream: SaveStream) -> list[InputFile]:
    files: list[InputFile] = []
    for argument in arguments:
        try:
            found = list(_expand(argument, save_stream))
        except FileNotFoundError as error:
            raise InputMissingError(f"input not found: {error.filename or argument}") from None
        except OSError as error:
            raise InputError(f"cannot read {error.filename or argument}: {error.strerror or error}") from None
        if not found:
            raise InputMissingError(f"no files in {argument} (names that start with _ or . are skipped)")
        if found[0].label != argument and any(file.name.endswith(".parquet") for file in found):
            _refuse_table_with_log(argument)
        files += (_with_folder_columns(file) if "=" in file.label else file for file in found)
    return _with_distinct_names(files)


def _refuse_table_with_log(folder: str) -> None:
    """Such a table keeps the files of rows that were deleted or replaced, and only its log says which."""
    for log, kind in ("_delta_log", "Delta"), (".hoodie", "Hudi"):
        if not re.search(r"[*?[]", folder) and storage.exists(storage.join(folder, log)):
            raise InputError(
                f"{folder} is a {kind} table, which holds deleted rows too: export it as plain Parquet"
            )


def _with_folder_columns(file: InputFile) -> InputFile:
    """Every `name=value` folder below the input counts, and so do those that the input's own path ends in."""
    path = file.label.partition("::")[0] if is_url(file.label) else PurePath(file.label).as_posix()
    folders = [folder.partition("=") for folder in path.split("/")[:-1]]
    first = max(len(folders) - file.name.count("/"), 0)
    while first and folders[first - 1][1]:
        first -= 1
    columns = {
        unquote(name): None if value == _HIVE_NULL else unquote(value)
        for name, equals, value in folders[first:]
        if name and equals
    }
    return replace(file, folder_columns=tuple(columns.items()))


def copy_stream(argument: str, copy: BinaryIO) -> None:
    if is_web(argument):
        from mapmill.storage.web import WebFile

        WebFile(argument).download(copy.write)
        return
    if argument == "-" and not hasattr(sys.stdin, "buffer"):  # It is closed, or holds text only.
        raise InputError("the input is -, but there is no standard input")
    with contextlib.nullcontext(sys.stdin.buffer) if argument == "-" else open(argument, "rb") as stream:
        shutil.copyfileobj(stream, copy)


def saved_file(path: str, label: str) -> InputFile:
    """A scratch copy that stands in for `label`."""
    return InputFile(path, label, label, label, size_of(path), SAVED)


def _expand(argument: str, save_stream: SaveStream) -> Iterator[InputFile]:
    if is_url(argument):
        from mapmill.storage.remote_listing import expand_url

        yield from expand_url(argument, save_stream)
    elif argument == "-":
        yield saved_file(save_stream(argument), "stdin")
    elif os.path.lexists(argument) or not re.search(r"[*?[]", argument):
        mode = (status := os.stat(argument)).st_mode
        is_file = stat.S_ISREG(mode) and not os.path.abspath(argument).startswith(_OWN_DESCRIPTORS)
        if stat.S_ISDIR(mode) or (is_file and (status.st_size or _is_empty(argument))):
            yield from files_at(argument, "" if stat.S_ISDIR(mode) else os.path.basename(argument), argument)
        else:
            yield saved_file(save_stream(argument), argument)
    else:
        yield from _glob(argument)


def _is_empty(path: str) -> bool:
    """The files in /proc have text, although their size is 0."""
    with open(path, "rb") as file:
        return not file.read(1)


def _glob(argument: str) -> Iterator[InputFile]:
    # The folders that exist as written are taken as written, brackets and all.
    root = next((parent for parent in Path(argument).parents if os.path.isdir(parent)), Path())
    found: dict[str, InputFile] = {}
    for match in _matches(root, Path(argument).relative_to(root).parts, frozenset()):
        name = match.relative_to(root).as_posix() if match != root else ""
        found.update((file.name, file) for file in files_at(str(match), name, argument))
    if not found:
        raise FileNotFoundError(2, "", argument)
    return (found[name] for name in sorted(found))


def _matches(path: Path, pattern: tuple[str, ...], ancestors: frozenset[str]) -> Iterator[Path]:
    """The glob module would follow a symlink loop some forty levels deep, along every branch."""
    if not pattern or pattern == ("**",):  # A folder that matches is read whole.
        yield path
    elif not os.path.isdir(path):
        return
    elif pattern[0] == "**":
        if (real := os.path.realpath(path)) not in ancestors:
            yield from _matches(path, pattern[1:], ancestors)
            for child in _children(path, "*"):
                yield from _matches(child, pattern, ancestors | {real})
    else:
        named = path / pattern[0]
        for child in [named] if os.path.exists(named) else _children(path, pattern[0]):
            yield from _matches(child, pattern[1:], ancestors)


def _children(folder: Path, pattern: str) -> list[Path]:
    names = fnmatch.filter(os.listdir(folder), pattern)
    return [folder / name for name in names if is_hidden(pattern) or not is_hidden(name)]


def files_at(label: str, name: str, argument: str) -> list[InputFile]:
    """The file, or the folder's files by path."""
    files = []
    pending: list[tuple[str, str, str, frozenset[str]]] = [(os.path.abspath(label), label, name, frozenset())]
    while pending:
        path, label, name, ancestors = pending.pop()
        try:
            status = os.stat(label)
        except OSError as error:
            if error.errno == errno.ELOOP:  # A link that leads only to itself holds nothing.
                continue
            raise
        if stat.S_ISREG(status.st_mode):
            files.append(InputFile(path, label, name, argument, status.st_size, version_of(status)))
        elif stat.S_ISDIR(status.st_mode) and (real := os.path.realpath(label)) not in ancestors:
            folder, prefix, inside = os.path.join(path, ""), f"{name}/" if name else "", ancestors | {real}
            shown = os.path.join(label, "")
            children = (child for child in os.listdir(label) if not is_hidden(child))
            pending += [(folder + child, shown + child, prefix + child, inside) for child in children]
    return sorted(files, key=lambda file: file.name)


def _with_distinct_names(files: list[InputFile]) -> list[InputFile]:
    """If two files would share a name, name them all from the deepest folder that holds every input."""
    paths = {file.name: file.path for file in files}
    if all(paths[file.name] == file.path for file in files):
        return files
    parts = [PurePath(file.address).as_posix().strip("/").split("/") for file in files]
    levels = zip(*(path[:-1] for path in parts))
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [replace(file, name="/".join(path[shared:])) for file, path in zip(files, parts)]
