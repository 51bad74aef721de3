"""Friend lists that a spreadsheet saved from two columns, as in `Ann,"Bo,Cai"`.

A user with one friend is saved as `Bo,Ann`, which could as well be a line of an edge list. So the file as
a whole decides: it is a spreadsheet's if a line near its start has a list as its second cell.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from mapmill.columns import Text
from mapmill.formats import TextInput
from mapmill.formats.text.guessing import by_encoding

_HEAD_BYTES = 1 << 18
_FIRST_CELL = r'(?:"[^":\t\n]*+"|[^",;:\t\n#]*+)'
# Where cells are separated by semicolons, a list with commas needs no quotes.
_WITH_A_LIST = re.compile(rf'^{_FIRST_CELL}(?:[,;] ?"[^"\n]*[,;]|;[^;:\t\n]*,)'.encode(), re.MULTILINE)
_DELIMITER = re.compile(rf"^({_FIRST_CELL})[,;] *")


@dataclass(frozen=True)
class FriendListInput(TextInput):  # type: ignore[misc]
    """Lines of text. In a spreadsheet's file, a tab takes the place of the delimiter after the user."""

    is_a_default = True

    def read(self, pieces: Sequence[Any], settings: Any) -> Iterator[Any]:
        for alike in by_encoding(pieces, settings):
            yield from self._read(*alike)

    def _read(self, pieces: Sequence[Any], settings: Any) -> Iterator[Any]:
        for is_spreadsheet, alike in groupby(pieces, lambda piece: self._is_spreadsheet(piece, settings)):
            for records in super().read(list(alike), settings):
                if is_spreadsheet:
                    lines = [_DELIMITER.sub(r"\1\t", line) for line in records.values]
                    records = replace(records, values=Text.from_list(lines))
                yield records

    def _is_spreadsheet(self, piece: Any, settings: Any) -> bool:
        head = replace(piece, start=0, stop=min(piece.file.size, _HEAD_BYTES), decoded=None)
        with contextlib.closing(TextInput(decode=False).read([head], settings)) as batches:
            first = next(batches, None)
        return first is not None and bool(_WITH_A_LIST.search(first.values.suffixed("\n").data.data))
