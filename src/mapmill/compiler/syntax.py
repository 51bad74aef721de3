"""Compile a function's statements and expressions. Helpers and generators are inlined where they are used."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import itertools
import linecache
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from mapmill.compiler import calls
from mapmill.compiler.captures import Captured, Path, is_constant, take_step
from mapmill.compiler.emitter import Facts, Label, Scope, UnreachableError
from mapmill.compiler.library import comparing, containers, formatting, operators, prelude, registry, text
from mapmill.compiler.library.iterators import Body, GeneratorExpression, Iterator, iterate
from mapmill.compiler.library.set_order import forget_order
from mapmill.compiler.types import (
    CONFLICT,
    NOTHING,
    UNBOUND,
    ListOf,
    Scalar,
    TupleOf,
    Value,
    is_storable,
    number,
    static,
    tuple_of,
)
from mapmill.kernels.ir import Condition
from mapmill.usercode.source import (
    Definition,
    NoSourceError,
    definition_of,
    local_names,
    parameters_of,
    parse,
)

_DEEPEST_CALLS = 24
#: Making one of these may fail, or give another class.
_FUSSY_ERRORS = BaseExceptionGroup, OSError, SyntaxError, UnicodeError
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass(eq=False)
class Frame:
    """One call's or one comprehension's variables. Their values are in `Emitter.variables`."""

    number: object
    names: frozenset[str]
    #: The function whose globals hold the names that no frame has.
    function: Captured
    parent: Frame | None = None
    #: The functions that are being inlined, outermost first.
    stack: tuple[ast.AST, ...] = ()
    returns: Label | None = None
    on_yield: Body | None = None
    #: How many handlers were in force when it began, and the variables that its caller's loop assigns.
    outer_handlers: int = 0
    assigned: Sequence[object] = ()

    def key_of(self, name: str) -> object | None:
        return (self.number, name) if name in self.names else self.parent and self.parent.key_of(name)


@dataclass(eq=False)
class Closure(registry.Invocable):
    definition: Definition
    frame: Frame
    defaults: dict[str, Value]
    description = "function"

    @property
    def reads_no_variable(self) -> bool:
        names = (node.id for node in ast.walk(self.definition) if isinstance(node, ast.Name))
        return not self.defaults and not any(map(self.frame.key_of, names))

    def call(self, out: Any, /, *arguments: Value, **named: Value) -> Value:
        result: Value = out.inline(
            self.definition, self.frame.function, self.frame, arguments, named, self.defaults.get
        )
        return result


class Generator(Iterator):
    """Its code runs when a loop takes its items, with that loop's body in the place of each yield."""

    description = "generator"

    def __init__(self, out: Compiler, run: Callable[[Body, Sequence[object]], object]) -> None:
        self._run, self._site, self._is_started = run, out.scope.site, out.code.slot(0)

    def each(self, out: Any, body: Body, assigned: Sequence[object] = ()) -> None:
        out.fall_back_if(self._is_started.get() > 0, "it goes on with a generator that it has left")
        self._is_started.set(1)
        consumer = out.scope

        def on_yield(item: Value) -> None:
            with out.within(consumer):
                body(item)

        with out.within(
            site=out.site_of(self._site), handlers=(*consumer.handlers, ((StopIteration,), None))
        ):
            self._run(on_yield, assigned)


@functools.cache
def _definitions_in(path: str) -> dict[str, ast.FunctionDef]:
    """For the prelude's files, whose source need not be checked against the running code."""
    tree = parse("".join(linecache.getlines(path)))
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


@functools.lru_cache(maxsize=512)
def _is_generator(node: ast.AST) -> bool:
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, Definition))
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_is_generator.__wrapped__, inner))


