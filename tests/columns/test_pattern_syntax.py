"""The tree that mapmill makes from the private parser of `re`. These tests fail if that parser changes."""

import re

import pytest
from support import ROOT

from mapmill.columns.patterns import syntax
from mapmill.columns.patterns.syntax import (
    Alternatives,
    Atomic,
    End,
    Group,
    LookAround,
    Repeat,
    Start,
    Unsupported,
    WordBoundary,
)


def parse(source):
    return syntax.parse(re.compile(source))


A, B, WORD = parse(r"ab\w")


@pytest.mark.parametrize(
    ("source", "nodes"),
    [
        ("(?:a)b", [A, B]),
        ("a*b{2,3}?", [Repeat((A,), 0, None, True), Repeat((B,), 2, 3, False)]),
        ("(a)(?P<name>b)", [Group((A,), 1), Group((B,), 2)]),
        ("ab|b", [Alternatives(((A, B), (B,)))]),
        (r"^\A$\Z", [Start(), Start(), End(True), End(False)]),
        (r"\b\B", [WordBoundary(WORD, False), WordBoundary(WORD, True)]),
        ("(?=a)(?<!b)(?>a)", [LookAround((A,), 0, False), LookAround((B,), 1, True), Atomic((A,))]),
        ("a++", [Atomic((Repeat((A,), 1, None, True),))]),
        (r"(a)\1(?(1)a|b)(?i:a)", [Group((A,), 1), Unsupported(), Unsupported(), Unsupported()]),
        (r"(?m)^$\A", [Unsupported(), Unsupported(), Start()]),
    ],
)
def test_each_kind_of_syntax(source, nodes):
    assert list(parse(source)) == nodes


@pytest.mark.parametrize("flags", ["", "(?i)", "(?a)", "(?s)"])
@pytest.mark.parametrize("source", ["k", "[^k]", ".", r"\w", r"[^\sa-c]"])
def test_a_class_has_the_characters_that_re_gives_it(source, flags):
    [character] = parse(flags + source)
    text = "kK\u212aaé \n1"
    assert list(filter(character.alone().match, text)) == re.findall(flags + source, text)
    assert character.literal == ("k" if source == "k" and flags != "(?i)" else None)


def test_which_patterns_may_match_nothing():
    sources = ["", "a?", r"\b", "(a|)", "(?:a*)+", "a", "a?b", "(a|bb)+"]
    assert [syntax.may_be_empty(parse(source)) for source in sources] == [True] * 5 + [False] * 3


def test_no_other_module_uses_the_private_parser():
    private = re.compile(r"from re import .*\b_|\bre\._|\bsre_")
    users = [path.name for path in (ROOT / "src").rglob("*.py") if private.search(path.read_text("utf-8"))]
    assert users == ["syntax.py"]
