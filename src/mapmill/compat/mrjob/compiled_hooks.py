"""A hook with its protocols around it, as one plain function on text. These are compiled, and never called.

Each does to valid UTF-8 what its namesake in `protocol`, `line_stages` or `json_stages` does to bytes.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from mapmill.compat.mrjob import protocol

Function = Callable[..., Any]


def _read_json(line: str) -> tuple[Any, Any]:
    key, value = line.rstrip("\r\n").split("\t", 1)
    return json.loads(key), json.loads(value)


def _read_text(line: str) -> tuple[Any, Any]:
    key, tab, value = line.rstrip("\r\n").partition("\t")
    return key, value if tab else None


def _write_text(key: Any, value: Any) -> str:
    if key is None or value is None:
        return "" if key is None and value is None else "".join([value if key is None else key])
    return "\t".join([key, value])


READERS: dict[type, Function] = {
    protocol.JSONProtocol: _read_json,
    protocol.JSONValueProtocol: lambda line: (None, json.loads(line)),
    protocol.TextProtocol: _read_text,
    protocol.TextValueProtocol: lambda line: (None, line),
}
WRITERS: dict[type, Function] = {
    protocol.JSONProtocol: lambda key, value: json.dumps(key) + "\t" + json.dumps(value),
    protocol.JSONValueProtocol: lambda key, value: json.dumps(value),
    protocol.ReprProtocol: lambda key, value: repr(key) + "\t" + repr(value),
    protocol.ReprValueProtocol: lambda key, value: repr(value),
    protocol.TextProtocol: _write_text,
    protocol.TextValueProtocol: lambda key, value: "".join([value]),
}


def read_last_text_value(line: str) -> tuple[None, str]:
    """For a later step's lines. The first step's have lost their ends already."""
    return None, line.rstrip("\r\n")


def read_json_group(key: str, values: Iterator[Any]) -> tuple[Any, Iterator[Any]]:
    return json.loads(key), (json.loads(value) if isinstance(value, str) else value for value in values)


def as_json_pairs(keeps_numbers: bool) -> Function:
    def encode(key: Any, value: Any) -> Iterator[tuple[str, Any]]:
        is_kept = keeps_numbers and isinstance(value, (int, float)) and not isinstance(value, bool)
        yield json.dumps(key), value if is_kept else json.dumps(value)

    return encode


def as_lines(write: Function, to_shuffle: bool, with_tab: bool) -> Function:
    def encode(key: Any, value: Any) -> Iterator[tuple[str | None, str]]:
        for line in write(key, value).split("\n"):
            if to_shuffle:
                before, tab, _ = line.partition("\t")
                yield before + tab if with_tab else before, line
            else:
                yield None, line

    return encode


def around(hook: Function, read: Function, encode: Function, is_mapper: bool) -> Function:
    def call(first: Any, second: Any) -> Iterator[Any]:
        key, value = read(second) if is_mapper else read(first, second)
        if (pairs := hook(key, value)) is not None:
            for key, value in pairs:
                yield from encode(key, value)

    return call
