"""Regular expressions, on the matcher that columns use too.

That matcher takes one byte for each character. Other text than ASCII is first transliterated: characters that
the pattern cannot tell apart become the same byte.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapmill.columns.patterns import STACK_WORDS, Steps, steps_of
from mapmill.columns.patterns.matching import GIVEN_UP, allowance, next_match
from mapmill.compiler.captures import Captured
from mapmill.compiler.emitter import Emitter, Label
from mapmill.compiler.library.iterators import Iterator
from mapmill.compiler.library.registry import FUNCTIONS, Invocable, function, method
from mapmill.compiler.library.text import joined
from mapmill.compiler.native import text as native
from mapmill.compiler.types import NOTHING, STR, MatchOf, Value, number, static, tuple_of
from mapmill.kernels.ir import Condition, Word
from mapmill.kernels.translate import Array


class _Transliteration:
    """Gives each character beyond ASCII the byte of its classes, and adds that byte to those classes."""

    def __init__(self, steps: Steps) -> None:
        self._steps, self._bytes = steps, dict[bytes, int]()
        self.classes = steps.classes.copy()

    def __call__(self, characters: str) -> Iterable[int]:
        if characters.isascii():
            return characters.encode()
        memberships = self._steps.memberships(characters).T
        if (memberships == memberships[0]).all():  # Most pages of Chinese characters are all alike.
            return [self._byte_of(memberships[0])] * len(characters)
        return map(self._byte_of, memberships)

    def _byte_of(self, membership: NDArray[np.bool_]) -> int:
        if (key := membership.tobytes()) not in self._bytes and len(self._bytes) < 128:
            self._bytes[key] = byte = 128 + len(self._bytes)
            self.classes[byte::256] = membership
        return self._bytes.get(key, -1)


class _Search(Iterator):
    """A pattern's matches in one text."""

    def __init__(self, out: Emitter, pattern: re.Pattern[str], subject: Value, way: str) -> None:
        steps = steps_of(pattern, way)
        if not steps or (way == "finditer" and steps.may_be_empty):
            out.fall_back("this regular expression is not compiled")
        code, data = out.code, out.data
        table = out.facts.get((pattern, way), lambda: _Transliteration(steps))
        self._pattern, self._subject = pattern, out.text(subject)
        self._arrays = [
            self._array(out, data.add(steps.steps.tobytes()), len(steps.steps)),
            self._array(out, out.load(data.shared(table.classes)), len(table.classes), "i8"),
            self._array(out, data.word("patterns", "stack", 8 * STACK_WORDS), STACK_WORDS),
        ]
        self._is_ascii = out.helper(native.is_ascii, *self._subject) > 0
        self._start, self._size = out.choose(
            self._is_ascii,
            lambda: Value(STR, self._subject),
            lambda: Value(
                STR,
                out.settled(
                    native.transliterate,
                    *self._subject,
                    data.table(table),
                    problem="a pattern has too many kinds of characters",
                ),
            ),
        ).words
        self._at, self._work = code.slot(self._start), out.allocate(8)
        out.store(self._work, out.helper(allowance, len(steps.steps), self._size))

    @staticmethod
    def _array(out: Emitter, address: Word, length: int, element: str = "i64") -> Array:
        return Array(out.code.address(out.memory.data, address), length, element)

    def pull(self, out: Emitter, end: Label) -> Value:
        code, count, stop = out.code, 2 * self._pattern.groups + 2, self._start + self._size
        marks = out.allocate(8 * count)
        arrays = *self._arrays, self._array(out, marks, count), self._array(out, self._work, 1)
        found = out.helper(next_match, self._start, stop, self._at.get(), *arrays)
        out.fall_back_if(code.equal(found, GIVEN_UP), "a regular expression backtracks too much")
        self._at.set(code.select(found < 0, stop + 1, found))
        end.jump_if(found < 0)
        with code.when(code.negate(self._is_ascii), is_rare=True), code.loop(count) as slot:
            mark = out.load(marks + 8 * slot)
            with code.when(mark >= 0):
                out.store(marks + 8 * slot, out.load(stop + 8 * (mark - self._start)))
        return Value(MatchOf(self._pattern), [marks, self._subject[0]])


def _pattern(out: Emitter, given: Value, flags: Value | None = None) -> re.Pattern[str]:
    if (captured := out.thing(given, Captured)) and type(captured.value) is re.Pattern and not flags:
        return captured.value
    named = flags and getattr(out.thing(flags, Captured), "value", None)
    options = named if isinstance(named, re.RegexFlag) else out.known(flags, int) if flags else 0
    try:
        return re.compile(out.known(given, str), options)
    except (re.error, OverflowError, ValueError):
        out.fall_back("the regular expression is not valid")


def _searching(way: str) -> Any:
    def search(out: Emitter, pattern: Value, string: Value, flags: Value | None = None) -> Value:
        matches, result = _Search(out, _pattern(out, pattern, flags), string, way), Label(out)
        if way == "finditer":
            return static(matches)
        result.after(lambda: matches.pull(out, result))
        return result.place()

    return search


