"""Turn names into sort keys, whose byte order is the order in which the output lists names.

A name of digits sorts as a number, ahead of all other names. So its key starts with a character that
grows with the number of digits, and every other key starts with "~". For an unusual number, such as
`007`, the key holds the plain digits, a tab, and then the name as it was written.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from mapmill import BadRecordError
from mapmill.columns import CharacterRuns, Text, distinct

_LONGEST_SHORT_NUMBER = 60
_NUMBER_TAG, _OTHER_TAG = 64, ord("~")
_SEPARATORS = re.compile("[:\t,\0]")
# A name may contain spaces or bars. But two or more single letters or IDs (B C, u1|u2, 1 2) are a list
# that lacks its commas, and so are three or more Chinese names (张三 李四 王五).
_LETTER_OR_ID = re.compile(r"[A-Za-z]|\w*\d")
_WHOLE_NAME = re.compile(rf"{_LETTER_OR_ID.pattern}|[\u4e00-\u9fff]{{2,4}}")
# The key of a name that is one such run is simply a tag and the name.
_NUMBERS = CharacterRuns("123456789".count, "0123456789".count)
_WORDS = CharacterRuns(re.compile(r"[^\s:,|\0\d]").match, re.compile(r"[^\s:,|\0]").match)


def nobody(rows: int) -> Text:
    """A column of empty names."""
    return Text.repeat("", rows)


def to_sort_key(name: str) -> str:
    """Spaces around a name are dropped. An empty name has an empty key."""
    name = name.strip()
    if name.isdecimal():
        digits = (name if name.isascii() else "".join(str(int(digit)) for digit in name)).lstrip("0") or "0"
        if len(digits) > _LONGEST_SHORT_NUMBER:
            return f"}}{len(digits):010}{digits}\t{name}"
        return chr(_NUMBER_TAG + len(digits)) + (name if digits == name else f"{digits}\t{name}")
    if found := _SEPARATORS.search(name):
        raise BadRecordError(f"the name {name!r} holds a {found[0]!r}; write user:friend,friend")
    parts = name.replace("|", " ").split()
    whole = _WHOLE_NAME if len(parts) > 2 else _LETTER_OR_ID
    if len(parts) > 1 and all(map(whole.fullmatch, parts)):
        raise BadRecordError(f"{name!r} is several names; put commas between friends")
    return name and chr(_OTHER_TAG) + name


def _are_one_run(names: Text, runs: CharacterRuns) -> Any:
    found, whole = runs.find(names), np.zeros(len(names), np.bool_)
    rows = found.parents()
    whole[rows] = found.items.lengths() == names.lengths().take(rows)
    return whole


def to_sort_keys(names: Text) -> Text:
    """The same as `to_sort_key` for every row. Only unusual names go through that function."""
    lengths = names.lengths()
    numbers = _are_one_run(names, _NUMBERS) & (lengths <= _LONGEST_SHORT_NUMBER)
    tags = np.where(numbers, _NUMBER_TAG + lengths, _OTHER_TAG).astype(np.uint8)
    tag_starts = np.arange(len(names))
    keys = Text(tags, tag_starts, tag_starts + (lengths > 0)).joined_with(names)
    rows = np.flatnonzero(~numbers & (lengths > 0))
    rows = rows[~_are_one_run(names.take(rows), _WORDS)]
    if not len(rows):
        return keys
    unique, codes = distinct(names.take(rows))
    return keys.replace_rows(rows, Text.from_list(list(map(to_sort_key, unique))).take(codes))


def to_names(keys: Text) -> Text:
    starts = keys.starts + 1
    if len(with_tab := keys.rows_with_bytes(ord("\t"), ord("\t"))):
        starts[with_tab] = keys.take(with_tab).split("\t").items.starts[1::2]
    return Text(keys.data, np.minimum(starts, keys.ends), keys.ends)
