"""Turn INPUT arguments into the files that they stand for, in input order."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import itemgetter
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import unquote

from mapmill import storage
from mapmill.model.context import Listing
from mapmill.model.errors import InputError, InputMissingError
from mapmill.model.options import AUTO, Options
from mapmill.model.records import record
from mapmill.storage import archives, globs, hive
from mapmill.storage.file_filter import FileFilter
from mapmill.storage.paths import ancestors, is_url, is_web, without_secrets
from mapmill.storage.store import Entry, Tree, Version

#: Copies standard input, a pipe or a download to a file, which can be read more than once. Returns its path.
SaveStream = Callable[[str], str]
#: The version of such a copy, which never changes.
SAVED = "saved"
FolderColumns = tuple[tuple[str, str | None], ...]
_ICEBERG_METADATA = re.compile(r"(^|/)(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json$")
_LISTED_OPTIONS = "include", "exclude", "encoding", "errors", "skip_header", "max_bad_records"
#: In a worker process, these paths would mean other files.
_OWN_DESCRIPTORS = "/dev/fd/", "/dev/stdin", "/proc/self/", "/proc/thread-self/"


@dataclass(slots=True, unsafe_hash=True)  # Not a record, whose constructor is slow for 100,000 files.
class InputFile:
    """One file of a job's input, with the size and version that it had when it was listed."""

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
    #: If this is a copy of an archive's member: the archive, and the member's name in it.
    member_of: tuple[InputFile, str] | None = None
    #: (name, type) for the columns of those folders, if mapmill wrote them and some are not text.
    folder_types: tuple[tuple[str, str], ...] = ()
    #: The name of the input that it belongs to, if the inputs are given as a dict.
    input_name: str = ""
    #: If it is a part of a job's result: the InputFormat that reads it, whatever the job's own is.
    reader: Any = None

    @property
    def address(self) -> str:
        """`path` as it may be shown or stored."""
        if self.member_of:
            return _below(self.member_of[0].address, self.member_of[1])
        return self.label if is_url(self.label) else self.path

    def as_path(self) -> PurePath:
        return _UrlPath(self.label) if is_url(self.label) else Path(self.label)

    def matches(self, pattern: str) -> bool:
        return any(PurePath(path).match(pattern) for path in (self.label, self.argument))


def _below(folder: str, name: str) -> str:
    return storage.join(folder, name if is_url(folder) else name.replace("/", os.sep))


class _UrlPath(PurePosixPath):
    def __str__(self) -> str:
        return re.sub(r"^([\w+.-]+):/(?!/)", r"\1://", super().__str__())


@record
class Selection:
    """Which files the INPUT arguments stand for, beyond what they say themselves."""

    filter: FileFilter = field(default_factory=FileFilter)
    #: Copies an archive's member to a file, and returns its path. Without it, an archive is one file.
    save_member: Callable[[BinaryIO], str] | None = None
    #: The encoding of the members' names that are not UTF-8.
    encoding: str = "utf-8"
    #: Whether an argument may stand for no file at all.
    allows_missing: bool = False


def list_inputs(
    arguments: Sequence[str], save_stream: SaveStream, selection: Selection | None = None
) -> list[InputFile]:
    files: list[InputFile] = []
    selection, types = selection or Selection(), hive.ColumnTypes()
    for argument in arguments:
        if selection.allows_missing and not is_web(argument) and is_missing(argument):
            continue
        try:
            found = _expand(argument, save_stream, selection)
        except FileNotFoundError as error:
            raise InputMissingError(
                f"input not found: {error.filename or without_secrets(argument)}"
            ) from None
        except OSError as error:
            label = error.filename or without_secrets(argument)
            raise InputError(f"cannot read {label}: {error.strerror or error}") from None
        if not found and (selection.filter or selection.allows_missing):
            continue
        if not found:
            raise InputMissingError(f"no files in {argument} (names that start with _ or . are skipped)")
        if found[0].label != found[0].argument and any(file.name.endswith(".parquet") for file in found):
            _refuse_table_with_log(argument, found)
        files += (_with_folder_columns(file, types) if "=" in file.label else file for file in found)
    if not files and selection.filter:
        raise InputMissingError("no file of the input is left after --include and --exclude")
    return with_distinct_names(files)


