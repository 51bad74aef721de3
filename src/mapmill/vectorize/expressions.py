"""Lower expressions to instructions.

What has a column operation becomes one instruction. The rest stays Python: each stretch of it is
compiled as a lambda of the columns that it reads.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import inspect
import itertools
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

from mapmill.vectorize import meanings
from mapmill.vectorize.operations import OPERATIONS
from mapmill.vectorize.outside import Outside, UnknownError, has_effects, is_plain, is_pure, is_users_function
from mapmill.vectorize.program import Apply, Branch, Copy, Instruction, Program
from mapmill.vectorize.records import field_names
from mapmill.vectorize.source import UnsupportedError

# fmt: off
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.USub: operator.neg, ast.Not: operator.not_,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.In: operator.contains, ast.Is: operator.is_,
}
# fmt: on
_NEGATIONS = {ast.NotIn: ast.In, ast.IsNot: ast.Is}
_SCALAR_BUILTINS = len, int, float, str, abs, bool
_READ_ALL_ITEMS = sum, min, max, list, set, sorted
_PATTERN_FUNCTIONS = re.search, re.match, re.fullmatch, re.findall, re.split, re.sub
_CONTEXT_VALUES = "conf", "input_file", "partition"
COMPREHENSIONS = ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp
_UNKNOWN: Any = object()
Lowerer = Callable[[], str]


@dataclass
class OpenLoop:
    #: The labels for `continue` and `break`.
    next_item: str = ""
    after: str = ""
    #: The statements that only build up a variable: the channel for each, and what it adds.
    folds: dict[ast.stmt, tuple[str, ast.expr]] = field(default_factory=dict)


@dataclass
class Scope:
    """The function being read: the step's own, or a helper that is being inlined."""

    function: FunctionType
    #: The column that each local name stands for.
    variables: dict[str, str]
    self_name: str | None
    #: Where `return` goes, and the column that takes its value.
    end: str
    #: The names that the function reads anywhere.
    read: set[str]
    loops: list[OpenLoop] = field(default_factory=list)


