"""Bring an index up to date: index the new and changed files, and merge that into a copy of the old index.

The result is what a fresh build would write, and it takes the old folder's place in one swap.
"""

from __future__ import annotations

import contextlib
import functools
import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import Any, BinaryIO, NamedTuple

from mapmill import InputError, UsageError
from mapmill.api import replacing, run_on_files
from mapmill.jobs.index import index
from mapmill.jobs.index.merging import Merger, aligned_blocks
from mapmill.jobs.index.postings import vocabulary_of
from mapmill.jobs.index.side_files import Description, stamps
from mapmill.jobs.search import sources
from mapmill.jobs.search.catalog import Catalog, file_name, unescape
from mapmill.jobs.search.parts import Part, damaged, parts_of, reading
from mapmill.model.options import Options
from mapmill.model.rejected import REJECTED_FILES, REJECTED_RECORDS
from mapmill.storage import block_checksums, is_url
from mapmill.storage.compression import in_threads
from mapmill.storage.file_filter import FileFilter
from mapmill.storage.listing import InputFile, Selection, copy_stream, list_inputs, listing_of

#: The keywords of `run` that change how the work is done, and not what the index holds.
KEYWORDS = "workers", "memory", "split_size", "task_timeout", "scratch", "cluster", "quiet"
_MOST_THREADS = 4

Create = Callable[[str], BinaryIO]


class Changes(NamedTuple):
    """The names of the files that an update found to be new, changed and deleted."""

    new: list[str]
    changed: list[str]
    deleted: list[str]


def update(index_folder: str | os.PathLike[str], **keywords: Any) -> Changes:
    """Read the index's inputs again, with the settings that it was built with. See KEYWORDS."""
    folder = os.fspath(index_folder)
    if unknown := sorted(keywords.keys() - KEYWORDS):
        raise UsageError(f"an update uses the index's own settings, so it takes no {unknown[0]}")
    old = Catalog(folder)
    options, old_stamps = _how_it_was_built(old, keywords)
    with replacing(folder) as staged:
        files = _list_again(old, options, staged.attempts)
        names, listing = [file.name for file in files], listing_of(files, options)
        new_stamps = stamps(names, listing)
        changes = Changes(
            [name for name in new_stamps if name not in old_stamps],
            [
                name
                for name, stamp in new_stamps.items()
                if name in old_stamps and (stamp is None or stamp != old_stamps[name])
            ],
            [name for name in old_stamps if name not in new_stamps],
        )
        if not any(changes):
            return changes

        outdated = {*changes.new, *changes.changed, *changes.deleted, *_with_bad_records(old, names)}
        added = None
        if to_read := [file for file in files if file.name in outdated]:
            job, place = index(old.words, positions=old.has_positions), os.path.join(staged.attempts, "added")
            run_on_files(job, to_read, place, replace(options, quiet=True))
            added = Catalog(place)

        merger = Merger({*old_stamps, *names}, outdated)
        added_parts: Sequence[Part | None] = parts_of(added.folder, added) if added else [None] * old.parts
        try:
            for old_part, added_part in zip(parts_of(folder, old), added_parts):
                _merge(old_part, added_part, merger, staged.create, options.workers)
        except ValueError:
            raise damaged(folder) from None

        # The side files come last, so that they are made while the disk is still busy with the parts.
        lengths = {name: length for name, length in _lengths(old).items() if name not in outdated}
        lengths |= _lengths(added) if added else {}
        addresses = [file.address for file in files]
        description = Description(
            old.words, old.has_positions, old.parts, old.folder, names, addresses, listing
        )
        for attachment, content in description.side_files(lengths).items():
            with _with_checksums(staged.create, file_name(attachment)) as write:
                write(content)
        _write_rejected(old, added, outdated, names, staged.create)
        if not old.is_current():
            raise UsageError(f"{folder} was replaced during the update: run the update again")
        staged.commit()
    return changes


def _how_it_was_built(old: Catalog, keywords: Mapping[str, Any]) -> tuple[Options, dict[str, str | None]]:
    if old.version == 1:
        raise UsageError(
            f"{old.folder} is an index of version 1, which does not record its inputs: build it again, once"
        )
    parts_of(old.folder, old)
    with reading(old.folder):
        header, old_stamps = sources.read_line(old, sources.HEADER), sources.read_line(old, sources.STAMPS)
    if not header["inputs"]:
        raise UsageError(f"{old.folder} was built from standard input or a pipe, which cannot be read again")
    options = Options.parse({**header["options"], **keywords, "reducers": old.parts})
    inputs = [path if is_url(path) else old.resolve(path) for path in header["inputs"]]
    return replace(options, inputs=inputs), old_stamps


