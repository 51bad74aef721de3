"""Friend lists as people type them, and names in a form whose byte order is the order of names.

A name of digits sorts as a number, ahead of all other names. Its form starts with a character for
its length; any other form starts with "~". Where that is not enough, the name follows after a tab.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from mapmill import BadRecordError
from mapmill.columns import Text, distinct

_LONGEST_SHORT_NUMBER = 60
_ASCII_PUNCTUATION = str.maketrans("：，、；", ":,,;")
_TRAILING_COMMENT = re.compile(r"\s#(\s|$)|(?<=[^\s,:])\s+#(?!\d)")
_USER_AND_FRIENDS = re.compile(r"\s*([^:\t]*)(?:\t\s*:|[:\t])(.*)", re.DOTALL)
_SEPARATORS = re.compile("[:\t,;]")


def content_of(line: str) -> str:
    """A line without its comment, and with full-width punctuation as ASCII."""
    if not line.isascii():
        line = line.translate(_ASCII_PUNCTUATION)
    if "#" in line:
        return "" if line.lstrip().startswith("#") else _TRAILING_COMMENT.split(line, 1)[0]
    return line


def split_lists(lines: Iterable[str]) -> tuple[Text, Text]:
    """Each line's user, and its friends with their commas. Blank lines and comments are left out."""
    users, lists = [], []
    for line in map(content_of, lines):
        if parts := _USER_AND_FRIENDS.match(line):
            if parts[1].strip():
                users.append(parts[1])
                lists.append(parts[2])
            elif line.strip():
                raise BadRecordError("no user comes before the friends")
        elif line.strip():
            raise BadRecordError("no ':' or tab follows the user; write user:friend,friend")
    return Text.from_list(users), Text.from_list(lists)


def _form(name: str) -> str:
    name = name.strip()
    if name.isdecimal():
        digits = (name if name.isascii() else "".join(str(int(digit)) for digit in name)).lstrip("0") or "0"
        if len(digits) > _LONGEST_SHORT_NUMBER:
            return f"}}{len(digits):010}{digits}\t{name}"
        return chr(64 + len(digits)) + (name if digits == name else f"{digits}\t{name}")
    if found := _SEPARATORS.search(name):
        raise BadRecordError(f"the name {name!r} holds a {found[0]!r}; write user:friend,friend")
    return name and f"~{name}"


def to_forms(names: Text) -> Text:
    """Spaces around a name are dropped. An empty name has an empty form."""
    unique, codes = distinct(names)
    return Text.from_list(list(map(_form, unique))).take(codes)


def to_names(forms: Text) -> Text:
    starts = forms.starts + 1
    if len(long := forms.rows_with_bytes(9, 9)):
        starts[long] = forms.take(long).split("\t").items.starts[1::2]
    return Text(forms.data, np.minimum(starts, forms.ends), forms.ends)