class Expressions(ABC):
    scope: Scope

    def __init__(self, stage: Any) -> None:
        self.program, self._stage = Program(), stage
        self.body: list[Instruction] = []
        #: Columns that may have no value here, and a mark for each that may be a one-pass iterator.
        self.unset: set[str] = set()
        #: Columns that hold a new, empty list or set to which nothing else refers.
        self.fresh: set[str] = set()
        self.helpers_in_python = 0
        self._numbers = itertools.count()
        self._last_next = 0, 0

    @abstractmethod
    def comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> str: ...

    @abstractmethod
    def helper_call(self, node: ast.Call, helper: FunctionType) -> str: ...

    def refuse(self, node: ast.AST, problem: str) -> UnsupportedError:
        return UnsupportedError.at(self.scope.function, getattr(node, "lineno", 0), problem)

    def new_name(self, hint: str = "") -> str:
        return f"{hint}#{next(self._numbers)}"

    @contextlib.contextmanager
    def nested(self) -> Iterator[list[Instruction]]:
        outer, self.body = self.body, []
        try:
            yield self.body
        finally:
            self.body = outer
            self.fresh.clear()

    def constant(self, value: Any) -> str:
        self.program.constants[name := self.new_name()] = value
        return name

    def apply(self, function: Callable[..., Any], *arguments: str, operation: str | None = None) -> str:
        self.body.append(Apply(target := self.new_name(), function, arguments, operation))
        return target

    def operate(self, function: Callable[..., Any], *arguments: str) -> str:
        return self.apply(function, *arguments, operation=function.__name__)

    def branch(self, truth: str, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        before = set(self.unset)
        with self.nested() as first:
            then()
        after_first, self.unset = self.unset, before
        with self.nested() as second:
            otherwise()
        self.unset |= after_first
        self.body.append(Branch(truth, first, second))

    def value(self, node: ast.expr) -> str:
        lower = self._on_columns(node)
        return lower() if lower else self.in_python(node)

    def truth(self, node: ast.expr) -> str:
        """bool(node). In `word and n > 1`, no column then has to hold both text and truths."""
        if isinstance(node, ast.BoolOp):
            return self._choice(node, self.truth)
        return self.value(node) if isinstance(node, ast.Compare) else self.operate(bool, self.value(node))

    def iterable(self, node: ast.expr) -> str:
        """The value, or its items if it is an iterator, for something that is about to read them all."""
        match node:
            case ast.Name() if self._is_one_pass(node):
                return self._consume(node)
            case ast.GeneratorExp():
                return self.comprehension(node)
            case ast.Call(func, arguments, []) if not _has_star(arguments):
                callee = self.callee(func)
                if callee is map and len(arguments) == 2 and callable(self.callee(arguments[0])):
                    item = ast.copy_location(ast.Name("<item>", ast.Store()), node)
                    call = ast.copy_location(ast.Call(arguments[0], [item], []), node)
                    return self.comprehension(
                        ast.ListComp(call, [ast.comprehension(item, arguments[1], [], 0)])
                    )
                if callee in (range, zip) or (callee is enumerate and len(arguments) == 1):
                    operands = map(self.value if callee is range else self.iterable, arguments)
                    return self.apply(meanings.listing(callee), *operands, operation=callee.__name__)
            case ast.Set():
                raise self.refuse(node, "the order of a set is Python's own")
        lower = self._on_columns(node)
        return lower() if lower else self.in_python(node, meanings.reusable)

    def _on_columns(self, node: ast.expr) -> Lowerer | None:
        """How to lower a node, unless it is for Python."""
        if self._path(node):
            return lambda: self._outside(node)
        match node:
            case ast.Constant(value):
                return lambda: self.constant(value)
            case ast.Name():
                return lambda: self.read(node)
            case ast.Tuple(fields) if fields and not _has_star(fields):
                return self._operation(meanings.make_tuple, *fields)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return self._operation(OPERATORS[type(op)], left, right)
            case ast.UnaryOp(ast.Not(), operand):
                return lambda: self.operate(operator.not_, self.truth(operand))
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return lambda: self.constant(-number)
            case ast.UnaryOp(ast.USub(), operand):
                return self._operation(operator.neg, operand)
            case ast.Compare(left, ops, others):
                self._check_identity(node)
                if len(ops) > 1:
                    links = zip([left, *others], ops, others)
                    tests = [ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in links]
                    return self._on_columns(ast.BoolOp(ast.And(), [*tests]))
                if opposite := _NEGATIONS.get(type(ops[0])):
                    return self._on_columns(ast.UnaryOp(ast.Not(), ast.Compare(left, [opposite()], others)))
                if isinstance(ops[0], ast.In) and (members := _literal_set(others[0])):
                    others = [ast.Constant(members)]
                sides = (*others, left) if isinstance(ops[0], ast.In) else (left, *others)
                return self._operation(OPERATORS[type(ops[0])], *sides)
            case ast.Subscript(owner, ast.Slice(start, stop, None)):
                bounds = (bound or ast.Constant(None) for bound in (start, stop))
                return self._operation(meanings.cut, owner, *bounds)
            case ast.Subscript(owner, index) if not isinstance(index, ast.Slice | ast.Tuple):
                return self._operation(operator.getitem, owner, index)
            case ast.JoinedStr([first, *rest]):
                whole = first
                for piece in rest:
                    whole = ast.BinOp(whole, ast.Add(), piece)
                return lambda: self.value(whole)
            case ast.FormattedValue(value, -1, None):
                return self._operation(format, value)
            case ast.BoolOp() | ast.IfExp():
                return lambda: self._choice(node, self.value)
            case ast.ListComp():
                return lambda: self.comprehension(node)
            case ast.SetComp():
                return lambda: self.operate(set, self.comprehension(node))
            case ast.Attribute(ast.Name() as owner, name) if not has_effects(name):
                return self._operation(getattr, owner, ast.Constant(name))
            case ast.Call():
                return self._call(node)
        return None

    def _operation(self, function: Callable[..., Any], *operands: ast.expr) -> Lowerer:
        return lambda: self.operate(function, *map(self.value, operands))

    def _call(self, node: ast.Call) -> Lowerer | None:
        callee, arguments = self.callee(node.func), node.args
        if _has_star(arguments) or not all(keyword.arg for keyword in node.keywords):
            return None
        if is_users_function(callee) and not inspect.isgeneratorfunction(callee):
            return lambda: self.helper_call(node, callee)
        if isinstance(callee, type) and (names := field_names(callee)):
            given = dict(zip(names, arguments)) | {named.arg: named.value for named in node.keywords}
            if given.keys() == set(names) and len(arguments) + len(node.keywords) == len(names):
                return lambda: self._record(callee, given, names)
        if node.keywords:
            return None
        if callee is set and not arguments:
            return lambda: self.operate(set)
        if callee in _READ_ALL_ITEMS and len(arguments) == 1:
            return lambda: self.operate(callee, self.iterable(arguments[0]))
        if callee in _SCALAR_BUILTINS and len(arguments) == 1:
            return self._operation(callee, *arguments)
        if callee in (min, max) and len(arguments) == 2:
            return self._operation(callee, *arguments)
        if callee is next and len(arguments) == 1 and isinstance(first := arguments[0], ast.Name):
            return (lambda: self._next(first)) if self._is_one_pass(first) else None
        if callee in _PATTERN_FUNCTIONS and len(arguments) == 2 + (callee is re.sub):
            return lambda: self._method(
                callee.__name__, self.operate(re.compile, self.value(arguments[0])), arguments[1:]
            )
        match node.func:
            case ast.Attribute(owner, name) if callee is _UNKNOWN and f".{name}" in OPERATIONS:
                return lambda: self._method(name, self.value(owner), arguments)
        return None

    def _method(self, name: str, owner: str, arguments: list[ast.expr]) -> str:
        read = self.iterable if name == "join" else self.value
        return self.apply(meanings.method(name), owner, *map(read, arguments), operation=f".{name}")

    def _record(self, kind: type, given: dict[Any, ast.expr], names: tuple[str, ...]) -> str:
        fields = {name: self.value(part) for name, part in given.items()}
        return self.operate(meanings.make_record, self.constant(kind), *map(fields.__getitem__, names))

    def _next(self, node: ast.Name) -> str:
        """The first of a reducer's values. The variable goes on with the rest."""
        if (place := (node.lineno, node.col_offset)) <= self._last_next:  # As in `0 < next(values) < 9`.
            raise self.refuse(node, "the values would not be read in the order written")
        variable, self._last_next = self._consume(node), place
        first = self.operate(operator.getitem, variable, self.constant(0))
        self.body.append(Copy(variable, self.operate(meanings.cut, variable, *map(self.constant, (1, None)))))
        self.unset.remove(variable)
        return first

    def _choice(self, node: ast.BoolOp | ast.IfExp, lower: Callable[[ast.expr], str]) -> str:
        result = self.new_name()

        def giving(part: ast.expr) -> Callable[[], None]:
            return lambda: self.body.append(Copy(result, lower(part)))

        if isinstance(node, ast.IfExp):
            self.branch(self.truth(node.test), giving(node.body), giving(node.orelse))
            return result
        first, *rest = node.values
        giving(first)()
        ways = [giving(ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]), lambda: None]
        self.branch(self.operate(bool, result), *(ways if isinstance(node.op, ast.And) else reversed(ways)))
        return result

    def _check_identity(self, node: ast.Compare) -> None:
        for op, right in zip(node.ops, node.comparators):
            is_singleton = isinstance(right, ast.Constant) and isinstance(right.value, bool | None)
            if isinstance(op, ast.Is | ast.IsNot) and not is_singleton:
                raise self.refuse(node, "`is` compares objects, which columns do not keep")

    def read(self, node: ast.Name) -> str:
        variable = self.scope.variables[node.id]
        if variable in self.unset:
            raise self.refuse(node, f"{node.id} may be unset, used up or left over from a loop")
        if self._is_one_pass(node):
            raise self.refuse(node, f"{node.id} is an iterator: use list({node.id})")
        self.fresh.discard(variable)
        return variable

    def _is_one_pass(self, node: ast.Name) -> bool:
        return one_pass_mark(self.scope.variables.get(node.id, "")) in self.unset

    def _consume(self, node: ast.Name) -> str:
        variable = self.scope.variables[node.id]
        if variable in self.unset or self.scope.loops:
            raise self.refuse(node, f"{node.id} can be read only once")
        self.unset.add(variable)
        return variable

    def _path(self, node: ast.expr) -> tuple[str, ...]:
        """The parts of a dotted name that starts outside the function, or none."""
        match node:
            case ast.Name(name) if name not in self.scope.variables:
                return (name,)
            case ast.Attribute(owner, name) if start := self._path(owner):
                return (*start, name)
        return ()

    def _find(self, node: ast.expr, path: tuple[str, ...]) -> tuple[Outside, Any]:
        """What a dotted name is now. Attributes of `self` may not be there before setup."""
        if any(name.startswith("__") for name in path):
            raise self.refuse(node, "private names are not followed")
        outside = Outside(None if path[0] == self.scope.self_name else self.scope.function, path)
        try:
            return outside, outside.look_up(self._stage)
        except UnknownError:
            return outside, _UNKNOWN

    def callee(self, node: ast.expr) -> Any:
        """The function or class that a name stands for, unless it is a method of some value."""
        if not (path := self._path(node)):
            return _UNKNOWN
        outside, found = self._find(node, path)
        if len(path) > 1 and path[:-1] != (self.scope.self_name,):
            owner = self._find(node, path[:-1])[1]
            if not isinstance(owner, ModuleType | type):
                return _UNKNOWN
        if not callable(found):
            return _UNKNOWN
        self.program.outside[self.new_name()] = Outside(outside.function, path, found)
        return found

    def _outside(self, node: ast.expr) -> str:
        path = self._path(node)
        if (callee := self.callee(node)) is not _UNKNOWN:
            return self.function_value(node, callee)
        outside, found = self._find(node, path)
        if outside.function:
            is_usable = is_plain(found) and found is not _UNKNOWN
        elif path[1:2] == ("context",):
            is_usable = len(path) > 2 and path[2] in _CONTEXT_VALUES
        else:
            is_usable = len(path) > 1 and (found is _UNKNOWN or is_plain(found))
        if not is_usable:
            raise self.refuse(node, f"{'.'.join(path)} is not plain data, so using it may have side effects")
        self.program.outside[name := self.new_name()] = outside
        if isinstance(found, set | frozenset):
            self.program.sets.add(name)
        return name

    def function_value(self, node: ast.expr, function: Any) -> str:
        is_method = self._path(node)[0] == self.scope.self_name
        if is_method or not is_pure(function):
            raise self.refuse(node, f"{ast.unparse(node)} may have side effects")
        if is_users_function(function):
            self.helpers_in_python += 1
            self.program.may_mutate = True
            return self._set_maker(meanings.guarded(function))
        return self._set_maker(function) if function in (set, frozenset) else self.constant(function)

    def _set_maker(self, value: Any) -> str:
        self.program.sets.add(name := self.constant(value))
        return name

    def in_python(self, node: ast.expr, finish: Callable[[Any], Any] | None = None) -> str:
        """One instruction for the node, and for as much below it as has no column operation."""
        inputs: dict[str, str] = {}
        calls = [call for call in ast.walk(node) if isinstance(call, ast.Call)]
        passed = [part for call in calls for part in (*call.args, *(named.value for named in call.keywords))]

        def parameter(variable: str) -> ast.Name:
            inputs[name := f"<{len(inputs)}>"] = variable
            return ast.Name(name, ast.Load())

        def rewrite(part: Any, bound: frozenset[str] | None) -> Any:
            """`bound` has the names of the enclosing lambdas and comprehensions, if there are any."""
            if isinstance(part, list):
                return [rewrite(item, bound) for item in part]
            if not isinstance(part, ast.AST) or isinstance(part, ast.Constant):
                return part
            if isinstance(part, ast.expr) and part is not node and (name := self._input(part, bound)):
                is_iterator = isinstance(part, ast.Name) and self._is_one_pass(part)
                given = parameter(name)
                return ast.Call(ast.Name("iter", ast.Load()), [given], []) if is_iterator else given
            self._check(part)
            if isinstance(part, COMPREHENSIONS | ast.Lambda):
                return rewrite_scope(part, bound)
            rewritten = copy.copy(part)
            for name, child in ast.iter_fields(part):
                if name == "func" and isinstance(child, ast.Attribute) and self.callee(child) is _UNKNOWN:
                    self._check(child)
                    child = ast.Attribute(rewrite(child.value, bound), child.attr, ast.Load())
                else:
                    child = rewrite(child, bound)
                setattr(rewritten, name, child)
            return rewritten

        def rewrite_scope(part: Any, bound: frozenset[str] | None) -> Any:
            rewritten, outer, own = copy.copy(part), self.scope.variables, own_names(part)
            if isinstance(part, ast.Lambda):
                # A lambda that is kept would see later values of the variables that it reads.
                if part not in passed or any([*part.args.defaults, *part.args.kw_defaults]):
                    raise self.refuse(part, "a lambda can only be an argument, and have no defaults")
            else:  # Only the first iterable belongs to the scope outside.
                source, first = rewrite(part.generators[0].iter, bound), copy.copy(part.generators[0])
                first.iter, rewritten.generators = ast.Constant(None), [first, *part.generators[1:]]
            self.scope.variables = outer | dict.fromkeys(own, "")
            try:
                for name, child in ast.iter_fields(rewritten):
                    setattr(rewritten, name, rewrite(child, (bound or frozenset()) | own))
            finally:
                self.scope.variables = outer
            if not isinstance(part, ast.Lambda):
                rewritten.generators[0].iter = source
            return rewritten

        body = rewrite(node, None)
        body = ast.JoinedStr([body]) if isinstance(body, ast.FormattedValue) else body
        if any(isinstance(part, ast.Set | ast.SetComp) for part in ast.walk(body)):
            parameter(self._set_maker(set))
        if finish:
            body = ast.Call(parameter(self.constant(finish)), [body], [])
        parameters = ast.arguments([], [ast.arg(name) for name in inputs], None, [], [], None, [])
        tree = ast.fix_missing_locations(ast.Expression(ast.Lambda(parameters, body)))
        return self.apply(eval(compile(tree, "<vectorized>", "eval"), {}), *inputs.values())

    def _input(self, node: ast.expr, bound: frozenset[str] | None) -> str | None:
        """The column to pass into Python for this node, if it should not stay in the lambda."""
        if self._path(node):
            return self._outside(node)
        if isinstance(node, ast.Name) and bound is None and self._is_one_pass(node):
            return self._consume(node)
        if bound is not None:
            return self.read(node) if isinstance(node, ast.Name) and node.id not in bound else None
        if isinstance(node, ast.FormattedValue | ast.JoinedStr | ast.Tuple):
            return None
        lower = self._on_columns(node)
        return lower() if lower else None

    def _check(self, node: ast.AST) -> None:
        match node:
            case ast.Attribute(_, name) if has_effects(name):
                raise self.refuse(node, f".{name} may have side effects")
            case ast.Compare():
                self._check_identity(node)
            case ast.Yield() | ast.YieldFrom() | ast.Await() | ast.NamedExpr():
                raise self.refuse(node, "an expression may not yield or assign")


def one_pass_mark(variable: str) -> str:
    return f"iter({variable})"


def stored_names(node: ast.AST) -> list[str]:
    """The names that are assigned in a node's own scope, once for each time."""
    if isinstance(node, ast.Name):
        return [node.id] if isinstance(node.ctx, ast.Store) else []
    if isinstance(node, COMPREHENSIONS | ast.Lambda):
        return []
    caught = [node.name] if isinstance(node, ast.ExceptHandler) and node.name else []
    return caught + [name for child in ast.iter_child_nodes(node) for name in stored_names(child)]


def own_names(scope: Any) -> set[str]:
    """The parameters of a lambda, or the variables of a comprehension."""
    if isinstance(scope, ast.Lambda):
        return {node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg)}
    return {name for loop in scope.generators for name in stored_names(loop.target)}


def _literal_set(node: ast.expr) -> Any:
    parts = node.elts if isinstance(node, ast.Set) else []
    values = [part.value for part in parts if isinstance(part, ast.Constant)]
    return frozenset(values) if len(values) == len(parts) else None


def _has_star(nodes: list[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)
