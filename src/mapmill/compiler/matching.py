"""Compile `match` statements."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from mapmill.compiler.captures import Captured
from mapmill.compiler.emitter import Label, one_of
from mapmill.compiler.expressions import Expressions
from mapmill.compiler.library import comparing, containers, operators
from mapmill.compiler.types import Scalar, TupleOf, Value, tuple_of


class Matching(Expressions):
    def _match(self, node: ast.Match) -> None:
        subject, after, rest = self.value(node.subject), Label(self), Label(self)

        def attempt(case: ast.match_case, before: Label, failed: Label) -> None:
            before.place()
            # Python binds no name until the whole pattern has matched.
            for name, value in list(self._bindings(case.pattern, subject, failed)):
                self._assign(ast.Name(name), value)
            if case.guard:
                self._require(case.guard, failed)
            self._block(case.body)

        rest.after(lambda: None)
        for case in node.cases:
            after.after(functools.partial(attempt, case, rest, rest := Label(self)))
        after.after(rest.place)
        after.place()

    def _bindings(self, pattern: ast.pattern, subject: Value, failed: Label) -> Iterator[tuple[str, Value]]:
        """The names that the pattern binds. If it does not match, the code jumps to `failed`."""
        match pattern:
            case ast.MatchValue(value):
                failed.jump_if(self.code.negate(comparing.equal(self, subject, self.value(value))))
            case ast.MatchSingleton(value):
                failed.jump_if(self.code.negate(comparing.identical(self, subject, self.constant(value))))
            case ast.MatchAs(inner, name):
                yield from self._bindings(inner, subject, failed) if inner else ()
                yield from [(name, subject)] if name else ()
            case ast.MatchStar(name):
                yield from [(name, subject)] if name else ()
            case ast.MatchOr(options):
                self._match_any(options, subject, failed)
            case ast.MatchSequence(parts):
                with self._at(pattern):
                    items = self.dispatch(subject, functools.partial(self._sequence_items, parts, failed))
                for part, item in zip(parts, items.items()):
                    yield from self._bindings(part, item, failed)
            case ast.MatchMapping(keys, parts, None) if all(isinstance(key, ast.Constant) for key in keys):
                with self._at(pattern):
                    items = self.dispatch(subject, functools.partial(self._mapping_items, keys, failed))
                for part, item in zip(parts, items.items()):
                    yield from self._bindings(part, item, failed)
            case ast.MatchClass(kind, positional, names, named):
                with self._at(pattern):
                    fields = self._fields(self.value(kind), len(positional), names, subject, failed)
                for part, item in zip([*positional, *named], fields):
                    yield from self._bindings(part, item, failed)
            case _:
                self.fall_back("this kind of pattern is not compiled")

    def _mapping_items(self, keys: list[ast.expr], failed: Label, subject: Value) -> Value:
        if isinstance(subject.kind, Scalar) or subject.kind.python in (list, tuple):
            failed.jump()
        if subject.kind.python is not dict:
            self.fall_back(f"matching {one_of(subject.kind)} as a mapping is not compiled")
        for key in keys:
            failed.jump_if(self.code.negate(operators.contains(self, subject, self.value(key))))
        return tuple_of([operators.get_item(self, subject, self.value(key)) for key in keys])

    def _fields(
        self, kind: Value, count: int, names: list[str], subject: Value, failed: Label
    ) -> list[Value]:
        """What a class pattern's parts are matched with. `count` of them have no name."""
        python = self.thing(kind, Captured) or self.fall_back("this kind of pattern is not compiled")
        failed.jump_if(self.code.negate(comparing.truth(self, operators.is_instance(self, subject, kind))))
        if count == 1 and not names and python.value in (bool, dict, float, int, list, str, tuple):
            return [subject]
        in_order = (
            self.expect(self.member(python, "member", "__match_args__"), TupleOf).items() if count else []
        )
        names = [*(self.known(name, str) for name in in_order[:count]), *names]
        if len(in_order) < count or len(set(names)) < len(names):
            self.fall_back("it raises TypeError")
        with self.within(handlers=()):  # For Python, a missing attribute only fails the pattern.
            return [self.attribute(subject, name) for name in names]

    def _match_any(self, options: list[ast.pattern], subject: Value, failed: Label) -> None:
        matched, rest = Label(self), Label(self)

        def attempt(option: ast.pattern, before: Label, mismatched: Label) -> None:
            before.place()
            if list(self._bindings(option, subject, mismatched)):
                self.fall_back("alternatives that bind names are not compiled")

        rest.after(lambda: None)
        for option in options:
            matched.after(functools.partial(attempt, option, rest, rest := Label(self)))
        failed.after(rest.place)
        matched.place()

    def _sequence_items(self, parts: list[ast.pattern], failed: Label, subject: Value) -> Value:
        if isinstance(subject.kind, Scalar):
            failed.jump()
        if subject.kind.python not in (list, tuple):
            self.fall_back(f"matching {one_of(subject.kind)} as a sequence is not compiled")
        star = next((n for n, part in enumerate(parts) if isinstance(part, ast.MatchStar)), None)
        is_fixed = isinstance(subject.kind, TupleOf)
        length = len(subject.items()) if is_fixed else containers.length_of(self, subject)
        failed.jump_if(self.code.differ(length, len(parts)) if star is None else length < len(parts) - 1)
        return tuple_of(self.unpacked(subject, len(parts), star))
