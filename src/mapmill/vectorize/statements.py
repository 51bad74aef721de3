"""Lower a function, statement by statement, to a program. Anything unknown is refused, with its line."""

from __future__ import annotations

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from mapmill.vectorize import meanings
from mapmill.vectorize.expressions import (
    OPERATORS,
    Expressions,
    OpenLoop,
    Scope,
    one_pass_mark,
    own_names,
    stored_names,
)
from mapmill.vectorize.outside import is_plain
from mapmill.vectorize.program import (
    COUNTS,
    DEFER,
    END,
    KEY,
    PAIRS,
    VALUE,
    Attempt,
    Block,
    Copy,
    Emit,
    Exit,
    Loop,
    Program,
    depth,
    walk,
)
from mapmill.vectorize.source import UnsupportedError, definition_of

_PATTERNS = {statement: ast.parse(statement).body[0] for statement in meanings.FOLDS}
#: Each `elif` is a level, and pickle has to recurse through them all.
_DEEPEST = 64
_COUNT = inspect.signature(lambda group, name, n=1: None)


def compile_function(function: FunctionType, stage: Any, method: str) -> Program:
    """`stage` is the class or instance that the function is a method of, or None.

    What a partitioner returns is sent where a step's pairs go.
    """
    lowering = Statements(stage)
    given = [*([None] if stage is not None else []), KEY, VALUE]
    try:
        if method == "partition":
            lowering.body.append(Emit(PAIRS, lowering.inlined(function, given, {})))
        else:
            lowering.function(function, given, {}, END, one_pass=VALUE if method == "reduce" else None)
        is_too_deep = depth(lowering.body) > _DEEPEST
    except RecursionError:
        is_too_deep = True
    if is_too_deep:
        raise UnsupportedError.at(function, function.__code__.co_firstlineno, "it is nested too deeply")
    lowering.program.body = lowering.body
    return lowering.program


