"""Tell what a caller gave as a job's input: paths, results, tables, records or lines, named or not."""

from __future__ import annotations

import functools
import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import Any, BinaryIO, TypeAlias

from mapmill import formats, storage
from mapmill.model.errors import UsageError, brief
from mapmill.model.options import Options, PathLike
from mapmill.result import Result
from mapmill.runtime.saving import save_records, save_table
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.stored_pairs import StoredPairs
from mapmill.storage.file_filter import FileFilter
from mapmill.storage.listing import (
    InputFile,
    Selection,
    copy_stream,
    list_inputs,
    saved_file,
    with_distinct_names,
)

#: Gives an input's files, and first saves in scratch whatever is not in a file yet.
_Lister: TypeAlias = Callable[[ScratchFolder], Sequence[InputFile]]
_UNNAMED = "the input"
_NOT_FILES = "collect() takes a list of lines; run() takes files"
_BY_PATHS = "files are given by their paths"


class Inputs:
    """A run's inputs in order. Calling it lists them, so it is a driver's `Source`."""

    def __init__(self, limit: int | None) -> None:
        #: No mapper gets more records than this, so no more are taken from an iterable or a table.
        self._limit = limit
        self._listers: list[tuple[str, _Lister]] = []
        #: The paths, if nothing else is given.
        self.arguments: Sequence[str] = ()

    @classmethod
    def for_run(cls, given: Any, input_format: Any, options: Options) -> Inputs:
        """Here a string is a path."""
        inputs = cls(options.limit)
        for name, one in _by_name(given):
            items = [one] if _is_one_input(one) else _iterate(one, _BY_PATHS)
            first, items = _peek(items)
            if not first and not name:
                raise UsageError("no input is given")
            if not first or not _is_one_input(first[0]):
                inputs._add_records(name, items)
                continue
            groups = [(are_paths, list(group)) for are_paths, group in groupby(items, _is_path)]
            for are_paths, group in groups:
                if are_paths:
                    inputs._add(name, _file_lister(paths := as_paths(group), input_format, options))
                    inputs.arguments = paths if len(groups) == 1 and not name else ()
                else:
                    inputs._add_results_and_tables(name, group)
        return inputs

    @classmethod
    def for_collect(cls, given: Any, options: Options) -> Inputs:
        """Here a string is a line of text."""
        inputs, wanted = cls(options.limit), "collect() takes lines, records, tables or results"
        if _is_path(given):
            raise UsageError(_NOT_FILES)
        for name, one in _by_name(given or [] if isinstance(given, Mapping) else given):
            first, items = _peek(
                [one] if isinstance(one, str) or _is_result_or_table(one) else _iterate(one, wanted)
            )
            if not first or isinstance(first[0], str):
                inputs._add(name, functools.partial(_lines, name or "input", items))
            elif _is_path(first[0]):
                raise UsageError(_NOT_FILES)
            elif _is_result_or_table(first[0]):
                inputs._add_results_and_tables(name, items)
            else:
                inputs._add_records(name, items)
        return inputs

    def _add(self, name: str, lister: _Lister) -> None:
        self._listers.append((name, lister))

    def _add_records(self, name: str, records: Iterable[Any]) -> None:
        self._add(name, lambda scratch: [save_records(scratch, name or _UNNAMED, records, self._limit)])

    def _add_results_and_tables(self, name: str, items: Iterable[Any]) -> None:
        for item in items:
            if not _is_result_or_table(item):
                raise UsageError(f"{brief(item)} is in a list of inputs, but is no path, result or table")
            if isinstance(item, Result):
                self._add(name, functools.partial(_result, name, item))
            else:
                self._add(name, functools.partial(_table, name or _UNNAMED, item, self._limit))

    def __call__(self, scratch: ScratchFolder) -> list[InputFile]:
        files = [
            replace(file, input_name=name) if name else file
            for name, lister in self._listers
            for file in lister(scratch)
        ]
        if len(self._listers) == 1:
            return files
        renamed = iter(with_distinct_names([file for file in files if not isinstance(file, StoredPairs)]))
        return [file if isinstance(file, StoredPairs) else next(renamed) for file in files]


