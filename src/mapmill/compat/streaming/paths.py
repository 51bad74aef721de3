"""Hadoop's lists of paths, with their commas and {a,b} choices."""

from __future__ import annotations

import glob
import os
import re

from mapmill.storage import is_url


def expand(argument: str) -> list[str]:
    """The INPUT arguments that one -input stands for."""
    if os.path.lexists(argument):
        return [argument]
    paths = []
    for entry in _split_at_commas(argument):
        choices = _choices(entry.replace("[^", "[!"))
        # As in Hadoop, it is enough that one choice matches.
        paths += [c for c in choices if is_url(c) or os.path.lexists(c) or glob.glob(c)] or choices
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
