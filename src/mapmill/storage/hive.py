"""Hive's way to keep a column in the names of folders, as in `sales/day=2026-03-01/`.

A name holds only text. So an output with columns of other types lists those in a file beside its folders.
"""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote

from mapmill import storage
from mapmill.model.errors import InputError

NULL = "__HIVE_DEFAULT_PARTITION__"
TYPES_FILE = "_mapmill-folder-types.json"
#: How to read a value's text, by the name of its type.
PARSERS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "bool": {"true": True, "false": False}.__getitem__,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}
#: What Hive's FileUtils escapes, then what it has also escaped on Windows, which drops a final dot too.
SPECIAL = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]|[ <>|]|\.\Z""")
_PART_NAME = re.compile(r"part-[mr]-\d{5,}\.[\w.]+")


def _percent(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode())


def escaped(text: str | None) -> str:
    return NULL if text is None else SPECIAL.sub(lambda found: _percent(found[0]), text)


def unescaped(name: str) -> str | None:
    return None if name == NULL else unquote(name)


def spellings(texts: Iterable[str | None]) -> dict[str | None, str]:
    """Escape each text so that no two share a folder, even where case and Unicode's forms are ignored.

    Of texts that would, the first keeps its spelling. The others escape whatever differs from the first.
    """
    firsts: dict[str, str] = {NULL.casefold(): NULL}
    spelled: dict[str | None, str] = {None: NULL}
    for text in sorted({text for text in texts if text is not None}):
        first = firsts.setdefault(normalize("NFD", normalize("NFD", text).upper().casefold()), text)
        special = {found.start() for found in SPECIAL.finditer(text)}
        spelled[text] = "".join(
            own if own == other and place not in special else _percent(own)
            for place, (own, other) in enumerate(zip_longest(text, first, fillvalue=""))
        )
    return spelled


def output_folders(path: str) -> list[str]:
    """The folders that could be the output that holds this part file, the highest first."""
    folders = [storage.split(path)[0]]
    while "=" in storage.split(folders[0])[1]:
        folders.insert(0, storage.split(folders[0])[0])
    return folders


class ColumnTypes:
    """Finds the types of a file's folder columns. It looks in each folder only once."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[tuple[str, str], ...]] = {}

    def of(self, path: str) -> tuple[tuple[str, str], ...]:
        """(column, the name of its type), if mapmill wrote the file and some column is not text."""
        is_ours = _PART_NAME.fullmatch(storage.split(path)[1]) and not storage.is_web(path)
        return next(filter(None, map(self._listed_in, output_folders(path)[:-1] if is_ours else ())), ())

    def _listed_in(self, folder: str) -> tuple[tuple[str, str], ...]:
        if folder not in self._found:
            path = storage.join(folder, TYPES_FILE)
            try:
                self._found[folder] = tuple(json.loads(storage.read_whole(path) or "{}").items())
            except PermissionError:  # The user may be allowed only the folders below it.
                self._found[folder] = ()
            except (OSError, ValueError, AttributeError) as error:
                raise InputError(f"cannot read {path}: {error}") from None
        return self._found[folder]
