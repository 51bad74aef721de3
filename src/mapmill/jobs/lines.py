"""The built-in jobs read lines of text, whichever input format gives them."""

from __future__ import annotations

from mapmill import UsageError
from mapmill.columns import Column, Text


def as_lines(values: Column) -> Text:
    if not isinstance(values, Text):
        raise UsageError("the built-in jobs read lines of text, which this input format does not give")
    return values