def listing_of(files: Sequence[InputFile], options: Options) -> Listing:
    origins = [file.member_of[0] if file.member_of else file for file in files]
    has_stream = any(file.version == SAVED and not is_web(file.label) for file in origins)
    arguments = map(storage.checked, () if has_stream else options.inputs)
    keywords = {name: getattr(options, name) for name in _LISTED_OPTIONS}
    if not options.encoding_is_named and options.encoding != AUTO:
        keywords["encoding"] = None
    # Under --limit a file may have been read in part, so it must not pass for unchanged later.
    versions = tuple(None if file.version == SAVED or options.limit else file.version for file in origins)
    return Listing(
        [without_secrets(each) if is_url(each) else os.path.abspath(each) for each in arguments],
        keywords,
        tuple(file.size for file in files),
        versions,
        list(dict.fromkeys(version for file, version in zip(files, versions) if file.member_of)),
    )


def _refuse_table_with_log(folder: str, files: list[InputFile]) -> None:
    """Such a table keeps old files after rows are deleted, and only its log says which files are current."""
    logs = {} if globs.is_pattern(folder) else {"_delta_log": "a Delta", ".hoodie": "a Hudi"}
    kinds = [kind for log, kind in logs.items() if storage.exists(storage.join(folder, log))]
    # Iceberg's log is not hidden. It is among the files, or else beside the table's folder `data`.
    names = [file.name for file in files]
    parent, name = storage.split(folder.rstrip("/") if is_url(folder) else os.path.abspath(folder))
    with contextlib.suppress(OSError):
        names += storage.names_in(storage.join(parent, "metadata")) if name == "data" else []
    kinds += ["an Iceberg" for name in names if _ICEBERG_METADATA.search(name)]
    if kinds:
        raise InputError(
            f"{folder} is {kinds[0]} table, which holds deleted rows too: export it as plain Parquet"
        )


def _with_folder_columns(file: InputFile, types: hive.ColumnTypes) -> InputFile:
    """Every `name=value` folder below the input counts, and so do those that the input's own path ends in."""
    path = file.label.partition("::")[0] if is_url(file.label) else PurePath(file.label).as_posix()
    folders = [folder.partition("=") for folder in path.split("/")[:-1]]
    first = max(len(folders) - file.name.count("/"), 0)
    while first and folders[first - 1][1]:
        first -= 1
    columns = {
        unquote(name): hive.unescaped(value) for name, equals, value in folders[first:] if name and equals
    }
    return replace(file, folder_columns=tuple(columns.items()), folder_types=types.of(file.path))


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
    return InputFile(path, label, label, label, storage.size_of(path), SAVED)


def _expand(argument: str, save_stream: SaveStream, selection: Selection) -> list[InputFile]:
    if argument == "-":
        return [saved_file(save_stream(argument), "stdin")]
    if not is_url(argument) and _is_stream(argument):
        return [saved_file(save_stream(argument), argument)]
    if is_web(argument):
        files = [_web_file(argument, save_stream)]
        named = {files[0].path}
    else:
        tree, names = _resolve(argument)
        skips = (lambda name: selection.filter.excludes(tree.locate(name)[0])) if selection.filter else None
        found = {name: entry for match in names for name, entry in globs.walk(tree, match, skips)}
        if not found and names != [""] and not (names and (selection.filter or selection.allows_missing)):
            raise FileNotFoundError
        files = _input_files(tree, found.items(), without_secrets(argument))
        named = {tree.locate(name)[0] for name in names}
    admitted: list[InputFile] = []
    for file in files:
        if file.path in named and selection.save_member and archives.is_archive(file.name):
            is_wanted = not selection.filter.excludes(file.address)
            admitted += _unpacked(file, save_stream, selection) if is_wanted else []
        elif not selection.filter or selection.filter.admits(file.address, file.name):
            admitted.append(file)
    return admitted


