"""Find, from their source, which parts of the user's files may have run before the job."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType

from mapmill.usercode.setting_statements import used_names

_LOOPS = ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp


def executed_code(
    files: dict[str, ast.Module], stack: list[CodeType], ahead: set[ast.stmt], repeatable: set[object]
) -> Iterator[tuple[str, str, ast.stmt | ast.expr, bool]]:
    """Yield each statement and expression that may have run by now.

    Each comes as (file whose import runs it, its file, itself, whether its value is thrown away). They are
    at the top level of each file, in functions that are running, and in functions that any of those call.
    The statements `ahead` are left out. `repeatable` has the files and statements that a worker can run.
    For any other code, the file whose import runs it is "".
    """
    functions = defaultdict[str, list[tuple[str, ast.FunctionDef]]](list)
    for path, tree in files.items():
        for owner in ast.walk(tree):
            for function in ast.iter_child_nodes(owner):
                if isinstance(function, ast.FunctionDef):
                    for name in _called_as(function, owner):
                        functions[name].append((path, function))
    pending: list[tuple[str, str, ast.AST, bool]] = [
        (path if path in repeatable or node in repeatable else "", path, node, False)
        for path, tree in files.items()
        for node in tree.body
    ]
    pending += [
        ("", path, line, False)
        for code in stack
        for path, function in functions[f".{code.co_name}"]
        if path == code.co_filename
        for line in function.body
    ]
    followed = set()
    while pending:
        origin, path, node, is_discarded = pending.pop()
        if node in ahead:
            continue
        if isinstance(node, ast.FunctionDef):
            pending.append((origin, path, node.args, False))
            # If nothing names a function, and it is no method, its decorators are there to register it.
            if node.name not in used_names(files[path]) and (path, node) in functions[node.name]:
                pending += [(origin, path, _applied(each), True) for each in node.decorator_list]
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            continue
        if isinstance(node, ast.stmt | ast.expr):
            yield origin, path, node, is_discarded
        if isinstance(node, ast.Call):
            name = (
                f".{node.func.attr}" if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
            )
            if (origin, name) not in followed:
                followed.add((origin, name))
                pending += [
                    (origin, home, line, False) for home, each in functions[name] for line in each.body
                ]
            if name == "map" and node.args and isinstance(node.args[0], ast.Lambda):
                pending.append((origin, path, node.args[0].body, False))
        discards = isinstance(node, ast.Expr) or (isinstance(node, ast.withitem) and not node.optional_vars)
        pending += [(origin, path, child, discards) for child in ast.iter_child_nodes(node)]


def statements_ahead(files: dict[str, ast.Module], frames: list[tuple[FrameType, int]]) -> set[ast.stmt]:
    """The statements that cannot have run yet. `frames` are the running ones, innermost first, with lines.

    They follow a running line and any loop around it, in a file or in a function that is called only once.
    """
    ahead: set[ast.stmt] = set()
    nodes = (node for tree in files.values() for node in ast.walk(tree))
    mentions = Counter(getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes)
    called_once: set[str] = set()
    for frame, line in reversed(frames):
        name, tree = frame.f_code.co_name, files.get(frame.f_code.co_filename)
        is_first_time, called_once = name in ("<module>", *called_once), set()
        if not tree or not is_first_time:
            continue
        around = [n for n in ast.walk(tree) if getattr(n, "lineno", line + 1) <= line <= _last_line(n)]
        loop_ends = [_last_line(node) for node in around if isinstance(node, _LOOPS)]
        owner = [tree, *(node for node in around if isinstance(node, ast.FunctionDef))][-1]
        reached = max([line, *loop_ends])
        ahead |= {node for node in ast.walk(owner) if isinstance(node, ast.stmt) and node.lineno > reached}
        callees = {getattr(node.func, "id", "") for node in around if isinstance(node, ast.Call)}
        called_once = set() if loop_ends else {callee for callee in callees if mentions[callee] == 1}
    return ahead


def _last_line(node: ast.AST) -> int:
    return getattr(node, "end_lineno", None) or 0


def _applied(decorator: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(decorator, [], []), decorator)


def _called_as(function: ast.FunctionDef, owner: ast.AST) -> list[str]:
    """How a call may name the function: by itself, or after a dot."""
    if not isinstance(owner, ast.ClassDef):
        return [function.name, f".{function.name}"]
    return [f".{function.name}", *([owner.name, f".{owner.name}"] if function.name == "__init__" else [])]
