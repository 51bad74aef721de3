"""Find a function's syntax tree, and make sure that it is the code that is running."""

from __future__ import annotations
import __future__

import ast
import builtins
import functools
import linecache
import os
import warnings
from collections import ChainMap
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, Self

Definition = ast.FunctionDef | ast.Lambda


class Finding(NamedTuple):
    """Something that a line of code does, in words for the user."""

    path: str
    line: int
    problem: str

    def __str__(self) -> str:
        if not self.path:
            return self.problem
        text = linecache.getline(self.path, self.line).strip()
        return f"{os.path.basename(self.path)}:{self.line}: {self.problem}" + (f"\n    {text}" * bool(text))


class NoSourceError(Exception):
    """A function's source cannot be had. The message says why."""


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    return _definition(code, "".join(linecache.getlines(code.co_filename, function.__globals__)))


class Source:
    """A function's syntax tree, with what its names mean."""

    def __init__(self, function: FunctionType) -> None:
        self._function, self.definition = function, definition_of(function)
        self.nodes = list(ast.walk(self.definition))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    @classmethod
    def of(cls, method: Any) -> Self | None:
        """None unless it is a function or a method that is written in Python, and its source can be had."""
        function = getattr(method, "__func__", method)
        try:
            return cls(function) if type(function) is FunctionType else None
        except NoSourceError:
            return None

    def uses(self, name: str, way: Any = ast.expr_context) -> list[ast.Name]:
        return [n for n in self.nodes if isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, way)]

    def global_value(self, name: str) -> Any:
        """What a name means throughout the function. None if it is bound in any scope there, or undefined."""
        fields = "arg", "name", "asname", "rest"
        is_bound = any(getattr(node, field, None) == name for node in self.nodes[1:] for field in fields)
        if is_bound or name in local_names(self.definition) or self.uses(name, ast.Store | ast.Del):
            return None
        try:
            return value_of(self._function, name)
        except KeyError:
            return None


@functools.lru_cache(maxsize=512)
def _definition(code: CodeType, source: str) -> Definition:
    module = parse(source)
    for statement in module.body:
        if (statement.end_lineno or 0) < code.co_firstlineno:
            continue
        found = [node for node in ast.walk(statement) if isinstance(node, Definition) and _holds(node, code)]
        # A notebook compiles statements one by one, which gives other bytecode than a whole file.
        flags = code.co_flags & __future__.annotations.compiler_flag
        if found and any(code in _compiled(tree, flags) for tree in (module, ast.Module([statement], []))):
            return found[-1]  # Of nested lambdas, this is the innermost.
    raise NoSourceError(
        "its source has changed since it was loaded" if source else "it has no source to read"
    )


@functools.lru_cache(maxsize=16)
def parse(source: str) -> ast.Module:
    """Source that is not valid Python counts as empty."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave these when it loaded the file.
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def parse_file(path: str) -> ast.Module:
    """The syntax tree of a source file or a notebook's cell."""
    return parse("".join(linecache.getlines(path)))


def imported_modules(tree: ast.Module) -> Iterator[str]:
    """The dotted name of all that a file imports, anywhere in it. A relative one starts with a dot."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names)


@functools.lru_cache(maxsize=16)
def _compiled(module: ast.Module, flags: int) -> list[CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(nested_code(compile(module, "<source>", "exec", flags, dont_inherit=True)))
    except SyntaxError:
        return []


def _holds(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = (node.decorator_list[0] if node.decorator_list else node).lineno
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    body = node.body
    spans = [(line, start) for line, _, start, stop in code.co_positions() if start or stop]
    first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    inside = bool(spans) and all(first <= span < last for span in spans)
    return inside and (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """A code object and all those inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The closure variables that have a value."""
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            cells[name] = cell.cell_contents
        except ValueError:
            continue
    return cells


def value_of(function: FunctionType, name: str) -> Any:
    """What a name that is not local means in a function. Raises KeyError."""
    if name in function.__code__.co_freevars:
        return closure_of(function)[name]
    return ChainMap(function.__globals__, vars(builtins))[name]


def parameters_of(definition: Definition) -> list[str]:
    given = definition.args
    parameters = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    return [parameter.arg for parameter in parameters if parameter]


@functools.lru_cache(maxsize=512)
def local_names(definition: Definition) -> frozenset[str]:
    """The names that belong to a function's own scope."""
    bound, declared = set(parameters_of(definition)), set[str]()
    pending: list[ast.AST] = [*definition.body] if isinstance(definition.body, list) else [definition.body]
    while pending:
        match node := pending.pop():
            case ast.Name(name, ast.Store() | ast.Del()):
                bound.add(name)
            case ast.Global(names) | ast.Nonlocal(names):
                declared.update(names)
            case ast.alias(name, alias):
                bound.add(alias or name.partition(".")[0])
            case ast.FunctionDef(name) | ast.ClassDef(name):
                bound.add(name)
            case ast.comprehension(_, iterable, conditions):  # Its target is its own, but `:=` is not.
                pending += [iterable, *conditions]
            case ast.Lambda():
                pass
            case _:
                captured = getattr(node, "name", None) or getattr(node, "rest", None)  # `except` or `case`.
                bound.update([captured] if isinstance(captured, str) else ())
                pending += ast.iter_child_nodes(node)
    return frozenset(bound - declared)
