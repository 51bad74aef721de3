"""Read a function's statements and expressions, and pass each operation on to be judged."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import operator
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from mapmill.usercode.effects.allow_list import MODULES, allow_list
from mapmill.usercode.effects.calls import CallEffects
from mapmill.usercode.effects.facts import StateError
from mapmill.usercode.effects.sharing import (
    OWN,
    UNBOUNDED,
    Arguments,
    Closure,
    Frame,
    Known,
    Sharing,
    Super,
    Value,
    either,
)
from mapmill.usercode.source import (
    Definition,
    NoSourceError,
    closure_of,
    definition_of,
    local_names,
    parameters_of,
    value_of,
)

_MOST_CALLS = 2000
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
# Of the listed types, only lists, tuples, dicts and sets pass their items on, and only with these operators.
_JOINING_OPERATORS = ast.Add | ast.Mult | ast.BitOr | ast.BitAnd | ast.Sub | ast.BitXor


def _new_frame(function: FunctionType, definition: Definition, parent: Frame | None) -> Frame:
    nodes, names = list(ast.walk(definition)), local_names(definition)
    declared = frozenset(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
    yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes)
    return Frame(function, names, parent, declared - names, yields)


@functools.lru_cache(maxsize=512)
def _attrgetter(*names: str) -> Known:
    """The same object in every pass, so that a second reading of its line is no news."""
    return Known(operator.attrgetter(*names), "attrgetter")


class Reader(CallEffects):
    """Walks the syntax tree. What each operation does to objects is judged in the base classes."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[object, Frame] = {}
        self._read_this_pass: set[Frame] = set()

    def read_until_settled(self, function: Any, value_classes: list[type], arguments: Sharing) -> None:
        self.reaches_shared = arguments != OWN
        for kind in value_classes:
            self.receive(kind)
        while self.has_news:
            self.has_news = False
            self._read_this_pass.clear()
            self.read_implicit_methods()
            self.call(Known(function), Arguments(rest=arguments))
        self.check_whole()

    def call_code(self, code: FunctionType | Closure, arguments: Arguments) -> Sharing:
        if isinstance(code, Closure):
            definition, parent, function = code.definition, code.frame, code.frame.function
        else:
            definition, parent, function = self._definition(code), None, code
        key = function, parent, definition, arguments, self.is_probing
        if key not in self._calls:
            if len(self._calls) > _MOST_CALLS:
                raise self.refuse("it calls too much code to read")
            self._calls[key] = _new_frame(function, definition, parent)
        frame = self._calls[key]
        if frame not in self._read_this_pass:
            self._read_this_pass.add(frame)
            try:
                self._bind(frame, code, definition, arguments)
                with self._reading(frame, definition):
                    if isinstance(definition, ast.Lambda):
                        self._returns(frame, self._sharing(definition.body, frame))
                    else:
                        self._block(definition.body, frame)
            except StateError:
                self._read_this_pass.discard(frame)  # A probe goes on, and may meet the same call again.
                raise
        return frame.result

    def _definition(self, function: FunctionType) -> Definition:
        try:
            return definition_of(function)
        except NoSourceError as error:
            raise self.refuse(f"{function.__name__} cannot be read: {error}") from None

    @contextlib.contextmanager
    def _reading(self, frame: Frame, node: ast.AST) -> Iterator[None]:
        before, self.place = self.place, (frame.function.__code__.co_filename, getattr(node, "lineno", 0))
        try:
            yield
        finally:
            self.place = before

    def _bind(
        self, frame: Frame, code: FunctionType | Closure, definition: Definition, arguments: Arguments
    ) -> None:
        """Give the parameters their values."""
        signature = definition.args
        positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        keyword_only = [parameter.arg for parameter in signature.kwonlyargs]
        given = dict(zip(positional, arguments.positional))
        extra = list(arguments.positional[len(positional) :])
        for name, value in arguments.named:
            if name in (*positional[len(signature.posonlyargs) :], *keyword_only):
                given[name] = value
            else:
                extra.append(value)
        defaults: dict[str, Value]
        if isinstance(code, Closure):
            nodes = [*zip(reversed(positional), reversed(signature.defaults))]
            nodes += [(name, node) for name, node in zip(keyword_only, signature.kw_defaults) if node]
            defaults = {name: self._value(node, code.frame) for name, node in nodes}
        else:
            found = dict(zip(reversed(positional), reversed(code.__defaults__ or ())))
            defaults = {name: Known(value) for name, value in (found | (code.__kwdefaults__ or {})).items()}
        for name in parameters_of(definition):
            if name in given:
                self._assign_name(name, given[name], frame)
            elif name in (*positional, *keyword_only):
                for value in filter(None, (defaults.get(name), arguments.rest)):
                    self._assign_name(name, value, frame)
            else:
                self._assign_name(
                    name, either([*map(self.sharing_of, extra), arguments.rest or OWN]).wrapped(), frame
                )

    def _returns(self, frame: Frame, result: Sharing) -> None:
        joined = either([frame.result, result])
        self.has_news |= joined != frame.result
        frame.result = joined

    # Statements

    def _block(self, statements: Iterable[ast.stmt], frame: Frame) -> None:
        for statement in statements:
            with self._reading(frame, statement):
                self._statement(statement, frame)

    def _statement(self, node: ast.stmt, frame: Frame) -> None:
        match node:
            case ast.Pass() | ast.Break() | ast.Continue() | ast.Global() | ast.Nonlocal():
                pass
            case ast.Expr(value):
                self._sharing(value, frame)
            case ast.Return(value):
                self._returns(frame, result := self._sharing(value, frame))
                if frame.is_generator:  # Its result comes out of a StopIteration.
                    self.store(result)
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign_from(target, value, frame)
            case ast.AnnAssign(target, _, value):
                if value:
                    self._assign_from(target, value, frame)
            case ast.AugAssign(target, symbol, value):
                changed, added = self._sharing(target, frame), self._sharing(value, frame)
                # `+= 1` changes nothing in place but an array or an instance of the user's.
                is_number = isinstance(value, ast.Constant) and isinstance(value.value, int | float)
                counts = is_number and isinstance(symbol, ast.Add | ast.Sub) and not self._has_special_methods
                if not counts or changed.is_shared == UNBOUNDED:
                    self.mutate(changed, self.item(added), ast.unparse(target))
                self._assign(target, either([changed, self.item(added).wrapped()]), frame)
            case ast.Delete(targets):
                for target in targets:
                    self._assign(target, OWN, frame)
            case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
                self._sharing(test, frame)
                self._block([*body, *otherwise], frame)
            case ast.For(target, iterable, body, otherwise):
                self._assign(target, self.item(self._sharing(iterable, frame)), frame)
                self._block([*body, *otherwise], frame)
            case ast.Try(body, handlers, otherwise, last):
                for handler in handlers:
                    self._sharing(handler.type, frame)
                    if handler.name:
                        self._assign_name(handler.name, self.item(OWN), frame)
                self._block([*body, *(line for h in handlers for line in h.body), *otherwise, *last], frame)
            case ast.With(items, body):
                self.expect_calls("__enter__", "__exit__")
                for item in items:
                    entered = self._sharing(item.context_expr, frame)
                    if item.optional_vars:
                        self._assign(item.optional_vars, either([entered, self.item(entered)]), frame)
                self._block(body, frame)
            case ast.Raise(first, second) | ast.Assert(first, second):
                self.store(either([self._sharing(first, frame), self._sharing(second, frame)]))
            case ast.Match(subject, cases):
                matched = self._sharing(subject, frame)
                for case in cases:
                    self._pattern(case.pattern, either([matched.anything(), self.item(matched)]), frame)
                    self._sharing(case.guard, frame)
                    self._block(case.body, frame)
            case ast.FunctionDef(name, decorator_list=[]):
                self._assign_name(name, self._closure(node, frame), frame)
            case ast.Import(names):
                for alias in names:
                    module = self._module(alias.name)
                    top = alias.name.partition(".")[0]
                    self._assign_name(
                        alias.asname or top, module if alias.asname else self._module(top), frame
                    )
            case ast.ImportFrom(str(module_name), names, 0):
                for alias in names:
                    member = self.attribute(self._module(module_name), alias.name)
                    self._assign_name(alias.asname or alias.name, member, frame)
            case _:
                raise self.refuse("this kind of statement is not understood")

    def _pattern(self, pattern: ast.pattern, matched: Sharing, frame: Frame) -> None:
        for node in ast.walk(pattern):
            match node:
                case (
                    ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name))
                ):
                    self._assign_name(name, matched, frame)
                case ast.MatchValue(value):
                    self._sharing(value, frame)
                case ast.MatchClass(kind, _, names):
                    self._sharing(kind, frame)
                    positional = getattr(
                        getattr(self._value(kind, frame), "value", None), "__match_args__", ()
                    )
                    for name in (*positional, *names):
                        self.store(self.sharing_of(self.attribute(matched, name)))

    def _module(self, name: str) -> Known:
        if name not in MODULES:
            raise self.refuse(f"it imports {name}, which could do anything")
        module = importlib.import_module(name)
        self.allowed = allow_list()
        return Known(module)

    def _assign_from(self, target: ast.expr, source: ast.expr, frame: Frame) -> None:
        """In `a, b = x, y`, each variable gets only its own value."""
        if isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple):
            sides = *target.elts, *source.elts
            if len(target.elts) == len(source.elts) and not any(isinstance(n, ast.Starred) for n in sides):
                for pair in zip(target.elts, source.elts):
                    self._assign_from(*pair, frame)
                return
        self._assign(target, self._value(source, frame), frame)

    def _assign(self, target: ast.expr, value: Value, frame: Frame) -> None:
        match target:
            case ast.Name(name):
                self._assign_name(name, value, frame)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._assign(part, self.item(self.sharing_of(value)), frame)
            case ast.Starred(inner):
                self._assign(inner, self.sharing_of(value).wrapped(), frame)
            case ast.Subscript(owner, index):
                stored = either([self.sharing_of(value), self._sharing(index, frame)])
                self.mutate(self._sharing(owner, frame), stored, ast.unparse(owner))
            case ast.Attribute(owner, name):
                self.set_attribute(
                    self._value(owner, frame), name, self.sharing_of(value), ast.unparse(target)
                )

    def _assign_name(self, name: str, value: Value, frame: Frame) -> None:
        if not (owner := frame.owner_of(name)):
            raise self.refuse(f"it assigns to {name}, which later calls can see")
        before = owner.variables.get(name)
        if before is not None and before != value:
            value = either([self.sharing_of(before), self.sharing_of(value)])
        self.has_news |= value != before
        owner.variables[name] = value

    # Expressions

    def _sharing(self, node: ast.expr | None, frame: Frame) -> Sharing:
        if node is None:
            return OWN
        with self._reading(frame, node):
            return self.sharing_of(self._value(node, frame))

    def _all(self, nodes: Iterable[ast.expr | None], frame: Frame) -> Sharing:
        return either([self._sharing(node, frame) for node in nodes])

    def _value(self, node: ast.expr, frame: Frame) -> Value:
        match node:
            case ast.Constant():
                return OWN
            case ast.Name(name):
                return self._name(name, frame)
            case ast.Attribute(owner, name):
                return self.attribute(self._value(owner, frame), self._public(name))
            case ast.Call():
                return self._attribute_by_name(node, frame) or self._call(node, frame)
            case ast.Subscript(owner, index):
                self._sharing(index, frame)
                item = self.item(self._sharing(owner, frame))
                if isinstance(index, ast.Slice):  # A list's slice is a new list, but an array's is a view.
                    return item.anything() if item.is_shared == UNBOUNDED else item.wrapped()
                return item if isinstance(index, ast.Constant) else item.anything()  # It might be a slice.
            case ast.Starred(inner):
                return self.item(self._sharing(inner, frame))
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
                return self._all(parts, frame).wrapped()
            case ast.Dict(keys, values):
                return self._all([*keys, *values], frame).wrapped()
            case ast.BinOp(left, symbol, right):
                operands = self._all([left, right], frame)
                return self.operator_result(operands, isinstance(symbol, _JOINING_OPERATORS))
            case ast.UnaryOp(_, operand):
                return self.operator_result(self._sharing(operand, frame), False)
            case ast.Compare(left, operators, others):
                operands = self._sharing(left, frame)
                for comparison, other in zip(operators, others):
                    value = self._value(other, frame)
                    is_look_up = isinstance(comparison, ast.In | ast.NotIn)
                    found = self.sharing_of(self.as_table(value) if is_look_up else value)
                    operands = either([operands, found])
                return self.operator_result(operands, False)
            case ast.BoolOp(_, options):
                return self._all(options, frame)
            case ast.IfExp(test, first, second):
                self._sharing(test, frame)
                return self._all([first, second], frame)
            case ast.JoinedStr(parts):
                self._all(parts, frame)
                return OWN
            case ast.FormattedValue(inner, _, specification):
                return self._all([inner, specification], frame)
            case ast.Slice(start, stop, step):
                return self._all([start, stop, step], frame).wrapped()
            case ast.NamedExpr(target, inner):
                self._assign(target, value := self._value(inner, frame), frame)
                return value
            case ast.Lambda():
                return self._closure(node, frame)
            case ast.Yield(inner):
                self._returns(frame, self._sharing(inner, frame).wrapped())
                return OWN
            case ast.YieldFrom(inner):
                self._returns(frame, (item := self.item(self._sharing(inner, frame))).wrapped())
                return item
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, frame)
        raise self.refuse("this kind of expression is not understood")

    def _public(self, name: str) -> str:
        if name.startswith("__") and not name.endswith("__"):
            raise self.refuse(f"the private name {name} is not followed")
        return name

    def _name(self, name: str, frame: Frame) -> Value:
        if owner := frame.owner_of(name):
            return owner.variables.get(name, OWN)
        try:
            return Known(value_of(frame.function, self._public(name)), name)
        except KeyError:
            raise self.refuse(f"{name} is not defined yet") from None

    def _closure(self, definition: Definition, frame: Frame) -> Closure:
        signature = definition.args
        self._all([*signature.defaults, *signature.kw_defaults], frame)
        if isinstance(definition, ast.FunctionDef):  # Python evaluates annotations when it runs the `def`.
            annotations = [
                definition.returns,
                *(n.annotation for n in ast.walk(signature) if isinstance(n, ast.arg)),
            ]
            if any(
                isinstance(part, ast.Call | ast.NamedExpr) for n in annotations if n for part in ast.walk(n)
            ):
                raise self.refuse("an annotation runs code")
        return Closure(definition, frame)

    def _comprehension(self, node: _Comprehension, frame: Frame) -> Sharing:
        if node not in frame.inner:
            targets = (part for loop in node.generators for part in ast.walk(loop.target))
            stored = (n.id for n in targets if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
            frame.inner[node] = Frame(frame.function, frozenset(stored), frame)
        inner = frame.inner[node]
        for number, loop in enumerate(node.generators):
            self._assign(loop.target, self.item(self._sharing(loop.iter, inner if number else frame)), inner)
            self._all(loop.ifs, inner)
        return self._all(
            [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt], inner
        ).wrapped()

    def _call(self, node: ast.Call, frame: Frame) -> Value:
        positional: list[Value] = []
        rest: list[Sharing] = []
        for argument in node.args:
            if rest or isinstance(argument, ast.Starred):
                rest.append(self._sharing(argument, frame))
            else:
                positional.append(self._value(argument, frame))
        named = {given.arg: self._value(given.value, frame) for given in node.keywords if given.arg}
        rest += [self.item(self._sharing(given.value, frame)) for given in node.keywords if not given.arg]
        arguments = Arguments(tuple(positional), tuple(named.items()), either(rest) if rest else None)
        with self._reading(frame, node):
            if isinstance(node.func, ast.Attribute):
                name, owner = self._public(node.func.attr), self._owner(node.func.value, frame)
                return self.call_method(owner, name, arguments, ast.unparse(node.func.value))
            return self.call(self._value(node.func, frame), arguments)

    def _attribute_by_name(self, node: ast.Call, frame: Frame) -> Value | None:
        """Follow getattr, hasattr and attrgetter, if the attribute's name is written out in the call."""
        is_dotted = isinstance(node.func, ast.Attribute) and node.func.attr == "attrgetter"
        if node.keywords or not (is_dotted or isinstance(node.func, ast.Name)):
            return None
        function = getattr(self._value(node.func, frame), "value", None)
        texts = [each.value for each in node.args if isinstance(each, ast.Constant)]
        if function is operator.attrgetter and {*map(type, texts)} == {str} and len(texts) == len(node.args):
            return _attrgetter(*texts)
        match node.args:
            case [owner, ast.Constant(str(name)), *default] if function is getattr or function is hasattr:
                found = self.attribute(self._sharing(owner, frame), self._public(name))
                return either([self.sharing_of(found), self._all(default, frame)])
        return None

    def _owner(self, node: ast.expr, frame: Frame) -> Value | Super:
        """The object whose method is called."""
        match node:
            case ast.Call(ast.Name("super") as name, [], []) if self._value(name, frame) == Known(super):
                if frame.parent is None and frame.function.__code__.co_argcount:
                    first = self._name(frame.function.__code__.co_varnames[0], frame)
                    return Super(closure_of(frame.function)["__class__"], first)
        return self._value(node, frame)