def _by_name(given: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(given, Mapping):
        yield "", given
        return
    if not given:
        raise UsageError("no input is given")
    for name, one in given.items():
        if not _is_path(name) or not os.fspath(name):
            raise UsageError(f"the keys of a dict of inputs are their names, not {brief(name)}")
        yield os.fsdecode(name), one


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_result_or_table(given: object) -> bool:
    """An Arrow array counts, since iterating it gives Arrow's scalars. A Series is simply iterated."""
    kind = type(given)
    is_arrow = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")
    return is_arrow and getattr(kind, "to_frame", None) is None


def _is_one_input(given: object) -> bool:
    return _is_path(given) or _is_result_or_table(given)


def _iterate(given: Any, wanted: str) -> Iterable[Any]:
    """Refuse what would be iterated as something else: a dict as its keys, or bytes as numbers."""
    if hasattr(type(given), "columns"):
        raise UsageError(
            f"{wanted}, not a table ({type(given).__name__})"
            + (
                ""
                if _is_result_or_table(given)
                else " that has no __arrow_c_stream__. Make a DataFrame of it"
            )
        )
    gives_lines = isinstance(given, io.TextIOBase) and wanted != _BY_PATHS
    is_file = isinstance(given, io.IOBase) and not gives_lines
    if is_file or isinstance(given, Mapping | bytes | bytearray) or not isinstance(given, Iterable):
        raise UsageError(f"{wanted}, not {'an open file' if is_file else brief(given)}")
    return given


def _peek(items: Iterable[Any]) -> tuple[list[Any], Iterator[Any]]:
    """A list of the first item, if there is one, and all the items."""
    first = list(islice(rest := iter(items), 1))
    return first, chain(first, rest)


def as_paths(given: PathLike | Iterable[PathLike]) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) else list(_iterate(given, _BY_PATHS))
    for path in paths:
        if not _is_path(path):
            raise UsageError(f"{_BY_PATHS}, not {brief(path)}")
    return list(map(os.fsdecode, paths))


def _file_lister(arguments: Sequence[str], input_format: Any, options: Options) -> _Lister:
    checked, wanted = list(map(storage.checked, arguments)), FileFilter(options.include, options.exclude)
    given = input_format or options.input_format
    readers = map(formats.input_format, given.values() if isinstance(given, dict) else [given])
    unpacks = all(reader.unpacks_archives() for reader in readers)

    def lister(scratch: ScratchFolder) -> list[InputFile]:
        save_member = functools.partial(_save, scratch, shutil.copyfileobj) if unpacks else None
        selection = Selection(wanted, save_member, options.encoding)
        return list_inputs(checked, functools.partial(_save, scratch, copy_stream), selection)

    return lister


def _save(scratch: ScratchFolder, copy_from: Callable[[Any, BinaryIO], None], origin: Any) -> str:
    name, file = scratch.create("input")
    with file:
        copy_from(origin, file)
    return scratch.file(name)


def _result(name: str, result: Result, scratch: ScratchFolder) -> Sequence[InputFile]:
    files = result._files() or [save_records(scratch, name or _UNNAMED, (), None)]
    return [file.named(name) if name and isinstance(file, StoredPairs) else file for file in files]


def _table(label: str, table: Any, limit: int | None, scratch: ScratchFolder) -> Sequence[InputFile]:
    return [save_table(scratch, label, table, limit)]


def _lines(label: str, lines: Iterable[str], scratch: ScratchFolder) -> Sequence[InputFile]:
    def copy(lines: Iterable[str], file: BinaryIO) -> None:
        for number, line in enumerate(lines, 1):
            if not isinstance(line, str):
                raise UsageError(
                    f"collect() reads items as lines of text if the first is a string, "
                    f"but item {number} of {label} is {brief(line)}"
                )
            file.write(line.encode(errors="surrogatepass") + (b"" if line.endswith("\n") else b"\n"))

    return [saved_file(_save(scratch, copy, lines), label)]
