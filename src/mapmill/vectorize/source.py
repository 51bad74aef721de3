"""A function's syntax tree, or the reason why it cannot run on columns."""

from __future__ import annotations

import ast
from types import FunctionType
from typing import Any

from mapmill.usercode import source


class UnsupportedError(Exception):
    """The function is outside the subset. The message says why and where."""

    @classmethod
    def at(cls, function: FunctionType, line: int, problem: str) -> UnsupportedError:
        return cls(str(source.Finding(function.__code__.co_filename, line, problem)))


def definition_of(function: FunctionType) -> source.Definition:
    try:
        return source.definition_of(function)
    except source.NoSourceError as error:
        raise UnsupportedError.at(function, function.__code__.co_firstlineno, str(error)) from None


def may_give_pairs(hook: Any) -> bool:
    """Whether a setup or cleanup method could yield or return something."""
    try:
        nodes = ast.walk(definition_of(getattr(hook, "__func__", hook)))
    except (UnsupportedError, AttributeError):
        return True
    giving = ast.Yield | ast.YieldFrom | ast.Lambda
    return any(isinstance(node, giving) or (isinstance(node, ast.Return) and node.value) for node in nodes)
