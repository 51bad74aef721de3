"""Recognize, from syntax alone, a statement that may change a library's state.

Such a statement assigns to something in the library, or calls it for an effect rather than for a result.
Limit: a call whose result the program uses is assumed to make no setting.
"""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Iterator

from mapmill.usercode.effects.allow_list import METHODS, Behaviour

#: The name through which a library is reached, and the function that is called, or "" for a direct change.
Change = tuple[str, str]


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
            case ast.Assign([ast.Name(alias_name)], ast.Attribute() as value):
                root, function = _root(value)
                if root in names and not function:
                    names.setdefault(alias_name, names[root])
    return names


def _package(module: str) -> str:
    return module.partition(".")[0]


def names_read(tree: ast.Module) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)} - {"_"}


@functools.lru_cache(maxsize=16)
def bound_in(tree: ast.Module) -> set[str]:
    """The names that a file defines itself, and the built-in ones. Others come from an `import *`."""
    names = {"", *vars(builtins)}
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name) | ast.arg(name):
                names.add(name)
    return names


def changes_made(statement: ast.stmt, used_names: set[str]) -> Iterator[Change]:
    """What the statement may change. `used_names` are the variables that the program ever reads."""
    match statement:
        case ast.Expr(value):
            yield from _calls_for_effect(value)
        case ast.With(items):  # Such as `with pandas.option_context(...)`.
            for item in items:
                yield from () if item.optional_vars else _calls_for_effect(item.context_expr)
        case ast.Assign([ast.Name(name)], value) if name not in used_names:
            yield from _calls_for_effect(value)
        case ast.Assign(targets) | ast.Delete(targets):
            yield from (_root(each) for each in targets if isinstance(each, ast.Attribute | ast.Subscript))
        case ast.AugAssign(target) | ast.AnnAssign(ast.Attribute() as target):
            yield _root(target)


def _calls_for_effect(node: ast.expr) -> Iterator[Change]:
    """The calls in an expression whose value is thrown away."""
    match node:
        case ast.ListComp(inner) | ast.SetComp(inner) | ast.GeneratorExp(inner):
            yield from _calls_for_effect(inner)
        case ast.Call(ast.Name("list" | "tuple" | "set"), [inner]):
            yield from _calls_for_effect(inner)
        case ast.Call(ast.Name("map"), [function, *_]):
            body = function.body if isinstance(function, ast.Lambda) else ast.Call(function, [], [])
            yield from _calls_for_effect(body)
        case ast.Call(ast.Name("setattr" | "delattr"), [owner, *_]):
            yield _root(owner)
        case ast.Call(ast.Attribute(ast.Attribute() as table, method)) if (
            METHODS.get(method) is Behaviour.MUTATES and method != "write"
        ):
            yield _root(table)  # Such as `urllib.parse.uses_netloc.append("s3")`.
        case ast.Call():
            yield _root(node)


def _root(node: ast.expr) -> Change:
    """The `a` of `a.b[0].c()`, and the name of the last function that is called on the way."""
    function = ""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Call):
            function = function or ast.unparse(node.func).rpartition(".")[2]
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", ""), function