class Statements(Expressions):
    _inlining: tuple[FunctionType, ...] = ()

    def function(
        self,
        function: FunctionType,
        arguments: Sequence[str | None],
        keywords: dict[str, str],
        end: str,
        one_pass: str | None = None,
    ) -> None:
        """Each argument is a column, or None for `self`."""
        node = definition_of(function)
        body = node.body if isinstance(node, ast.FunctionDef) else [_at(node, ast.Return(node.body))]
        signature = inspect.signature(function, follow_wrapped=False)
        self_name = next(iter(signature.parameters), None) if None in arguments else None
        names = {*signature.parameters, *(name for part in body for name in stored_names(part))}
        variables = {name: self.new_name(name) for name in sorted(names)}
        self.scope = Scope(function, variables, self_name, end, _names_read(node))
        self.unset |= set(self.scope.variables.values())
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise self.refuse(node, str(error)) from None
        if node.args.vararg or node.args.kwarg or any(self_name in stored_names(part) for part in body):
            raise self.refuse(node, "its parameters are not simple")
        self.scope.variables.pop(self_name or "", None)
        for name, parameter in signature.parameters.items():
            if name not in given and not is_plain(parameter.default, mutable=False):
                raise self.refuse(node, f"the default of {name} may hold state")
            if name != self_name:
                source = given[name] if name in given else self.constant(parameter.default)
                self._store(name, source)
                if source == one_pass:
                    self.unset.add(one_pass_mark(self.scope.variables[name]))
        self._note_updates(body, set(signature.parameters))
        self._statements(body)
        if end != END:
            self.body.append(Copy(end, self.constant(None)))

    def _note_updates(self, body: list[ast.stmt], parameters: set[str]) -> None:
        """`a += b` changes a list in place, unless `a` only ever starts as a literal."""
        nodes = [node for part in body for node in ast.walk(part)]
        others = [*parameters, *(name for part in body for name in stored_names(part))]
        updated = set()
        for node in nodes:
            match node:
                case ast.AugAssign(ast.Name(name)):
                    updated.add(name)
                    others.remove(name)
                case ast.Assign(names, ast.Constant()):
                    for name in (name for target in names for name in stored_names(target)):
                        others.remove(name)
        self.program.may_mutate |= not updated.isdisjoint(others)

    def inlined(
        self, function: FunctionType, arguments: Sequence[str | None], keywords: dict[str, str]
    ) -> str:
        with self.nested() as body:
            self.function(function, arguments, keywords, result := self.new_name())
        self.body.append(Block(result, body))
        return result

    def helper_call(self, node: ast.Call, helper: FunctionType) -> str:
        """Inline it or, failing that, have Python call it."""
        arguments: list[str | None] = [self.value(argument) for argument in node.args]
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        match node.func:
            case ast.Attribute(ast.Name(owner), name) if owner == self.scope.self_name:
                kind = self._stage if isinstance(self._stage, type) else type(self._stage)
                if inspect.getattr_static(kind, name, None) is helper:
                    arguments.insert(0, None)
        scope, unset, inlining = self.scope, set(self.unset), self._inlining
        self._inlining += (helper,)
        try:
            if helper in inlining:
                raise self.refuse(node, f"{helper.__name__} is recursive")
            return self.inlined(helper, arguments, keywords)
        except UnsupportedError as error:
            self.scope = scope
            try:
                function = self.function_value(node.func, helper)
            except UnsupportedError:
                raise error from None
        finally:
            self.scope, self.unset, self._inlining = scope, unset, inlining
        columns = [*filter(None, arguments), *keywords.values()]
        return self.apply(functools.partial(_call, len(arguments), list(keywords)), function, *columns)

    def _statements(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case _ if fold := self._open_folds().get(node):
                self.body.append(Emit(fold[0], self.value(fold[1])))
            case ast.Assign(names, value):
                source = (
                    self.iterable(value) if isinstance(names[0], ast.Tuple | ast.List) else self.value(value)
                )
                if len(names) > 1 and any(not isinstance(name, ast.Name) for name in names):
                    raise self.refuse(node, "only names can be assigned together")
                for name in names:
                    self._assign(name, source)
                if len(names) == 1 and isinstance(names[0], ast.Name) and self._is_empty_container(value):
                    self.fresh.add(self.scope.variables[names[0].id])
            case ast.AnnAssign(target, _, value) if value:
                self._statement(_at(node, ast.Assign([target], value)))
            case ast.AugAssign(ast.Name(name) as target, op, value) if type(op) in OPERATORS:
                function, operands = OPERATORS[type(op)], (self.read(target), self.value(value))
                self._store(
                    name, self.apply(meanings.in_place(function), *operands, operation=function.__name__)
                )
            case ast.AugAssign(ast.Attribute() | ast.Subscript() as target):
                self._assign(target, "")
            case ast.If(ast.BoolOp(ast.And(), tests), body, []):  # Nested, the tests need no joining.
                for test in reversed(tests):
                    body = [_at(node, ast.If(test, body, []))]
                self._statements(body)
            case ast.If(test, body, otherwise):
                ways = (functools.partial(self._statements, way) for way in (body, otherwise))
                self.branch(self._test(test), *ways)
            case ast.For(target, source, body, []):
                self._for(node, target, source, body)
            case ast.Try(body, handlers, otherwise, []):
                self._try([*body, *otherwise], handlers)
            case ast.Continue() | ast.Break():
                loop = self.scope.loops[-1]
                self._exit(loop.after if isinstance(node, ast.Break) else loop.next_item)
            case ast.Return(value):
                self._return(value or ast.Constant(None))
            case ast.Raise() | ast.Assert():
                self._raise(node)
            case ast.Expr(ast.Yield(value)) if value:
                self.body.append(Emit(PAIRS, self.value(value)))
            case ast.Expr(ast.YieldFrom(pairs)):
                self._emit_each(self.iterable(pairs))
            case ast.Expr(ast.Call(func) as call) if self._path(func) == (
                self.scope.self_name,
                "context",
                "count",
            ):
                self._count(call)
            case ast.Expr(value):
                self.value(value)  # It may raise.
            case ast.Pass():
                pass
            case _:
                raise self.refuse(node, "this kind of statement does not run on columns")

    def _open_folds(self) -> dict[ast.stmt, tuple[str, ast.expr]]:
        return {part: fold for loop in self.scope.loops for part, fold in loop.folds.items()}

    def _is_empty_container(self, node: ast.expr) -> bool:
        match node:
            case ast.List([]):
                return True
            case ast.Call(func, [], []):
                return self.callee(func) in (list, set)
        return False

    def _store(self, name: str, source: str) -> None:
        variable = self.scope.variables[name]
        self.body.append(Copy(variable, source))
        self.unset -= {variable, one_pass_mark(variable)}
        self.fresh.discard(variable)

    def _assign(self, target: ast.expr, source: str) -> None:
        match target:
            case ast.Name(name):
                self._store(name, source)
            case ast.Tuple(parts) | ast.List(parts):
                star = next(
                    (at for at, part in enumerate(parts) if isinstance(part, ast.Starred)), len(parts)
                )
                has_star = star < len(parts)
                shape = map(self.constant, (len(parts) - has_star, has_star))
                items = self.operate(meanings.unpack, source, *shape)
                for at, part in enumerate(parts):
                    if isinstance(part, ast.Starred):
                        bounds = map(self.constant, (at, at + 1 - len(parts) or None))
                        self._assign(part.value, self.operate(meanings.cut, items, *bounds))
                    elif not isinstance(part, ast.Name) or part.id in self.scope.read:
                        index = self.constant(at if at < star else at - len(parts))
                        self._assign(part, self.operate(operator.getitem, items, index))
            case _:
                raise self.refuse(target, f"it changes {ast.unparse(target)}")

    def _test(self, node: ast.expr) -> str:
        if not isinstance(node, ast.NamedExpr):
            return self.truth(node)
        self._assign(node.target, self.value(node.value))
        return self.truth(node.target)

    def _exit(self, label: str) -> None:
        self.body.append(Exit(label))
        self.unset = set()  # No row goes on from here.

    def _return(self, node: ast.expr) -> None:
        if self.scope.end != END:
            if self.scope.loops:
                raise self.refuse(node, "a helper returns from inside a loop")
            self.body.append(Copy(self.scope.end, self.value(node)))
        elif inspect.isgeneratorfunction(self.scope.function):
            self.value(node)
        else:
            self._emit_returned(node)
        self._exit(self.scope.end)

    def _emit_returned(self, node: ast.expr) -> None:
        match node:
            case ast.Constant(None):
                pass
            case ast.List(pairs) if not any(isinstance(pair, ast.Starred) for pair in pairs):
                for pair in pairs:
                    self.body.append(Emit(PAIRS, self.value(pair)))
            case ast.IfExp(test, first, second):
                ways = (functools.partial(self._emit_returned, way) for way in (first, second))
                self.branch(self.truth(test), *ways)
            case ast.ListComp(pair, loops) | ast.GeneratorExp(pair, loops):
                self._comprehend(loops, pair, PAIRS, ())
            case _:
                self._emit_each(self.operate(meanings.returned, self.value(node)))

    def _emit_each(self, pairs: str) -> None:
        item = self.new_name()
        self.body.append(Loop(item, self.operate(meanings.items, pairs), [Emit(PAIRS, item)], ()))

    def _count(self, call: ast.Call) -> None:
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in call.keywords}
        try:
            given = _COUNT.bind(*map(self.value, call.args), **keywords).arguments
        except TypeError as error:
            raise self.refuse(call, str(error)) from None
        fields = given["group"], given["name"], given.get("n") or self.constant(1)
        self.body.append(Emit(self.new_name(COUNTS), self.operate(meanings.make_tuple, *fields)))

    def _raise(self, node: ast.Raise | ast.Assert) -> None:
        def defer() -> None:
            with self.nested() as arguments:
                for part in (node.msg,) if isinstance(node, ast.Assert) else (node.exc, node.cause):
                    self.value(part or ast.Constant(None))
            self._exit(DEFER)
            self.body += arguments  # No row gets here, but analyses have to see what the exception holds.

        if isinstance(node, ast.Assert):
            self.branch(self.truth(node.test), lambda: None, defer)
        else:
            defer()

    def _try(self, body: list[ast.stmt], handlers: list[ast.ExceptHandler]) -> None:
        used_up = {name for name in self.scope.variables.values() if one_pass_mark(name) in self.unset}
        before = self.unset | used_up
        with self.nested() as lowered:
            self._statements(body)
        after = self.unset
        for handler in handlers:
            self.unset = set(before)
            with self.nested() as handling:
                self.value(handler.type or ast.Constant(None))
                if handler.name:
                    self._store(handler.name, self.constant(None))
                self._statements(handler.body)
            lowered = [Attempt(lowered, handling)]
            after |= self.unset
        self.unset = after
        self.body += lowered

    def _for(self, node: ast.stmt, target: ast.expr, source: ast.expr, body: list[ast.stmt]) -> None:
        items = self.operate(meanings.items, self.iterable(source))
        found = self._find_folds([target, *body])
        channels = {name: self.new_name() for name in found}
        folds = {part: (channels[name], item) for name, (_, uses) in found.items() for part, item in uses}
        folded = {name for part in (*self._open_folds(), *folds) for name in stored_names(part)}
        changed = {self.scope.variables[name] for name in stored_names(node) if name not in folded}
        loop = OpenLoop(self.new_name(), self.new_name(), folds)
        self._check_lazy(source, {name for name in stored_names(node) if name in self.scope.variables})
        after, calls = self.unset | changed, self.helpers_in_python
        self.unset = set(after)

        def each(item: str) -> None:
            with self.nested() as block:
                self._assign(target, item)
                self._statements(body)
            self.body.append(Block(loop.next_item, block))

        with self.nested() as whole:
            self._loop(items, each, tuple(channels.values()), loop)
        leaves = any(isinstance(part, Exit) and part.label in (loop.after, END) for part in walk(whole))
        if leaves and self.helpers_in_python > calls:  # It might never return from one of them.
            raise self.refuse(node, "a helper would be called for the items after the loop is left")
        if found and any(isinstance(part, Exit) and part.label == END for part in walk(whole)):
            # What is built up after the loop could have raised before the return.
            raise self.refuse(node, "the loop both builds up a variable and returns")
        self.body.append(Block(loop.after, whole))
        self.unset = after
        for name, (statement, _) in found.items():
            operands = self.scope.variables[name], channels[name]
            self._store(
                name, self.apply(meanings.fold(statement), *operands, operation=meanings.FOLDS[statement])
            )

    def _check_lazy(self, source: ast.expr, changing: set[str]) -> None:
        """A loop's items are listed before it starts, but a generator would see what the loop changes."""
        for part in ast.walk(source):
            if isinstance(part, ast.GeneratorExp | ast.Lambda) and (
                names := (_names_read(part) & changing) - own_names(part)
            ):
                raise self.refuse(part, f"the loop changes {min(names)}, on which its items depend")

    def _loop(
        self, items: str, each: Callable[[str], None], channels: tuple[str, ...], loop: OpenLoop
    ) -> None:
        self.scope.loops.append(loop)
        self.fresh.clear()  # From the second round on, they may hold something.
        with self.nested() as body:
            each(item := self.new_name())
        self.scope.loops.pop()
        self.body.append(Loop(item, items, body, channels))

    def _find_folds(self, parts: list[ast.AST]) -> dict[str, tuple[str, list[tuple[ast.stmt, ast.expr]]]]:
        """By name: variables that the loop only builds up, in one way; the statements; what each adds."""
        nodes = [node for part in parts for node in ast.walk(part)]
        outer = self._open_folds()
        folds: dict[str, tuple[str, list[tuple[ast.stmt, ast.expr]]]] = {}
        for statement, pattern in _PATTERNS.items():
            uses: dict[str, list[tuple[ast.stmt, ast.expr]]] = {}
            for node in nodes:
                holes: dict[str, Any] = {}
                if isinstance(node, ast.stmt) and node not in outer and self._matches(pattern, node, holes):
                    uses.setdefault(ast.unparse(holes["a"]), []).append((node, holes["b"]))
            for name, found in uses.items():
                variable = self.scope.variables.get(name)
                only_there = _mentions(name, nodes) == len(found) * _mentions("a", list(ast.walk(pattern)))
                is_own = variable in self.fresh or not statement.startswith("a.")
                if (
                    variable
                    and only_there
                    and is_own
                    and self.unset.isdisjoint([variable, one_pass_mark(variable)])
                ):
                    folds[name] = statement, found
        return folds

    def _matches(self, pattern: Any, node: Any, holes: dict[str, Any]) -> bool:
        match pattern:
            case ast.Name("a" | "b" as hole):
                return isinstance(node, ast.expr) and ast.unparse(
                    holes.setdefault(hole, node)
                ) == ast.unparse(node)
            case ast.Name(name):
                return isinstance(node, ast.expr) and self.callee(node) is {"min": min, "max": max}[name]
            case ast.AST() if type(node) is type(pattern):
                return all(
                    self._matches(part, getattr(node, name), holes) for name, part in ast.iter_fields(pattern)
                )
            case list() if len(node) == len(pattern):
                return all(self._matches(*parts, holes) for parts in zip(pattern, node))
        return bool(pattern == node)

    def comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> str:
        self._comprehend(node.generators, node.elt, channel := self.new_name(), (channel,))
        return channel

    def _comprehend(
        self, loops: Sequence[ast.comprehension], element: ast.expr, channel: str, channels: tuple[str, ...]
    ) -> None:
        first, outer = loops[0], self.scope.variables
        items = self.operate(meanings.items, self.iterable(first.iter))
        own = {name: self.new_name(name) for loop in loops for name in stored_names(loop.target)}
        self.scope.variables = outer | own
        self.unset |= set(own.values())

        def passing(tests: Sequence[ast.expr]) -> None:
            if tests:
                self.branch(self.truth(tests[0]), lambda: passing(tests[1:]), lambda: None)
            elif len(loops) > 1:
                self._comprehend(loops[1:], element, channel, ())
            else:
                self.body.append(Emit(channel, self.value(element)))

        def each(item: str) -> None:
            self._assign(first.target, item)
            passing(first.ifs)

        self._loop(items, each, channels, OpenLoop())
        self.scope.variables = outer


def _at(place: ast.AST, node: ast.stmt) -> ast.stmt:
    return ast.copy_location(node, place)


def _call(positional: int, keywords: list[str], function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments[:positional], **dict(zip(keywords, arguments[positional:])))


def _names_read(function: ast.AST) -> set[str]:
    nodes = list(ast.walk(function))
    names = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    return set(map(ast.unparse, [*names, *updated]))


def _mentions(name: str, nodes: list[ast.AST]) -> int:
    return sum(isinstance(node, ast.Name) and node.id == name for node in nodes)
