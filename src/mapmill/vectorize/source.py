"""Find a function's syntax tree, and make sure that it is the code that is running."""

from __future__ import annotations
import __future__

import ast
import functools
import linecache
import os
import warnings
from types import CodeType, FunctionType
from typing import Any

from mapmill.model.purity import codes

Definition = ast.FunctionDef | ast.Lambda


class UnsupportedError(Exception):
    """The function is outside the subset. The message says why and where."""

    @classmethod
    def at(cls, function: FunctionType, line: int, problem: str) -> UnsupportedError:
        path = function.__code__.co_filename
        text = linecache.getline(path, line).strip()
        return cls(f"{os.path.basename(path)}:{line}: {problem}" + (f"\n    {text}" if text else ""))


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    module = _parse(source)
    for statement in module.body:
        found = [node for node in ast.walk(statement) if isinstance(node, Definition) and _holds(node, code)]
        # A notebook compiles statements one by one, which gives other bytecode than a file.
        alone = ast.Module([statement], [])
        if found and any(code in _compiled(tree, code) for tree in (alone, module)):
            return found[-1]  # Of nested lambdas, the innermost.
    problem = "its source has changed since it was loaded" if module.body else "it has no source to read"
    raise UnsupportedError.at(function, code.co_firstlineno, problem)


def may_give_pairs(hook: Any) -> bool:
    """Whether a setup or cleanup method could yield or return something."""
    try:
        nodes = ast.walk(definition_of(getattr(hook, "__func__", hook)))
    except (UnsupportedError, AttributeError):
        return True
    giving = ast.Yield | ast.YieldFrom | ast.Lambda
    return any(isinstance(node, giving) or (isinstance(node, ast.Return) and node.value) for node in nodes)


@functools.lru_cache(maxsize=8)
def _parse(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it loaded the file.
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _compiled(module: ast.Module, like: CodeType) -> list[CodeType]:
    flags = like.co_flags & __future__.annotations.compiler_flag
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(codes(compile(module, like.co_filename, "exec", flags, dont_inherit=True)))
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