@functools.lru_cache(maxsize=512)
def _stored_names(node: ast.AST) -> frozenset[str]:
    return frozenset(n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


class Compiler(calls.Calls):
    def __init__(self, facts: Facts, varying: frozenset[Path]) -> None:
        super().__init__(facts, varying)
        self._frames_at = Counter[int]()
        #: Where the latest yield is, for the code that takes its pair.
        self.last_yield: Scope | None = None

    def raise_if(self, condition: Condition, error: type[BaseException]) -> None:
        """On an argument of the wrong type, the prelude may not fail as CPython does. So that falls back."""
        is_in_prelude = self.scope.frame and self.scope.frame.function.path is None
        if is_in_prelude and error in (TypeError, AttributeError):
            self.fall_back_if(condition, "a built-in function gets a value of the wrong type")
        else:
            super().raise_if(condition, error)

    # Functions

    def call_function(self, function: Captured, /, *arguments: Value, **named: Value) -> Value:
        found: FunctionType = function.value
        try:
            definition = (
                _definitions_in(found.__code__.co_filename)[found.__name__]
                if prelude.FUNCTIONS.get(found.__name__) is found
                else definition_of(found)
            )
        except NoSourceError as error:
            self.fall_back(f"{function.description} cannot be read: {error}")

        def default(name: str) -> Value | None:
            is_given = take_step(found, "default", name) is not inspect.Parameter.empty
            return self.member(function, "default", name) if is_given else None

        return self.inline(definition, function, None, arguments, named, default)

    def inline(
        self,
        definition: Definition,
        function: Captured,
        parent: Frame | None,
        arguments: Sequence[Value],
        named: dict[str, Value],
        default: Callable[[str], Value | None],
    ) -> Value:
        given = self._bind(definition, arguments, named, default)
        stack = (*(self.scope.frame.stack if self.scope.frame else ()), definition)
        if len(stack) > _DEEPEST_CALLS or (function.path is not None and stack.count(definition) > 1):
            self.fall_back("recursion is not compiled")

        def run(on_yield: Body | None = None, assigned: Sequence[object] = ()) -> Value:
            with self.within(site=self.site_of(definition), loop=()):
                frame, returns = self._new_frame(local_names(definition), function, parent), Label(self)
                frame.stack, frame.returns, frame.on_yield, frame.assigned = (
                    stack,
                    returns,
                    on_yield,
                    assigned,
                )
                self.variables.update({frame.key_of(name): value for name, value in given.items()})
                with self.within(frame=frame):
                    body = definition.body
                    returns.after(lambda: self._block(body) if isinstance(body, list) else self.value(body))
            result = returns.place()
            if is_storable(
                result.kind
            ):  # Otherwise it may be a generator or a function that reads the frame.
                self._drop(frame)
            return result

        return static(Generator(self, run)) if _is_generator(definition) else run()

    def _new_frame(self, names: frozenset[str], function: Captured, parent: Frame | None) -> Frame:
        self._frames_at[self.scope.site] += 1
        frame = Frame((self.scope.site, self._frames_at[self.scope.site]), names, function, parent)
        frame.stack, frame.outer_handlers = parent.stack if parent else (), len(self.scope.handlers)
        for key in map(frame.key_of, names):
            if self.facts.holds(("may be unbound", key)):
                self.variables[key] = Value(UNBOUND)
        return frame

    def _drop(self, frame: Frame) -> None:
        for name in frame.names:
            self.variables.pop(frame.key_of(name), None)

    def _bind(
        self,
        definition: Definition,
        arguments: Sequence[Value],
        named: dict[str, Value],
        default: Callable[[str], Value | None],
    ) -> dict[str, Value]:
        signature = definition.args
        positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        by_name = {parameter.arg for parameter in (*signature.args, *signature.kwonlyargs)}
        given = dict(zip(positional, arguments))
        fits = named.keys() <= by_name - given.keys() and (
            signature.vararg or len(arguments) <= len(positional)
        )
        if not fits or signature.kwarg:
            self.fall_back("a call does not fit its function's parameters, or has **")
        if signature.vararg:
            given[signature.vararg.arg] = tuple_of(arguments[len(positional) :])
        given |= named
        return {
            name: given.get(name) or default(name) or self.raise_error(TypeError)
            for name in parameters_of(definition)
        }

    def _closure(self, definition: Definition) -> Value:
        signature = definition.args
        names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        nodes = [*zip(names[len(names) - len(signature.defaults) :], signature.defaults)]
        nodes += [
            (parameter.arg, node)
            for parameter, node in zip(signature.kwonlyargs, signature.kw_defaults)
            if node
        ]
        return static(Closure(definition, self.scope.frame, {name: self.value(node) for name, node in nodes}))

    def _at(self, node: Any) -> contextlib.AbstractContextManager[None]:
        """The prelude's lines are never shown: the user's line that called it is."""
        function = self.scope.frame.function
        is_users = function.path is not None and not str(function.value.__module__).startswith("mapmill.")
        place = (function.value.__code__.co_filename, node.lineno) if is_users else self.scope.place
        return self.within(site=self.site_of(node), place=place)

    # Statements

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

    def _is(self, node: ast.expr, thing: object) -> bool:
        return getattr(self.thing(self.value(node), Captured), "value", None) is thing

    def _either(self, test: ast.expr, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Value:
        after, failed = Label(self), Label(self)
        after.after(lambda: self._require(test, failed) or then())  # type: ignore[func-returns-value]
        after.after(lambda: failed.place() and otherwise())
        return after.place()

    def _require(self, test: ast.expr, failed: Label, wanted: bool = True) -> None:
        """Go on if the test's truth is as wanted, and otherwise jump."""
        match test:
            case ast.UnaryOp(ast.Not(), inner):
                self._require(inner, failed, not wanted)
            case ast.BoolOp(operation, parts) if isinstance(operation, ast.And) == wanted:
                for part in parts:
                    self._require(part, failed, wanted)
            case ast.BoolOp(_, [*firsts, last]):
                passed = Label(self)
                with contextlib.suppress(UnreachableError):
                    for part in firsts:
                        self._require(part, passed, not wanted)
                    passed.after(lambda: self._require(last, failed, wanted))
                passed.place()
            case _:
                holds = comparing.truth(self, self.value(test))
                failed.jump_if(self.code.negate(holds) if wanted else holds)

    def _loop(self, node: ast.For | ast.While) -> None:
        frame, after, ended = self.scope.frame, Label(self), Label(self)
        assigned = [*filter(None, map(frame.key_of, sorted(_stored_names(node)))), *frame.assigned]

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
            items = iterate(self, self.value(node.iter))
            ended.after(lambda: items.each(self, body, assigned))
        after.after(lambda: ended.place() and self._block(node.orelse))  # type: ignore[func-returns-value]
        after.place()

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
            label.place()
            if name:  # The exception itself is not kept, so reading it falls back.
                if any(name in _stored_names(statement) for statement in statements):
                    self.fall_back(f"assigning to {name} in its own `except` is not compiled")
                self._assign(ast.Name(name), Value(UNBOUND))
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
        self._values(made.args)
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

    def unpacked(self, value: Value, count: int, star: int | None) -> list[Value]:
        if operators.is_plain_tuple(value, "__iter__") and star is None:
            self.raise_if(len(value.items()) != count, ValueError)
            return value.items()
        if not isinstance(value.kind, ListOf) or (star is not None and value.kind.python is not list):
            with self.within(site=self.site_of(value.kind.site_key)):
                items = self.run_prelude("islice_", value, number(count + 1)) if star is None else value
                value = self.run_prelude("list_", items)
        length = containers.length_of(self, value)
        self.raise_if(self.code.differ(length, count) if star is None else length < count - 1, ValueError)
        return [
            operators.get_slice(self, value, number(n), self.of_int(length - (count - 1 - n)), NOTHING)
            if n == star
            else containers.item_at(self, value, n if star is None or n < star else length - (count - n))
            for n in range(count)
        ]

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

    # Expressions

    def _name(self, name: str) -> Value:
        frame = self.scope.frame
        if (key := frame.key_of(name)) is None:
            if frame.function.path is None and (operation := registry.FUNCTIONS.get(f"prelude.{name}")):
                return static(calls.Primitive(operation))
            return self.member(frame.function, "name", name)
        if key not in self.variables:
            self.facts.note(("may be unbound", key))
        value = self.variables.get(key, Value(UNBOUND))
        if value.kind is CONFLICT:
            self.fall_back(f"{name} holds a choice of functions or iterators, or is nested too deeply")
        if UNBOUND not in value.kind.members:
            return value
        return self.dispatch(
            value,
            lambda one: (
                self.fall_back(f"{name} has no value that compiled code keeps")
                if one.kind is UNBOUND
                else one
            ),
        )

    def _spread(self, items: Value, count: int | None = None) -> list[Value]:
        """The arguments in `*items`. Unless their number is known, it must be `count`."""
        if count is None or isinstance(items.kind, TupleOf):
            items = self.expect(items, TupleOf)
            return self.unpacked(items, len(items.items()), None)
        return containers.exactly(self, self.run_prelude("list_", items), count)

    def _values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self._spread(self.value(node.value))
            else:
                values.append(self.value(node))
        return values

    def value(self, node: ast.expr) -> Value:
        if isinstance(node, ast.Constant):
            return self.constant(node.value)
        if isinstance(node, ast.Name):
            return self._name(node.id)
        with self._at(node):
            if (value := self._compound(node)).kind is CONFLICT:
                self.fall_back("a choice between functions, iterators or global objects is not compiled")
            return value

    def _compound(self, node: ast.expr) -> Value:
        match node:
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.Call(callee, [ast.Starred(parts)], []) if self._is_spread(callee):
                if isinstance(callee, ast.Attribute) and callee.attr == "union":
                    return self.run_prelude(
                        "spread_union", self.expect(self.value(callee.value), (set, None)), self.value(parts)
                    )
                return self.run_prelude(
                    "spread_zip" if self._is(callee, zip) else "spread_chain", self.value(parts)
                )
            case ast.Call(ast.Name() as callee, [ast.Starred(parts)], []):
                function, spread = self.value(callee), self.value(parts)
                return self.call(function, *self._spread(spread, self.arity(function)))
            case ast.Call(callee, arguments, keywords) if all(keyword.arg for keyword in keywords):
                owner_ = self.value(callee.value if isinstance(callee, ast.Attribute) else callee)
                if isinstance(callee, ast.Attribute):
                    self.require_method(owner_, callee.attr)
                given = (
                    [self._translation(arguments[0])]
                    if getattr(callee, "attr", "") == "translate" and len(arguments) == 1
                    else self._values(arguments)
                )
                named = {str(keyword.arg): self.value(keyword.value) for keyword in keywords}
                if isinstance(callee, ast.Attribute):
                    return self.call_method(owner_, callee.attr, *given, **named)
                return self.call(owner_, *given, **named)
            case ast.Subscript(owner, ast.Slice(start, stop, step)):
                sequence = self.value(owner)
                return operators.get_slice(
                    self, sequence, *(self.value(b) if b else NOTHING for b in (start, stop, step))
                )
            case ast.Subscript(owner, index):
                return operators.get_item(self, self.value(owner), self.value(index))
            case ast.BinOp(left, operation, right):
                first, second = self.value(left), self.value(right)
                flags = [getattr(self.thing(side, Captured), "value", None) for side in (first, second)]
                if isinstance(operation, ast.BitOr) and all(isinstance(flag, re.RegexFlag) for flag in flags):
                    return static(Captured(flags[0] | flags[1], None, "flags"))  # type: ignore[operator]
                return operators.binary(self, type(operation), first, second)
            case ast.UnaryOp(operation, operand):
                return operators.unary(self, type(operation), self.value(operand))
            case ast.Compare():
                return self._compare(node)
            case ast.BoolOp(operation, parts):
                return self._first_deciding(parts, isinstance(operation, ast.Or))
            case ast.IfExp(test, first_way, second_way):
                return self._either(test, lambda: self.value(first_way), lambda: self.value(second_way))
            case ast.Tuple(parts):
                has_star = any(isinstance(part, ast.Starred) for part in parts)
                return self._tuple_with_stars(parts) if has_star else tuple_of(map(self.value, parts))
            case ast.List(parts) | ast.Set(parts):
                return self._display(parts, isinstance(node, ast.Set))
            case ast.Dict(keys, values):
                return self._dict_display(keys, values)
            case ast.JoinedStr(parts):
                return text.joined(self, self.constant(""), *map(self.value, parts))
            case ast.FormattedValue(inner, conversion, specification):
                shown = formatting.converted(
                    self, self.value(inner), chr(conversion) if conversion > 0 else None
                )
                return formatting.formatted(self, shown, self.value(specification) if specification else None)
            case ast.NamedExpr(target, inner):
                self._assign(target, result := self.value(inner))
                return result
            case ast.Lambda():
                return self._closure(node)
            case ast.Yield(inner):
                return self._yield(self.value(inner) if inner else NOTHING)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node)
        self.fall_back("this kind of expression is not compiled")

    def _is_spread(self, callee: ast.expr) -> bool:
        """Whether it is compiled with any number of arguments, as in zip(*rows)."""
        if isinstance(callee, ast.Attribute) and (
            callee.attr == "union" or not isinstance(callee.value, ast.Name)
        ):
            return callee.attr == "union" and not self._is_named(callee.value, set)
        is_chain = getattr(callee, "attr", None) == "chain" or isinstance(callee, ast.Name)
        return is_chain and (self._is(callee, zip) or self._is(callee, itertools.chain))

    def _is_named(self, node: ast.expr, thing: object) -> bool:
        return isinstance(node, ast.Name) and self._is(node, thing)

    def _translation(self, node: ast.expr) -> Value:
        """In `text.translate(str.maketrans(...))`, the table is made once, since nothing can change it."""
        match node:
            case ast.Call(ast.Attribute(owner, "maketrans"), arguments, []) if self._is(owner, str):
                with contextlib.suppress(TypeError, ValueError):
                    table = str.maketrans(*(self.known(each, str) for each in self._values(arguments)))
                    return self.table(table, (("table", tuple(table.items())),))
        return self.value(node)

    def _yield(self, item: Value) -> Value:
        frame = self.scope.frame
        own_handlers = self.scope.handlers[frame.outer_handlers :]
        if len(frame.stack) > 1 and any(issubclass(GeneratorExit, errors) for errors, _ in own_handlers):
            self.fall_back("a generator could catch its own closing")
        self.last_yield = self.scope
        frame.on_yield(item)
        return NOTHING

    def _first_deciding(self, parts: list[ast.expr], decides: bool) -> Value:
        done = Label(self)

        def leave_if_it_decides(one: Value) -> None:
            holds = comparing.truth(self, one)
            done.jump_if(holds if decides else self.code.negate(holds), one)

        def evaluate() -> Value:
            for part in parts[:-1]:
                self.dispatch(self.value(part), leave_if_it_decides)
            return self.value(parts[-1])

        done.after(evaluate)
        return done.place()

    def _compare(self, node: ast.Compare) -> Value:
        done = Label(self)

        def evaluate() -> Value:
            left, holds = self.value(node.left), True
            for operation, other in zip(node.ops, node.comparators):
                done.jump_if(self.code.negate(holds), number(False))
                is_look_up = isinstance(operation, ast.In | ast.NotIn) and other is node.comparators[-1]
                is_literal = isinstance(other, ast.List | ast.Set) and all(
                    isinstance(n, ast.Constant) and is_constant(n.value) for n in other.elts
                )
                if is_look_up and is_literal and all(isinstance(kind, Scalar) for kind in left.kind.members):
                    right = tuple_of(self._values(other.elts))  # type: ignore[attr-defined]
                else:
                    right = self.value(other)
                with self.within(site=self.site_of((other, "comparison"))):
                    holds, left = self._holds(operation, left, right), right
            return self.of_truth(holds)

        done.after(evaluate)
        return done.place()

    def _holds(self, operation: ast.cmpop, left: Value, right: Value) -> Condition:
        if type(operation) in comparing.ORDERS:
            return comparing.ordered(self, type(operation), left, right)
        if isinstance(operation, ast.In | ast.NotIn):
            holds = operators.contains(self, right, left)
        else:
            holds = (comparing.equal if isinstance(operation, ast.Eq | ast.NotEq) else comparing.identical)(
                self, left, right
            )
        return self.code.negate(holds) if isinstance(operation, ast.NotIn | ast.NotEq | ast.IsNot) else holds

    def _tuple_with_stars(self, parts: list[ast.expr]) -> Value:
        made = tuple_of([])
        for part in parts:
            if isinstance(part, ast.Starred):
                with self._at(part):
                    more = self.run_prelude("tuple_", self.value(part.value))
            else:
                more = tuple_of([self.value(part)])
            with self.within(site=self.site_of((part, "joined"))):
                made = operators.binary(self, ast.Add, made, more)
        return made

    def _display(self, parts: list[ast.expr], is_set: bool) -> Value:
        made = containers.new_dict(self, set) if is_set else containers.new_list(self, len(parts) or 8)
        for part in parts:
            if isinstance(part, ast.Starred):
                with self._at(part):
                    self.run_prelude("set_update" if is_set else "list_extend", made, self.value(part.value))
            else:
                (containers.put if is_set else containers.append)(self, made, self.value(part))
        if (
            is_set
            and len(parts) > 1
            and not any(isinstance(n, ast.Name) for part in parts for n in ast.walk(part))
        ):
            forget_order(self, made)  # Python may make it from a constant.
        return made

    def _dict_display(self, keys: list[ast.expr | None], values: list[ast.expr]) -> Value:
        made = containers.new_dict(self)
        for key, value in zip(keys, values):
            if key:
                containers.put(self, made, self.value(key), self.value(value))
            else:
                with self.within(site=self.site_of((value, "spread"))):
                    self.run_prelude("dict_spread", made, self.value(value))
        return made

    def _comprehension(self, node: Comprehension) -> Value:
        outer, [first, *later] = self.scope.frame, node.generators
        names = frozenset().union(*(_stored_names(loop.target) for loop in node.generators))
        source, place = iterate(self, self.value(first.iter)), self.scope.place
        frame = self._new_frame(names, outer.function, outer)

        def enter(loop: ast.comprehension, item: Value, skip: Label) -> None:
            self._assign(loop.target, item)
            for condition in loop.ifs:
                self._require(condition, skip)

        def element() -> Value:
            return (
                tuple_of([self.value(node.key), self.value(node.value)])
                if isinstance(node, ast.DictComp)
                else self.value(node.elt)
            )

        def each(
            loops: list[ast.comprehension], items: Iterator, body: Body, assigned: Sequence[object]
        ) -> None:
            def for_one(item: Value) -> None:
                def inside() -> None:
                    with self.within(frame=frame, place=place, site=self.site_of(loops[0])):
                        enter(loops[0], item, skip)
                        if len(loops) > 1:
                            each(loops[1:], iterate(self, self.value(loops[1].iter)), body, assigned)
                        else:
                            body(element())

                (skip := Label(self)).after(inside)
                skip.place()

            items.each(self, for_one, assigned)

        def changed(item: Value, skip: Label) -> Value:
            with self.within(frame=frame, place=place):
                enter(first, item, skip)
                return element()

        if isinstance(node, ast.GeneratorExp):
            if later:
                return static(Generator(self, functools.partial(each, node.generators, source)))
            return static(GeneratorExpression(self, source, changed))
        if isinstance(node, ast.ListComp):
            made = containers.new_list(self)
            each(node.generators, source, functools.partial(containers.append, self, made), ())
        else:
            made = containers.new_dict(self, dict if isinstance(node, ast.DictComp) else set)
            each(
                node.generators,
                source,
                lambda item: containers.put(
                    self, made, *(item.items() if isinstance(node, ast.DictComp) else [item])
                ),
                (),
            )
        self._drop(frame)
        return made
