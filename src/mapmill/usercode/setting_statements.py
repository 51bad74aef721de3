"""Recognize, from syntax alone, code that may change a library's state.

Such code assigns to something in the library, or calls it. A call whose result is used counts too, since a
function may make a setting and return the old one.
"""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Iterator
from typing import NamedTuple

from mapmill.usercode.effects.allow_list import METHODS, Behaviour


class Change(NamedTuple):
    #: The name through which a library is reached.
    name: str
    #: The function that is called, or "" for a direct change.
    function: str
    #: What is called, if the call's result is used.
    used_callee: ast.expr | None = None


def imported_names(tree: ast.Module) -> dict[str, str]:
    """The package that each name comes from, by an import or by an alias such as `words = lib.WORDS`."""
    names: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.asname or _package(alias.name): _package(alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {alias.asname or alias.name: _package(node.module) for alias in node.names}
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(alias_name)], ast.Attribute() | ast.Name() as value):
                root, function, _ = _root(value)
                if root in names and not function:
                    names.setdefault(alias_name, names[root])
    return names


@functools.lru_cache(maxsize=16)
def used_names(tree: ast.Module) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def imported_for_effect(tree: ast.Module) -> set[str]:
    """The modules that a file imports and never uses, as it would a plug-in that registers itself."""
    aliases = (alias for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names)
    return {alias.name for alias in aliases if (alias.asname or _package(alias.name)) not in used_names(tree)}


def _package(module: str) -> str:
    return module.partition(".")[0]


@functools.lru_cache(maxsize=16)
def bound_in(tree: ast.Module) -> set[str]:
    """The names that a file defines itself, and the built-in ones. Others come from an `import *`."""
    names = {"", *vars(builtins)}
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name) | ast.arg(name):
                names.add(name)
    return names


def changes_made(node: ast.AST, is_discarded: bool) -> Iterator[Change]:
    """What one statement or expression may change, apart from those inside it."""
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            yield _root(node)
        case ast.AugAssign(ast.Name() as target) | ast.Call(ast.Name("setattr" | "delattr"), [target, *_]):
            yield _root(target)
        case ast.Call(ast.Name("map"), [ast.Name() | ast.Attribute() as function, *_]):
            yield from changes_made(ast.Call(function, [], []), is_discarded)
        case ast.Call(ast.Attribute(ast.Attribute() as table, method)) if is_mutator(method):
            yield _root(table)  # Such as `urllib.parse.uses_netloc.append("s3")`.
        case ast.Call(callee):
            yield _root(node)._replace(used_callee=None if is_discarded else callee)


def is_mutator(method: str) -> bool:
    return METHODS.get(method) is Behaviour.MUTATES and method != "write"


def _root(node: ast.expr) -> Change:
    """The `a` of `a.b[0].c()`, and the name of the last function that is called on the way."""
    function = ""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Call):
            function = function or ast.unparse(node.func).rpartition(".")[2]
        node = node.func if isinstance(node, ast.Call) else node.value
    return Change(getattr(node, "id", ""), function)
