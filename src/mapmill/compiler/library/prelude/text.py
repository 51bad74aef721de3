"""The rarer methods of str, `repr`, `json.dumps`, and what is done with a pattern's matches."""

from __future__ import annotations

import csv
from typing import Any

from mapmill.compiler.library.prelude.lists import slice_of_list
from mapmill.compiler.library.prelude.primitives import (
    around_match,
    as_int,
    as_list,
    as_text,
    each_type,
    is_json,
    is_mapping,
    is_text,
    joined_fields,
    json_text,
    unsure,
)


def str_ljust(text: Any, width: Any, fill: Any = " ", /) -> Any:
    if len(as_text(fill)) != 1:
        raise TypeError
    return text + fill * (width - len(text))


def str_rjust(text: Any, width: Any, fill: Any = " ", /) -> Any:
    if len(as_text(fill)) != 1:
        raise TypeError
    return fill * (width - len(text)) + text


def centred(text: Any, width: Any, fill: Any) -> Any:
    return (fill * ((width - len(text)) // 2) + text).ljust(width, fill)


def str_center(text: Any, width: Any, fill: Any = " ", /) -> Any:
    """Unlike a format, it may put the odd character on the left."""
    margin = width - len(text)
    return (as_text(fill) * (margin // 2 + (margin & width & 1)) + text).ljust(width, fill)


def with_sign(text: Any) -> Any:
    return text if text.startswith("-") else "+" + text


def str_removeprefix(text: Any, prefix: Any, /) -> Any:
    return text[len(prefix) :] if text.startswith(as_text(prefix)) else text


def str_removesuffix(text: Any, suffix: Any, /) -> Any:
    return text[: len(text) - len(suffix)] if text.endswith(as_text(suffix)) else text


def str_rsplit(text: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
    if sep is None:
        return [part[::-1] for part in text[::-1].split(None, maxsplit)][::-1]
    parts, sep, maxsplit = [], as_text(sep), as_int(maxsplit)
    while maxsplit and sep in text:
        text, _, last = text.rpartition(sep)
        parts.append(last)
        maxsplit -= 1
    if not sep:
        raise ValueError
    parts.append(text)
    return parts[::-1]


def str_splitlines(text: Any) -> Any:
    if not text.replace("\n", "").replace("\t", "").isprintable():
        unsure("the text has unusual line ends")
    return text.removesuffix("\n").split("\n") if text else []


def translated(text: Any, table: Any, /) -> Any:
    if type(table) is not dict:
        unsure("only a dict is compiled as a table")
    changed = (table.get(ord(character), character) for character in text)
    return "".join(chr(new) if isinstance(new, int) else new for new in changed if new is not None)


def slice_of_str(text: Any, start: Any, stop: Any, step: Any) -> Any:
    return "".join(slice_of_list(list(text), start, stop, step))


def repr_of_str(text: Any) -> Any:
    if "\\" in text or not text.isprintable() or ("'" in text and '"' in text):
        unsure("the repr of this text needs escapes")
    return '"' + text + '"' if "'" in text else "'" + text + "'"


def repr_of_list(items: Any) -> Any:
    return "[" + ", ".join([repr(item) for item in items]) + "]"


def repr_of_dict(table: Any) -> Any:
    return "{" + ", ".join([repr(key) + ": " + repr(value) for key, value in table.items()]) + "}"


def dumps_(
    obj: Any,
    *,
    ensure_ascii: Any = True,
    separators: Any = (", ", ": "),
    sort_keys: Any = False,
    default: Any = None,
) -> Any:
    """A value that `default` would get makes the record fall back."""
    comma, colon = separators
    is_usual = not sort_keys and ((comma == ", " and colon == ": ") or (comma == "," and colon == ":"))

    def name_of(key: Any) -> Any:
        if not isinstance(key, (str, int, float)) and key is not None:
            raise TypeError
        return text_of(key) if isinstance(key, str) else '"' + text_of(key) + '"'

    def text_of(value: Any) -> Any:
        if is_json(value):
            if not is_usual and isinstance(value, (list, dict)):
                unsure("these options are not compiled for parsed JSON")
            return json_text(value, bool(ensure_ascii), comma == ", ")
        return each_type(value, text_of_one)

    def text_of_one(value: Any) -> Any:
        if is_json(value):
            return text_of(value)
        if is_mapping(value):
            keys = sorted(value) if sort_keys else list(value)
            return (
                "{"
                + comma.join([each_type(key, name_of) + colon + text_of(value[key]) for key in keys])
                + "}"
            )
        if not isinstance(value, (list, tuple)):
            raise TypeError
        return "[" + joined_fields(value, comma, text_of) + "]"

    return text_of(obj)


def DictReader_(f: Any, fieldnames: Any, *, delimiter: Any = ",") -> Any:
    return (_named(row, as_list(fieldnames)) for row in csv.reader(f, delimiter=delimiter) if row)


def _named(row: Any, names: Any) -> Any:
    if len(row) != len(names):
        unsure("a row of CSV has more or fewer fields than names")
    return dict(zip(names, row))


def joined_items(items: Any, separator: Any, text_of: Any) -> Any:
    return separator.join([text_of(item) for item in items])


def all_matches(matches: Any, groups: Any) -> Any:
    return [
        match[0] if not groups else match.groups("")[0] if groups == 1 else match.groups("")
        for match in matches
    ]


def split_at_matches(matches: Any, rest: Any) -> Any:
    parts = []
    for match in matches:
        before, rest = around_match(rest, match)
        parts.append(before)
        parts.extend(match.groups())
    parts.append(rest)
    return parts


def replace_matches(matches: Any, new: Any, rest: Any) -> Any:
    if is_text(new) and "\\" in new:
        unsure("a backslash in a replacement is not compiled")
    parts = []
    for match in matches:
        before, rest = around_match(rest, match)
        parts.append(before)
        parts.append(new if is_text(new) else as_text(new(match)))
    parts.append(rest)
    return "".join(parts)


def match_start(match: Any, group: Any = 0, /) -> Any:
    return match.span(group)[0]


def match_end(match: Any, group: Any = 0, /) -> Any:
    return match.span(group)[1]


def normalize_(form: Any, text: Any, /) -> Any:
    if form not in ("NFC", "NFD", "NFKC", "NFKD") or not as_text(text).isascii():
        unsure("unicodedata.normalize is compiled only for ASCII")
    return text


def only_ascii(text: Any) -> Any:
    return text if text.isascii() else "".join([each for each in text if each.isascii()])


def capwords_(s: Any) -> Any:
    return " ".join([word.capitalize() for word in as_text(s).split()])


def unescape_(s: Any) -> Any:
    """For `html`, with the few entities that programs write."""
    names = "amp", "lt", "gt", "quot", "#39", "#x27"
    first, *others = as_text(s).split("&")
    for other in others:
        name, end, rest = other.partition(";")
        if end and name in names:
            first += "&<>\"''"[names.index(name)] + rest
        elif other[:1] in ("", " "):
            first += "&" + other
        else:
            unsure("an entity of HTML is not one of the commonest")
    return first


def text_of_timedelta(span: Any) -> Any:
    seconds = span.seconds
    text = f"{seconds // 3600}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
    if span.days:
        text = f"{span.days} day{'' if abs(span.days) == 1 else 's'}, {text}"
    return f"{text}.{span.microseconds:06d}" if span.microseconds else text
