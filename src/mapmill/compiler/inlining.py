"""Write a helper's or a generator's code in the place where it is used, and keep each call's variables."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import itertools
import linecache
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from mapmill.compiler import calls
from mapmill.compiler.captures import Captured, Path, take_step
from mapmill.compiler.emitter import Facts, Label, Scope
from mapmill.compiler.library import prelude, registry
from mapmill.compiler.library.iterators import Body, Iterator
from mapmill.compiler.types import (
    UNBOUND,
    Value,
    is_storable,
    static,
    tuple_of,
)
from mapmill.kernels.ir import Condition
from mapmill.model.records import record
from mapmill.usercode.source import (
    Definition,
    NoSourceError,
    definition_of,
    local_names,
    parameters_of,
)

_DEEPEST_CALLS = 24


@record(frozen=False, eq=False)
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


@record(frozen=False, eq=False)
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

    def __init__(self, out: Inlining, run: Callable[[Body, Sequence[object]], object]) -> None:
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
def _prelude_definition(function: FunctionType) -> Any:
    """Only its own lines are parsed. They need not be checked against the running code."""
    first, *rest = linecache.getlines(function.__code__.co_filename)[function.__code__.co_firstlineno - 1 :]
    return ast.parse(first + "".join(itertools.takewhile(lambda line: line[0] in " )\n", rest))).body[0]


@functools.lru_cache(maxsize=512)
def _is_generator(node: ast.AST) -> bool:
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, Definition))
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_is_generator.__wrapped__, inner))


@functools.lru_cache(maxsize=512)
def stored_names(node: ast.AST) -> frozenset[str]:
    return frozenset(n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


class Inlining(calls.Calls):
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

    @abstractmethod
    def value(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def _block(self, statements: Sequence[ast.stmt]) -> None: ...

    def call_function(self, function: Captured, /, *arguments: Value, **named: Value) -> Value:
        found: FunctionType = function.value
        try:
            definition = (
                _prelude_definition(found)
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
