"""The files that a job's code names, such as a table that `setup` opens. --resume needs them unchanged.

Any short text in the code or its values is taken for a name if there is such a file. A wrong guess only
makes a job start afresh. A name that is put together while the job runs is not seen.
"""

from __future__ import annotations

import dis
import os
import re
import stat
import zlib
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path, PurePath
from types import CodeType

_LONGEST_NAME = 1000
_SMALL_FILE = 1 << 18
#: A large table of words is not searched for names.
_MOST_VALUES = 2000


class Names:
    def __init__(self) -> None:
        self._in_code: set[str] = set()
        self._in_values: set[str] = set()
        self._written: set[str] = set()

    def add_value(self, value: str | PurePath) -> None:
        if len(self._in_values) < _MOST_VALUES or isinstance(value, PurePath):
            self._in_values.add(str(value))

    def add_code(self, code: CodeType) -> None:
        """Note the code's strings. A file that the job writes, as in `open("log", "a")`, is expected to
        change.
        """
        constants = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_CONST")
        texts = [constant for constant in constants if type(constant) is str]
        self._in_code.update(texts)
        self._written.update(name for name, mode in pairwise(texts) if re.fullmatch("[wax][bt+]*", mode))

    def states(self, sources: Iterable[Path]) -> dict[str, list[int]]:
        """By path. A name is looked for in the working folder, and beside each source file."""
        names = (self._in_code | self._in_values) - self._written
        folders = {Path(), *(source.parent for source in sources)}
        paths = {str(folder / name) for name in names if len(name) < _LONGEST_NAME for folder in folders}
        return {path: state for path in sorted(paths) if (state := _state_of(path))}


def are_unchanged(states: Mapping[str, list[int]]) -> bool:
    """A file that is gone counts as unchanged: a step that needs it fails, so it cannot mix old and new."""
    return all(_state_of(path) in (state, None) for path, state in states.items())


def _state_of(path: str) -> list[int] | None:
    """A small file's state is its checksum, so that saving it again unchanged makes no difference."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        is_small = 0 < status.st_size <= _SMALL_FILE  # Those in /proc have no size, and always change.
        return [status.st_size, zlib.crc32(Path(path).read_bytes()) if is_small else status.st_mtime_ns]
    except (OSError, ValueError):
        return None