def _unpacked(archive: InputFile, save_stream: SaveStream, selection: Selection) -> list[InputFile]:
    """Copies of the members, by name. Of two that were stored under one name, the later is the newer."""
    assert selection.save_member
    copies: dict[str, str] = {}
    stored_names: dict[str, str] = {}
    path = save_stream(archive.path) if is_web(archive.path) else archive.path
    with archives.reading(archive.label), storage.open_file(path, "rb") as file:
        for member in archives.members(file, archive.name, selection.encoding):
            name = member.name
            if not name or any(map(globs.is_hidden, name.split("/"))):
                continue
            if not selection.filter.admits(_below(archive.address, name), name):
                continue
            if stored_names.setdefault(name, member.stored_name) != member.stored_name:
                raise ValueError(f"{stored_names[name]} and {member.stored_name} would both be {name}")
            if member.same_as is None:
                with member.open() as content:
                    copies[member.stored_name] = selection.save_member(content)
            elif member.same_as in copies:
                copies[member.stored_name] = copies[member.same_as]
            else:
                raise ValueError(f"{name} is a hard link to {member.same_as}, which is left out")
    return [
        replace(
            saved_file(copies[stored_name], _below(archive.label, name)),
            name=name,
            argument=archive.argument,
            member_of=(archive, name),
        )
        for name, stored_name in sorted(stored_names.items())
    ]


def _resolve(argument: str) -> tuple[Tree, list[str]]:
    """A tree, and the names in it that a path or a pattern stands for."""
    if not argument:
        raise FileNotFoundError
    store = storage.store_for(argument)
    tree = store.tree(argument)
    if not globs.is_pattern(argument) or _exists_as_written(tree):
        return tree, [""]
    for folder, pattern in ancestors(argument):  # The folders that exist are taken as written too.
        if _exists_as_written(tree := store.tree(folder)):
            return tree, list(globs.matches(tree, pattern))
    raise FileNotFoundError


def _exists_as_written(tree: Tree) -> bool:
    try:
        return globs.look_up_or_none(tree, "") != (None, None)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENAMETOOLONG):  # Windows allows no `*` or `?` in a name.
            return False
        raise


def is_missing(argument: str) -> bool:
    """Whether a path or a pattern is known to match nothing. Any other problem is left to the listing."""
    try:
        tree, names = _resolve(storage.checked(argument))
        for name in names[:1]:
            tree.look_up(name)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return not names


def _is_stream(path: str) -> bool:
    """Whether a local path is a pipe, a device or the like, which a worker could not read in pieces."""
    if globs.is_pattern(path) and not os.path.lexists(path):
        return False
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        return False
    if not stat.S_ISREG(status.st_mode) or os.path.abspath(path).startswith(_OWN_DESCRIPTORS):
        return True
    if status.st_size:
        return False
    with open(path, "rb") as file:  # The files in /proc have text, although their size is 0.
        return bool(file.read(1))


def _web_file(url: str, save_stream: SaveStream) -> InputFile:
    """A file that cannot safely be read in ranges is downloaded first."""
    from mapmill.storage.web import WebFile

    label = without_secrets(url)
    name = label.rpartition("/")[2]
    if entry := WebFile(url).entry():
        return InputFile(url, label, name, label, *entry)
    return replace(saved_file(save_stream(url), label), name=name)


def files_at(path: str) -> list[InputFile]:
    """The file at a path, or the files below the folder there. The path is never a pattern."""
    tree = storage.store_for(path).tree(path)
    return _input_files(tree, globs.walk(tree), path)


def _input_files(tree: Tree, found: Iterable[tuple[str, Entry]], argument: str) -> list[InputFile]:
    """In order of their names. A file that is the tree's root is named by the last part of its path."""
    return [
        InputFile(*tree.locate(name), name or storage.split(tree.locate(name)[1])[1], argument, size, version)
        for name, (size, _, version) in sorted(found, key=itemgetter(0))
    ]


def with_distinct_names(files: list[InputFile]) -> list[InputFile]:
    """If two files would share a name, name them all from the deepest folder that holds every input."""
    paths = {file.name: file.path for file in files}
    if all(paths[file.name] == file.path for file in files):
        return files
    parts = [PurePath(file.address).as_posix().strip("/").split("/") for file in files]
    levels = zip(*(path[:-1] for path in parts))
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [replace(file, name="/".join(path[shared:])) for file, path in zip(files, parts)]
