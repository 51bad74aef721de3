"""Random regular expressions find, compiled or on columns, what `re` finds."""

import random
import re

import pytest
from comparing import compare, seeds

from mapmill.columns import column
from mapmill.columns.patterns import find_all, has_kernel
from mapmill.kernels import kernel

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
        if depth and rng.random() < 0.1:
            behind = "".join(rng.choices(ATOMS, k=rng.randrange(1, 3)))
            return rng.choice(
                [f"(?{rng.choice('=!')}{pattern(rng, depth - 1)})", f"(?<{rng.choice('=!')}{behind})"]
            )
        if depth and rng.random() < 0.35:
            ways = "|".join(pattern(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 3])))
            return f"{rng.choice(['(', '(', '(?:'])}{ways}){rng.choice(REPEATS)}"
        return rng.choice(ATOMS) + rng.choice(REPEATS)

    return "".join(piece() for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3])))


def case(seed):
    rng = random.Random(seed)
    compiled = re.compile(pattern(rng), rng.choice(FLAGS))
    return compiled, [
        "".join(rng.choices("aaabbA11  \n_s\x1c-" + "é水\u017f" * (n > 20), k=rng.randrange(9)))
        for n in range(30)
    ]


def searcher(compiled):
    def mapper(_, text):
        for found in compiled.search(text), compiled.match(text), compiled.fullmatch(text):
            yield None, found and (found.span(), found.groups())

    return mapper


def spanner(compiled):
    return lambda _, text: [(None, [found.span() for found in compiled.finditer(text)])]


def finder(compiled):
    return lambda _, text: [
        (compiled.findall(text), (compiled.split(text), compiled.sub("<水>", text, count=2)))
    ]


@pytest.mark.parametrize("make", [searcher, spanner, finder])
def test_compiled(make):
    cases = list(map(case, seeds(40)))
    assert sum(compare(make(compiled), texts).count(None) for compiled, texts in cases) > len(cases) * 4


@pytest.mark.parametrize("mode", ["compiled", "python", "checked"])
def test_on_columns(mode, monkeypatch):
    monkeypatch.setattr(kernel, "mode", mode)
    cases = [each for each in map(case, seeds(300)) if has_kernel(each[0], "findall")]
    assert len(cases) > len(seeds(300)) / 10
    for compiled, texts in cases:
        assert find_all(column(texts), compiled).to_list() == [
            [m[0] for m in compiled.finditer(text)] for text in texts
        ]


@pytest.mark.parametrize(("source", "text"), [("(?:a|aa)+b", "a" * 60), ("(?:ab)+c", "ab" * 5000)])
def test_a_row_that_takes_too_many_tries_or_too_deep_a_stack_is_left_to_python(source, text):
    hard, easy = compare(finder(re.compile(source)), [text, "abc"])
    assert (hard.problem, easy) == ("a regular expression backtracks too much", None)
