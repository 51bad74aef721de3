"""For `partition_by`, gather each file's chunks from all tasks, and name its folder."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence

from mapmill.formats.rows.partitioning import NO_VALUE, FolderValues
from mapmill.model.errors import JobError
from mapmill.runtime.output.parts import MAIN_OUTPUT, Part, Parts
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.paging import ChunkLists
from mapmill.shuffle.spool import Disk, Held
from mapmill.storage import hive

MOST_FOLDERS, MOST_FILES = 10_000, 100_000
#: Without reducers, this many pieces of input share each folder's file, or there would be many tiny ones.
_PIECES_IN_A_FILE = 64


def part_in_folder(part: Part) -> Part:
    return part._replace(number=part.number // _PIECES_IN_A_FILE) if part.side == "m" else part


def check_folder_count(names: Sequence[str], count: int) -> None:
    if count > MOST_FOLDERS:
        raise JobError(
            f"partition_by={','.join(names)} would make more than {MOST_FOLDERS:,} folders. "
            "Choose a column with fewer values, such as the month of a date"
        )


def in_folders(parts: Parts, names: Sequence[str], scratch: Disk) -> Parts:
    """Each part once, with its folder. Any task may add to any folder, so this waits for them all."""
    folders: set[FolderValues] = set()
    types: dict[str, str] = {}
    without_rows = None
    with contextlib.closing(ChunkLists[Part](scratch)) as lists:
        for part, chunks in parts:
            if part.output != MAIN_OUTPUT:
                yield part, chunks
            elif not part.folder_values:
                without_rows = without_rows or part
            else:
                if part.folder_values not in folders:
                    folders.add(part.folder_values)
                    check_folder_count(names, len(folders))
                    _note_types(names, part.folder_values, types)
                lists.extend(part, chunks)
                _check_file_count(len(lists.chunks))
    spellings = [hive.spellings(value.text for value in level) for level in zip(*folders)]
    for part, chunks in lists.chunks.items():
        spelled = (spelling[value.text] for spelling, value in zip(spellings, part.folder_values))
        yield part._replace(folder="".join(map("{}={}/".format, names, spelled))), chunks
    if without_rows and not folders:  # A folder with no file in it is an error to most readers.
        yield without_rows, []
    if set(types.values()) - {"str"}:
        listed = json.dumps(types, sort_keys=True).encode() + b"\n"
        yield Part(hive.TYPES_FILE, "", 0), [Chunk(Held(listed, None), 0, len(listed))]


def _note_types(names: Sequence[str], values: FolderValues, types: dict[str, str]) -> None:
    for name, value in zip(names, values):
        if value != NO_VALUE and types.setdefault(name, value.type_name) != value.type_name:
            both = " and ".join(sorted([types[name], value.type_name]))
            raise JobError(f"the column {name} holds both {both}. To name folders, it must have one type")


def _check_file_count(count: int) -> None:
    if count > MOST_FILES:
        raise JobError(
            f"partition_by would make more than {MOST_FILES:,} files. Each reducer writes one in each folder "
            "that it has rows for, so use fewer reducers, or with none, a larger --split-size"
        )
