"""Hadoop's lists of paths, with their commas and {a,b} choices."""

from __future__ import annotations

import os
import re

from mapmill.storage import is_web
from mapmill.storage.listing import is_missing


def expand(argument: str) -> list[str]:
    """The INPUT arguments that one -input stands for."""
    if os.path.lexists(argument):
        return [argument]
    paths = []
    for entry in _split_at_commas(argument):
        choices = _choices(entry.replace("[^", "[!"))
        # As in Hadoop, it is enough that one choice matches.
        if len(choices) > 1 and not is_web(entry):
            choices = [choice for choice in choices if not is_missing(choice)] or choices
        paths += choices
    return paths


def _split_at_commas(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character == "{") - (character == "}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return list(filter(None, parts))


def _choices(pattern: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return sorted({path for word in braces[1].split(",") for path in _choices(before + word + after)})
