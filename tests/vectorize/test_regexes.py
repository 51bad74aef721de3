"""Random regular expressions find on columns what `re` finds."""

import os
import random
import re

import pytest

from mapmill.columns import column
from mapmill.kernels import kernel
from mapmill.vectorize.operations import Partly, on_columns
from mapmill.vectorize.values import Same

SEEDS = int(os.environ.get("MAPMILL_SEEDS", 400))
ATOMS = [
    "a",
    "b",
    "A",
    "1",
    " ",
    ".",
    r"\d",
    r"\w",
    r"\s",
    r"\S",
    r"\W",
    "[ab]",
    "[^a]",
    r"[^\s1]",
    "\u017f",
    "é",
]
ANCHORS = ["^", "$", r"\b", r"\A", r"\Z", r"\B", "(?=a)"]
REPEATS = ["", "", "", "", "*", "+", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "{2,}"]
FLAGS = [0, 0, 0, 0, re.IGNORECASE, re.DOTALL, re.ASCII, re.MULTILINE]


def pattern(rng, depth=2):
    def piece():
        if rng.random() < 0.1:
            return rng.choice(ANCHORS)
        if depth and rng.random() < 0.35:
            ways = "|".join(pattern(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 3])))
            return f"{rng.choice(['(', '(', '(?:'])}{ways}){rng.choice(REPEATS)}"
        return rng.choice(ATOMS) + rng.choice(REPEATS)

    return "".join(piece() for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3])))


def settled_rows(result, expected, why):
    """How many rows the result settles, once they are known to be right."""
    if result is None:
        return 0
    assert isinstance(result, Partly)
    rows = [row for row, unsettled in enumerate(result.unsettled) if not unsettled]
    found = result.values.to_list()
    assert [found[row] for row in rows] == [expected(row) for row in rows], why
    return len(rows)


def compare(seed):
    rng = random.Random(seed)
    compiled = re.compile(pattern(rng), rng.choice(FLAGS))
    texts = ["".join(rng.choices("aaabbA11  \n_s\x1c-", k=rng.randrange(9))) for _ in range(28)] + [
        "aé1",
        "水 a",
    ]
    given, rows, settled = Same(compiled, len(texts)), column(texts), 0
    for method in "search", "match", "fullmatch":
        if (matches := on_columns(f".{method}", [given, rows])) is None:
            continue
        right = list(map(getattr(compiled, method), texts))
        settled += settled_rows(on_columns("bool", [matches]), lambda row, m=right: bool(m[row]), compiled)
        settled_rows(on_columns(".groups", [matches]), lambda row, m=right: m[row].groups(), compiled)
        for group in range(compiled.groups + 1):
            result = on_columns(".group", [matches, Same(group, len(texts))])
            settled_rows(result, lambda row, m=right, group=group: m[row][group], compiled)
    for method, *more in ("findall",), ("split",), ("sub", "<水>"):
        result = on_columns(f".{method}", [given, *(Same(new, len(texts)) for new in more), rows])
        if result is not None:  # Otherwise `re` itself may take for ever.
            right = [getattr(compiled, method)(*more, text) for text in texts]
            settled += settled_rows(result, right.__getitem__, compiled)
    return settled


@pytest.mark.parametrize("mode", ["compiled", "python", "checked"])
def test_patterns(mode, monkeypatch):
    monkeypatch.setattr(kernel, "mode", mode)
    seeds = range(SEEDS * 2) if mode == "compiled" else range(-SEEDS // 4, 0)
    assert sum(map(compare, seeds)) > len(seeds) * 50


@pytest.mark.parametrize(("source", "text"), [("(?:a|aa)+b", "a" * 60), ("(?:ab)+c", "ab" * 5000)])
def test_a_row_that_takes_too_many_tries_or_too_deep_a_stack_is_left_to_python(source, text):
    result = on_columns(".findall", [Same(re.compile(source), 2), column([text, "abc"])])
    assert result.unsettled.tolist() == [True, False]
