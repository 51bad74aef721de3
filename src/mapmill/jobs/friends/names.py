"""People's names in a form whose byte order is the order of names.

A name of digits sorts as a number, ahead of all other names. Its form starts with a character for
its length; any other form starts with "~". Where that is not enough, the name follows after a tab.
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
# One name may have spaces or bars, but not between two of the first kind (B C, u1|u2, 1 2) or three
# of the second (张三 李四 王五).
_LETTER_OR_ID = re.compile(r"[A-Za-z]|\w*\d")
_WHOLE_NAME = re.compile(rf"{_LETTER_OR_ID.pattern}|[\u4e00-\u9fff]{{2,4}}")
# Names that need no more than their tag in front.
_NUMBERS = CharacterRuns("123456789".count, "0123456789".count)
_WORDS = CharacterRuns(re.compile(r"[^\s:,|\0\d]").match, re.compile(r"[^\s:,|\0]").match)


def to_form(name: str) -> str:
    """Spaces around a name are dropped. An empty name has an empty form."""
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


def to_forms(names: Text) -> Text:
    """`to_form` for every row."""
    lengths = names.lengths()
    numbers = _are_one_run(names, _NUMBERS) & (lengths <= _LONGEST_SHORT_NUMBER)
    tags = np.where(numbers, _NUMBER_TAG + lengths, _OTHER_TAG).astype(np.uint8)
    tag_starts = np.arange(len(names))
    forms = Text(tags, tag_starts, tag_starts + (lengths > 0)).joined_with(names)
    rows = np.flatnonzero(~numbers & (lengths > 0))
    rows = rows[~_are_one_run(names.take(rows), _WORDS)]
    if not len(rows):
        return forms
    unique, codes = distinct(names.take(rows))
    return forms.replace_rows(rows, Text.from_list(list(map(to_form, unique))).take(codes))


def to_names(forms: Text) -> Text:
    starts = forms.starts + 1
    if len(long := forms.rows_with_bytes(9, 9)):
        starts[long] = forms.take(long).split("\t").items.starts[1::2]
    return Text(forms.data, np.minimum(starts, forms.ends), forms.ends)