for _way in "search", "match", "fullmatch", "finditer":
    FUNCTIONS[f"re.{_way}"] = method(re.Pattern, _way)(_searching(_way))


def _matches(out: Emitter, pattern: re.Pattern[str], string: Value, most: Value | None = None) -> Value:
    matches, limit = static(_Search(out, pattern, string, "finditer")), out.known(most, int) if most else 0
    return out.run_prelude("islice_", matches, number(max(limit, 0))) if limit else matches


@function("re.findall")
@method(re.Pattern, "findall")
def _findall(out: Emitter, pattern: Value, string: Value, flags: Value | None = None) -> Value:
    compiled = _pattern(out, pattern, flags)
    return out.run_prelude("all_matches", _matches(out, compiled, string), number(compiled.groups))


@function("re.split")
@method(re.Pattern, "split")
def _split(
    out: Emitter, pattern: Value, string: Value, *, maxsplit: Value | None = None, flags: Value | None = None
) -> Value:
    return out.run_prelude(
        "split_at_matches", _matches(out, _pattern(out, pattern, flags), string, maxsplit), string
    )


class _Template(Invocable):
    r"""A replacement that refers to groups as \1 or \g<name>."""

    def __init__(self, out: Emitter, pattern: re.Pattern[str], text: str) -> None:
        parts = re.split(r"\\([1-9](?![0-9])|g<\w+>)", text)
        names = {**{str(n): n for n in range(pattern.groups + 1)}, **pattern.groupindex}
        self._texts, self._groups = parts[::2], [names.get(p[2:-1] or p, -1) for p in parts[1::2]]
        if -1 in self._groups or "\\" in "".join(self._texts):
            out.fall_back("this use of a backslash in a replacement is not compiled")

    def call(self, out: Any, /, *arguments: Value, **named: Value) -> Value:
        pieces = [out.constant(self._texts[0])]
        for group, text in zip(self._groups, self._texts[1:]):
            pieces += group_text(out, arguments[0], number(group), out.constant("")), out.constant(text)
        return joined(out, *pieces)


@function("re.sub")
@method(re.Pattern, "sub")
def _sub(
    out: Emitter,
    pattern: Value,
    repl: Value,
    string: Value,
    *,
    count: Value | None = None,
    flags: Value | None = None,
) -> Value:
    compiled = _pattern(out, pattern, flags)
    if type(repl.known) is str and "\\" in repl.known:
        repl = static(_Template(out, compiled, repl.known))
    return out.run_prelude("replace_matches", _matches(out, compiled, string, count), repl, string)


def _span(out: Emitter, match: Value, group: Value | None) -> tuple[Word, Word, Condition]:
    """A group's two addresses, and whether it took part in the match."""
    assert isinstance(match.kind, MatchOf)
    pattern = match.kind.pattern
    name: Any = out.known(group, int, str) if group else 0
    if (place := pattern.groupindex.get(name, name)) not in range(pattern.groups + 1):
        out.raise_error(IndexError)
    start, end = (out.load(match.word + 16 * place + 8 * side) for side in (0, 1))
    steps = steps_of(pattern, "search")
    if not steps or place in steps.unmarked_groups:
        out.fall_back("reading a group that is repeated, or in a lookaround, is not compiled")
    return start, end, True if place in steps.sure_groups else start >= 0


def group_text(out: Emitter, match: Value, group: Value | None, default: Value = NOTHING) -> Value:
    start, end, took_part = _span(out, match, group)
    return out.choose(took_part, lambda: Value(STR, [start, end - start]), lambda: default)


@method(re.Match, "group")
def _group(out: Emitter, match: Value, first: Value | None = None, /, *others: Value) -> Value:
    texts = [group_text(out, match, group) for group in (first, *others)]
    return tuple_of(texts) if others else texts[0]


@method(re.Match, "groups")
def _groups(out: Emitter, match: Value, default: Value = NOTHING) -> Value:
    assert isinstance(match.kind, MatchOf)
    return tuple_of(
        [group_text(out, match, number(n + 1), default) for n in range(match.kind.pattern.groups)]
    )


@method(re.Match, "groupdict")
def _groupdict(out: Emitter, match: Value) -> Value:
    assert isinstance(match.kind, MatchOf)
    names = list(map(out.constant, match.kind.pattern.groupindex))
    return out.run_prelude(
        "dict_", tuple_of([tuple_of([name, group_text(out, match, name)]) for name in names])
    )


@method(re.Match, "span")
def _span_method(out: Emitter, match: Value, group: Value | None = None, /) -> Value:
    *addresses, took_part = _span(out, match, group)
    subject = match.words[1]
    counts = (
        out.helper(native.count_characters, subject, out.code.greatest(at - subject, 0)) for at in addresses
    )
    return tuple_of([out.of_int(out.code.select(took_part, count, -1)) for count in counts])


@function("prelude.around_match")
def _around_match(out: Emitter, rest: Value, match: Value) -> Value:
    """The text before and after a match, which lies in `rest`."""
    (at, size), (start, end, _) = out.text(rest), _span(out, match, None)
    return tuple_of([Value(STR, [at, start - at]), Value(STR, [end, at + size - end])])
