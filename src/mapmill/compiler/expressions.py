"""Compile expressions."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from mapmill.compiler.attributes import Primitive
from mapmill.compiler.captures import Captured, is_constant
from mapmill.compiler.emitter import Label, UnreachableError
from mapmill.compiler.inlining import Generator, Inlining, stored_names
from mapmill.compiler.library import arrays, comparing, containers, formatting, operators, registry, text
from mapmill.compiler.library.iterators import Body, GeneratorExpression, Iterator, iterate
from mapmill.compiler.library.set_order import forget_order
from mapmill.compiler.types import (
    CONFLICT,
    INT,
    NOTHING,
    STR,
    UNBOUND,
    ListOf,
    Scalar,
    TupleOf,
    Value,
    number,
    static,
    tuple_of,
)
from mapmill.kernels.ir import Condition

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Expressions(Inlining):
    @abstractmethod
    def _assign(self, target: ast.expr, value: Value) -> None: ...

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
                holds = comparing.truth(self, self._tested(test))
                failed.jump_if(self.code.negate(holds) if wanted else holds)

    def _tested(self, node: ast.expr) -> Value:
        """A value of which only the truth counts."""
        if not isinstance(node, ast.Compare):
            return self.value(node)
        with self._at(node):
            return self._compare(node, is_test=True)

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

    def _name(self, name: str) -> Value:
        frame = self.scope.frame
        if (key := frame.key_of(name)) is None:
            if frame.function.path is None and (operation := registry.FUNCTIONS.get(f"prelude.{name}")):
                return static(Primitive(operation))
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

    def _by_name(self, node: ast.expr, names: Sequence[str], is_all: bool) -> dict[str, Value]:
        """The arguments in `**table`. It must have these names and, if `is_all`, no others."""
        table = self.expect(self.value(node), (dict, None))
        if is_all:
            has_others = self.code.differ(containers.length_of(self, table), len(names))
            self.fall_back_if(has_others, "`**` gives other names than the parameters have")
        else:
            self.run_prelude("list_of_texts", table)  # Python insists that every key is text.
        with self.within(handlers=()):
            return {name: operators.get_item(self, table, self.constant(name)) for name in names}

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
            case ast.Call(callee, [ast.Name(name)], []) if self._caught(name) and self._is_named(callee, str):
                return self._message_of(name)
            case ast.FormattedValue(ast.Name(name), -1, None) if self._caught(name):
                return self._message_of(name)
            case ast.Call(ast.Attribute(owner, "union" | "intersection" as name), [ast.Starred(parts)], []):
                if self._is_named(owner, set):
                    given = self.run_prelude("first_and_others", self.value(parts)).items()
                else:
                    given = [self.value(owner), self.value(parts)]
                return self.run_prelude(f"spread_{name}", self.expect(given[0], (set, None)), given[1])
            case ast.Call(ast.Attribute(ast.Call(callee, [], []), name), arguments, keywords) if (
                self._is_named(callee, super) and all(keyword.arg for keyword in keywords)
            ):
                method, given = self._inherited(name), self._values(arguments)
                return self.call(
                    method, *given, **{str(each.arg): self.value(each.value) for each in keywords}
                )
            case ast.Call(callee, [ast.Starred(parts)], []) if self._is_spread(callee):
                return self.run_prelude(
                    "spread_zip" if self._is(callee, zip) else "spread_chain", self.value(parts)
                )
            case ast.Call(ast.Name() as callee, [ast.Starred(parts)], []):
                function, spread = self.value(callee), self.value(parts)
                return self.call(function, *self._spread(spread, self.arity(function)))
            case ast.Call(ast.Attribute(owner, "format"), [], [ast.keyword(None, table)]):
                template = self.value(owner)
                fields = self._by_name(table, formatting.field_names(self, template), is_all=False)
                return self.call_method(template, "format", **fields)
            case ast.Call(ast.Name() as callee, [], [ast.keyword(None, table)]):
                function = self.value(callee)
                return self.call(function, **self._by_name(table, self.parameters(function), is_all=True))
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
            case ast.BinOp(ast.BinOp(ast.BinOp(a, ast.Mult(), x), ast.Add(), b), ast.Mod(), modulus):
                return self._product_modulo(a, x, b, modulus)
            case ast.BinOp(ast.BinOp(a, ast.Mult(), x), ast.Mod(), modulus):
                return self._product_modulo(a, x, None, modulus)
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

    def _inherited(self, name: str) -> Value:
        frame = self.scope.frame
        code = frame.function.value.__code__
        if frame.parent or not code.co_argcount:
            self.fall_back("this use of super() is not compiled")
        after = self.thing(self.member(frame.function, "name", "__class__"), Captured)
        return self.inherited(self._name(code.co_varnames[0]), getattr(after, "value", object), name)

    def _caught(self, name: str) -> Value | None:
        """If the name is that of an error which is being handled: its message, which may be None."""
        key = self.scope.frame.key_of(name)
        is_unchanged = self.variables.get(key, NOTHING).kind is UNBOUND
        return dict(self.scope.messages).get(key) if is_unchanged else None

    def _message_of(self, name: str) -> Value:
        def of_one(message: Value) -> Value:
            self.fall_back_if(
                message.kind is not STR, "the message of one of Python's own errors is not compiled"
            )
            return message

        return self.dispatch(self._caught(name) or NOTHING, of_one)

    def _product_modulo(self, a: ast.expr, x: ast.expr, b: ast.expr | None, modulus: ast.expr) -> Value:
        """(a * x + b) % modulus. Arithmetic on integers cannot fail, so it can wait for the modulus."""
        values = [self.value(a)]
        waiting: list[type[ast.operator]] = []
        for kind, node in (ast.Mult, x), (ast.Add, b), (ast.Mod, modulus):
            if node:
                values.append(self.value(node))
                waiting.append(kind)
            while waiting and any(value.kind is not INT for value in values):
                with self.within(site=self.site_of(waiting[0])):
                    values[:2] = [operators.binary(self, waiting.pop(0), values[0], values[1])]
        if len(waiting) == (3 if b else 2):
            return self.run_prelude("product_modulo", *values[:2], values[2] if b else number(0), values[-1])
        for operation in waiting:
            values[:2] = [operators.binary(self, operation, values[0], values[1])]
        return values[0]

    def _is_spread(self, callee: ast.expr) -> bool:
        """Whether it is compiled with any number of arguments, as in zip(*rows)."""
        if isinstance(callee, ast.Attribute) and not isinstance(callee.value, ast.Name):
            return False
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
                    return self.translation(table, (("table", tuple(table.items())),))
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

    def _compare(self, node: ast.Compare, is_test: bool = False) -> Value:
        done = Label(self)
        # The prelude stands for CPython's own code, which only ever takes a comparison's truth.
        shows_class = (
            self.facts.holds(arrays.USES_NUMPY) and not is_test and self.scope.frame.function.path is not None
        )

        def evaluate() -> Value:
            left, result = self.value(node.left), number(True)
            for operation, other in zip(node.ops, node.comparators):
                done.jump_if(self.code.negate(comparing.truth(self, result)), result)
                is_look_up = isinstance(operation, ast.In | ast.NotIn) and other is node.comparators[-1]
                is_literal = isinstance(other, ast.List | ast.Set) and all(
                    isinstance(n, ast.Constant) and is_constant(n.value) for n in other.elts
                )
                if is_look_up and is_literal and all(isinstance(kind, Scalar) for kind in left.kind.members):
                    right = tuple_of(self._values(other.elts))  # type: ignore[attr-defined]
                else:
                    right = self.value(other)
                with self.within(site=self.site_of((other, "comparison"))):
                    result = self.of_truth(self._holds(operation, left, right))
                    if shows_class and not isinstance(operation, ast.In | ast.NotIn | ast.Is | ast.IsNot):
                        result = arrays.comparison_result(self, result, left, right)
                left = right
            return result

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
        names = frozenset().union(*(stored_names(loop.target) for loop in node.generators))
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