def _list_again(old: Catalog, options: Options, workspace: str) -> list[InputFile]:
    def save(copy_from: Callable[[Any, BinaryIO], None], origin: Any) -> str:
        descriptor, path = tempfile.mkstemp(dir=workspace)
        with open(descriptor, "wb") as file:
            copy_from(origin, file)
        return path

    wanted = FileFilter(options.include, options.exclude)
    selection = Selection(
        wanted, functools.partial(save, shutil.copyfileobj), options.encoding, allows_missing=True
    )
    files = list_inputs(options.inputs, functools.partial(save, copy_stream), selection)
    # The index may lie in the folder that it is an index of.
    files = [
        file
        for file in files
        if not ("part-r-" in file.name and os.path.realpath(os.path.dirname(file.path)) == old.folder)
    ]
    if not files:  # The likely cause is a move or a missing drive, so the index is not emptied.
        raise InputError(f"no files are left in {', '.join(options.inputs)}, so the index stays as it is")
    return files


def _lengths(catalog: Catalog) -> dict[str, int]:
    return dict(zip(map(unescape, catalog.names), catalog.lengths))


def _lines(catalog: Catalog | None, name: str) -> list[bytes]:
    with contextlib.suppress(FileNotFoundError):
        if catalog:
            with open(os.path.join(catalog.folder, name), "rb") as file:
                return file.readlines()
    return []


def _with_bad_records(old: Catalog, names: Sequence[str]) -> set[str]:
    """These files are read again, so that their bad records are listed and count towards the limit."""
    places = {json.loads(line)["place"] for line in _lines(old, REJECTED_RECORDS)}
    paths = {f"/{place.replace(os.sep, '/')}".rpartition(":")[0] for place in places}
    ends = {path[at + 1 :] for path in paths for at, character in enumerate(path) if character == "/"}
    return ends.intersection(names)


def _write_rejected(
    old: Catalog, added: Catalog | None, outdated: set[str], names: Sequence[str], create: Create
) -> None:
    kept = [line for line in _lines(old, REJECTED_FILES) if json.loads(line)["file"] not in outdated]
    places = {name: place for place, name in enumerate(names)}
    left_out = sorted(kept + _lines(added, REJECTED_FILES), key=lambda line: places[json.loads(line)["file"]])
    for name, lines in (REJECTED_FILES, left_out), (REJECTED_RECORDS, _lines(added, REJECTED_RECORDS)):
        if lines:
            with create(name) as file:
                file.writelines(lines)


@contextlib.contextmanager
def _with_checksums(create: Create, name: str) -> Iterator[Callable[[Any], None]]:
    with create(name) as file, create(block_checksums.PREFIX + name) as checksums_file:
        checksums = block_checksums.ChecksumWriter(file)
        yield checksums.write
        checksums_file.write(checksums.finish())


class _CheckedFile:
    """Compares the checksums at the file's end, so that damage does not get new checksums."""

    def __init__(self, path: str | None, stack: contextlib.ExitStack) -> None:
        self._path = path
        self._file = stack.enter_context(open(path, "rb")) if path else io.BytesIO()  # noqa: SIM115
        self._checksums = block_checksums.ChecksumWriter(None)

    def read_into(self, block: memoryview) -> int:
        size = self._file.readinto(block)
        self._checksums.write(block[:size])
        if not size and self._path:
            folder, name = os.path.split(self._path)
            with open(os.path.join(folder, block_checksums.PREFIX + name), "rb") as written:
                if written.read() != self._checksums.finish():
                    raise ValueError(f"{self._path} does not match its checksums")
        return size


def _merge(old: Part, added: Part | None, merger: Merger, create: Create, workers: int | None) -> None:
    paths = [old.postings, added.postings if added else None]
    paths += [old.positions, added.positions if added else None] if old.positions else []
    with contextlib.ExitStack() as stack:
        blocks = aligned_blocks([_CheckedFile(path, stack).read_into for path in paths])
        write_postings, write_positions, write_vocabulary = (
            stack.enter_context(_with_checksums(create, os.path.basename(path))) if path else None
            for path in old
        )
        assert write_postings
        # Reading takes nearly as long as writing, so it has a thread of its own.
        read = stack.enter_context(contextlib.closing(in_threads(lambda _: next(blocks, []), count(), 1)))
        threads = min(workers or os.cpu_count() or 1, _MOST_THREADS)
        for merged in in_threads(merger.merge, takewhile(bool, read), threads):
            write_postings(merged.postings)
            if write_positions:
                write_positions(merged.positions)
            if write_vocabulary:
                write_vocabulary(vocabulary_of(merged.words))
