"""Compile a function's statements."""

from __future__ import annotations

import ast
import contextlib
import functools
import sys
from collections.abc import Sequence
from types import FunctionType

from mapmill.compiler.captures import Captured
from mapmill.compiler.emitter import UNROLLED, Label
from mapmill.compiler.inlining import stored_names
from mapmill.compiler.library import operators
from mapmill.compiler.library.iterators import Iterator, Listed, iterate
from mapmill.compiler.matching import Matching
from mapmill.compiler.types import (
    NOTHING,
    STR,
    UNBOUND,
    ConstantList,
    TupleOf,
    Value,
    static,
    tuple_of,
)

#: Making one of these may fail, or give another class.
_FUSSY_ERRORS = BaseExceptionGroup, OSError, SyntaxError, UnicodeError
_PLAIN_TEXT = BaseException.__str__, BaseException.__format__


def _binds(statement: ast.stmt, name: str) -> bool:
    """Also by `except ... as`, `import` or `def`, and in the patterns of `match`."""
    fields = "name", "asname", "rest"
    named = (getattr(node, field, None) for node in ast.walk(statement) for field in fields)
    return name in stored_names(statement) or name in named


class Compiler(Matching):
    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            with self._at(statement):
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Nonlocal() | ast.AnnAssign(value=None) | ast.Expr(ast.Constant()):
                pass
            case ast.Global(names) if not any(map(self.scope.frame.key_of, names)):
                pass
            case ast.Expr(ast.YieldFrom(inner)):
                iterate(self, self.value(inner)).each(self, self._yield, self.scope.frame.assigned)
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self.value(value))
            case ast.AugAssign():
                self._update(node)
            case ast.Delete(targets):
                for target in targets:
                    self._set_item(target, None)
            case ast.If(test, body, otherwise):
                self._either(test, lambda: self._block(body), lambda: self._block(otherwise))
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Match():
                self._match(node)
            case ast.Continue() | ast.Break():
                self.scope.loop[isinstance(node, ast.Break)].jump()
            case ast.Return(value):
                self.scope.frame.returns.jump(self.value(value) if value else NOTHING)
            case ast.Try(body, handlers, otherwise, []):
                self._try(body, [(self._error_classes(h.type), h.name, h.body) for h in handlers], otherwise)
            case ast.With([ast.withitem(ast.Call(callee, errors, []), None)], body) if self._is(
                callee, contextlib.suppress
            ):
                self._try(body, [(self._error_classes(ast.Tuple(errors, lineno=node.lineno)), None, [])], [])
            case ast.Raise(error, None | ast.Constant(None)) if error:
                self._raise(error)
            case ast.Assert(test, _):
                if not sys.flags.optimize:
                    self._either(test, lambda: None, lambda: self.fall_back("an assertion fails"))
            case ast.FunctionDef(name, decorator_list=[]):
                self._assign(ast.Name(name), self._closure(node))
            case ast.Import(imported):
                for each in imported:
                    self._assign(ast.Name(each.asname or each.name), static(self.standard_module(each.name)))
            case ast.ImportFrom(str(module), imported, 0):
                for each in imported:
                    found = self.member(self.standard_module(module), "attribute", each.name)
                    self._assign(ast.Name(each.asname or each.name), found)
            case _:
                self.fall_back("this kind of statement is not compiled")

    def _loop(self, node: ast.For | ast.While) -> None:
        frame, after, ended = self.scope.frame, Label(self), Label(self)
        assigned = [*filter(None, map(frame.key_of, sorted(stored_names(node)))), *frame.assigned]

        def body(item: Value | None = None) -> None:
            if isinstance(node, ast.While):
                self._require(node.test, ended)
            elif item:
                self._assign(node.target, item)
            with self.within(loop=(next_round := Label(self), after)):
                next_round.after(lambda: self._block(node.body))
            next_round.place()

        if isinstance(node, ast.While):
            ended.after(lambda: self.loop("while", body, assigned))
        else:
            items, site = self._items_of_loop(node)
            with self.within(short_loop=site or self.scope.short_loop):
                ended.after(lambda: items.each(self, body, assigned))
        after.after(lambda: ended.place() and self._block(node.orelse))  # type: ignore[func-returns-value]
        after.place()

    def _items_of_loop(self, node: ast.For) -> tuple[Iterator, int]:
        """Also the loop's site, if it could be unrolled."""
        is_unrolled = self.facts.holds((UNROLLED, site := self.site_of("loop")))
        source = node.iter
        if isinstance(source, ast.List) and not any(isinstance(part, ast.Starred) for part in source.elts):
            given = tuple_of(map(self.value, source.elts)) if is_unrolled else self.value(source)
            is_display = True
        else:
            given, is_display = self.value(source), False
        if is_unrolled and isinstance(given, ConstantList):
            given = given.as_tuple()
        is_tuple = operators.is_plain_tuple(given, "__iter__")
        if is_unrolled and is_tuple:
            return Listed(given.items()).iterate(self), 0
        return iterate(self, given), site * (is_tuple or is_display or isinstance(given, ConstantList))

    def _error_classes(self, node: ast.expr | None) -> tuple[type, ...]:
        given = self.value(node) if node else self.capture(BaseException, None, "")
        found = [
            self.thing(each, Captured)
            for each in (given.items() if isinstance(given.kind, TupleOf) else [given])
        ]
        if not all(
            each and isinstance(each.value, type) and issubclass(each.value, BaseException) for each in found
        ):
            self.fall_back("this `except` is not compiled")
        return tuple(each.value for each in found if each)

    def _try(
        self,
        body: list[ast.stmt],
        handlers: list[tuple[tuple[type, ...], str | None, list[ast.stmt]]],
        otherwise: list[ast.stmt],
    ) -> None:
        after, labels = Label(self), [Label(self) for _ in handlers]
        catching = [(errors, label) for (errors, _, _), label in zip(handlers, labels)]

        def attempt() -> None:
            with self.within(handlers=(*self.scope.handlers, *reversed(catching))):
                self._block(body)
            self._block(otherwise)

        def handle(label: Label, name: str | None, statements: list[ast.stmt]) -> None:
            message, messages = label.place(), self.scope.messages
            if name:  # Only the error's message is kept, so any other use of it falls back.
                if name not in self.scope.frame.names:
                    self.fall_back(f"`except ... as {name}` is not compiled for a variable of another scope")
                if any(_binds(statement, name) for statement in statements):
                    self.fall_back(f"assigning to {name} in its own `except` is not compiled")
                self._assign(ast.Name(name), Value(UNBOUND))
                messages += ((self.scope.frame.key_of(name), message),)
            with self.within(messages=messages):
                self._block(statements)

        after.after(attempt)
        for label, (_, name, statements) in zip(labels, handlers):
            after.after(functools.partial(handle, label, name, statements))
        after.place()

    def _raise(self, node: ast.expr) -> None:
        made = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        error = getattr(self.thing(self.value(made.func), Captured), "value", None)
        if not isinstance(error, type) or not issubclass(error, BaseException):
            self.fall_back("this `raise` is not compiled")
        has_own_constructor = FunctionType in (type(error.__init__), type(error.__new__))
        if made.keywords or has_own_constructor or issubclass(error, _FUSSY_ERRORS):
            self.fall_back(f"it raises {error.__name__}")
        given = self._values(made.args)
        is_its_message = (
            len(given) == 1 and given[0].kind is STR and (error.__str__, error.__format__) == _PLAIN_TEXT
        )
        # The prelude's errors, like those of the library, do not have CPython's words.
        if (
            is_its_message
            and self.scope.frame.function.path is not None
            and (label := self.handler_of(error))
        ):
            label.jump(given[0])
        self.raise_error(error)

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                if (key := self.scope.frame.key_of(name)) is None:
                    self.fall_back(f"it assigns to {name}, which later calls can see")
                self.variables[key] = value
            case ast.Tuple(parts) | ast.List(parts):
                star = next((n for n, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
                with self.within(site=self.site_of(target)):
                    items = self.dispatch(
                        value, lambda one: tuple_of(self.unpacked(one, len(parts), star))
                    ).items()
                for part, item in zip(parts, items):
                    self._assign(part.value if isinstance(part, ast.Starred) else part, item)
            case ast.Subscript():
                self._set_item(target, value)
            case ast.Attribute(owner, name):
                self.set_attribute(self.value(owner), name, value)
            case _:
                self.fall_back("this kind of assignment is not compiled")

    def _set_item(self, target: ast.expr, value: Value | None) -> None:
        """Without a value, the item or slice is deleted."""
        match target:
            case ast.Subscript(owner, ast.Slice(start, stop, None)):
                items, *bounds = (self.value(part) if part else NOTHING for part in (owner, start, stop))
                with self._at(target):
                    self.run_prelude("set_slice", self.expect(items, list), *bounds, value or tuple_of([]))
            case ast.Subscript(owner, index):
                operators.set_item(self, self.value(owner), self.value(index), value)
            case _:
                self.fall_back("this kind of `del` is not compiled")

    def _update(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            return operators.binary(self, type(node.op), old, self.value(node.value), in_place=True)

        match node.target:
            case ast.Subscript(container, index) if not isinstance(index, ast.Slice):
                owner, key = self.value(container), self.value(index)
                operators.set_item(self, owner, key, updated(operators.get_item(self, owner, key)))
            case ast.Attribute(container, name):
                self.set_attribute(owner := self.value(container), name, updated(self.attribute(owner, name)))
            case target:
                self._assign(target, updated(self.value(target)))
