"""Parse a regular expression into a small tree, for code that analyses or compiles patterns.

This is the only module that uses the private parser of `re`. That parser decides what the syntax
means and which characters are in a class, so no analysis can disagree with `re` about either.
Whatever this module does not recognize becomes `Unsupported`, which callers must leave to `re`.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, TypeAlias

from mapmill.model.records import record


@record
class Character:
    """One character of a class, such as `a`, `.`, `\\w` or `[^0-9]`."""

    _parsed: Any
    _flags: int

    @property
    def literal(self) -> str | None:
        """The only character that it matches, if it is written as that character."""
        operation, argument = self._parsed
        return chr(argument) if str(operation) == "LITERAL" and not self._flags & re.IGNORECASE else None

    def alone(self) -> re.Pattern[str]:
        """A pattern that matches one character of the class."""
        state = _parser.State()
        state.flags = self._flags
        alone: re.Pattern[str] = _compiler.compile(_parser.SubPattern(state, [self._parsed]))
        return alone


@record
class Repeat:
    body: Nodes
    least: int
    #: None if there is no upper limit.
    most: int | None
    is_greedy: bool


@record
class Group:
    """A capturing group. A group that does not capture leaves no node of its own."""

    body: Nodes
    number: int


@record
class Alternatives:
    branches: tuple[Nodes, ...]


@record
class Start:
    """The start of the text."""


@record
class End:
    """The end of the text. `$` also matches before a line feed that ends the text."""

    allows_line_feed: bool


@record
class WordBoundary:
    """`\\b`, or `\\B` if negated. `word` is the class `\\w` under the pattern's flags."""

    word: Character
    is_negated: bool


@record
class Atomic:
    """A look-around, an atomic group or a possessive repeat. A match never backtracks into its body."""

    body: Nodes


@record
class LookAround(Atomic):
    #: How many characters before the present position its body starts.
    behind: int
    is_negated: bool


@record
class Unsupported:
    """A back-reference, a conditional, a group with flags of its own, or a multi-line anchor."""


Node: TypeAlias = (
    Character | Repeat | Group | Alternatives | Start | End | WordBoundary | Atomic | Unsupported
)
#: Nodes that must match one after another.
Nodes: TypeAlias = tuple[Node, ...]


def parse(pattern: re.Pattern[str]) -> Nodes:
    """
    >>> letter, digits = parse(re.compile(r"a\\d{2,}"))
    >>> letter.literal, digits.least, digits.most, bool(digits.body[0].alone().match("7"))
    ('a', 2, None, True)
    """
    with warnings.catch_warnings(action="ignore"):  # Python gave these warnings when it compiled the pattern.
        parsed = _parser.parse(pattern.pattern, pattern.flags)
    return _nodes(parsed, parsed.state.flags)


def _nodes(parsed: Any, flags: int) -> Nodes:
    return tuple(node for item in parsed for node in _translate(item, flags))


def _translate(item: Any, flags: int) -> Nodes:
    match str(item[0]), item[1]:
        case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN", _:
            return (Character(item, flags),)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT" as kind, (least, most, body):
            limit = None if most == _parser.MAXREPEAT else most
            repeat = Repeat(_nodes(body, flags), least, limit, is_greedy=kind != "MIN_REPEAT")
            return (Atomic((repeat,)) if kind == "POSSESSIVE_REPEAT" else repeat,)
        case "SUBPATTERN", (number, 0, 0, body):
            return _nodes(body, flags) if number is None else (Group(_nodes(body, flags), number),)
        case "BRANCH", (_, branches):
            return (Alternatives(tuple(_nodes(branch, flags) for branch in branches)),)
        case "ASSERT" | "ASSERT_NOT" as kind, (direction, body):
            return (LookAround(_nodes(body, flags), body.getwidth()[0] * (direction < 0), kind != "ASSERT"),)
        case "ATOMIC_GROUP", body:
            return (Atomic(_nodes(body, flags)),)
        case "AT", place:
            return (_anchor(str(place), flags),)
    return (Unsupported(),)


def _anchor(place: str, flags: int) -> Node:
    is_multiline = flags & re.MULTILINE
    if place in ("AT_BOUNDARY", "AT_NON_BOUNDARY"):
        return WordBoundary(Character(_parser.parse(r"\w")[0], flags), place == "AT_NON_BOUNDARY")
    if place == "AT_BEGINNING_STRING" or (place == "AT_BEGINNING" and not is_multiline):
        return Start()
    if place == "AT_END_STRING" or (place == "AT_END" and not is_multiline):
        return End(allows_line_feed=place == "AT_END")
    return Unsupported()


def walk(nodes: Nodes) -> Iterator[Node]:
    """Every node of the tree, each before its children."""
    for node in nodes:
        yield node
        if isinstance(node, Repeat | Group | Atomic):
            yield from walk(node.body)
        elif isinstance(node, Alternatives):
            for branch in node.branches:
                yield from walk(branch)


def may_be_empty(nodes: Nodes) -> bool:
    """False only if every match is known to hold at least one character."""

    def node_may_be_empty(node: Node) -> bool:
        match node:
            case Repeat():
                return not node.least or may_be_empty(node.body)
            case Group():
                return may_be_empty(node.body)
            case Alternatives():
                return any(map(may_be_empty, node.branches))
        return not isinstance(node, Character)

    return all(map(node_may_be_empty, nodes))
