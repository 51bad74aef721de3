"""Encode a batch of pairs for an output format, and name the pair that the format cannot hold."""

from __future__ import annotations

import re
from typing import Any

from mapmill.columns import Column
from mapmill.columns.arrays import UnwritableError, array_items, is_array
from mapmill.columns.building import from_list
from mapmill.formats.base import Encoded, OutputFormat
from mapmill.model.errors import JobError, brief

_SURROGATE = re.compile("[\ud800-\udfff]")
_REFUSALS = UnwritableError, UnicodeEncodeError


def encode_pairs(output_format: OutputFormat, keys: Column, values: Column, errors: str) -> Encoded:
    """Encode a batch. If the format refuses it, find the pair at fault by halving, and raise JobError.

    With `errors="replace"`, half of a surrogate pair becomes U+FFFD if the format cannot hold it.
    """
    try:
        return output_format.encode(keys, values)
    except _REFUSALS as error:
        refusal = error
    if errors == "replace" and isinstance(refusal, UnicodeEncodeError):
        pairs = [_mended(output_format, pair) for pair in zip(keys, values)]
        keys, values = map(from_list, zip(*pairs))
        return encode_pairs(output_format, keys, values, "strict")
    while len(keys) > 1:
        middle = len(keys) // 2
        half = (
            slice(middle) if _refusal(output_format, keys[:middle], values[:middle]) else slice(middle, None)
        )
        keys, values = keys[half], values[half]
    refusal = _refusal(output_format, keys, values) or refusal
    subject = (
        f"the value {brief(values[0])}" if keys[0] is None else f"the output for the key {brief(keys[0])}"
    )
    if isinstance(refusal, UnicodeEncodeError):
        raise JobError(
            f"{subject} holds text that is not valid Unicode, such as half of an emoji. "
            "Write U+FFFD in its place with --errors replace, or use --output-format jsonl"
        )
    raise JobError(f"cannot write {subject}: {refusal}")


def _refusal(output_format: OutputFormat, keys: Column, values: Column) -> Any:
    try:
        output_format.encode(keys, values)
    except _REFUSALS as error:
        return error
    return None


def _mended(output_format: OutputFormat, pair: tuple[Any, Any]) -> Any:
    """Replace a pair's surrogates only if the format refuses that pair, so the result is the same in any
    batch.
    """
    found: list[str] = []
    mended = _without_surrogates(pair, found)
    return mended if found and _refusal(output_format, from_list(pair[:1]), from_list(pair[1:])) else pair


def _without_surrogates(value: Any, found: list[str]) -> Any:
    if is_array(value.__class__):
        value = array_items(value)
    if isinstance(value, str) and _SURROGATE.search(value):
        found.append(value)
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return dict(_without_surrogates(item, found) for item in value.items())
    if isinstance(value, tuple | list):
        items = [_without_surrogates(item, found) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value
