"""Start a reducer's work on the map side, if it only counts or adds its values, or picks an extreme one.

The shuffle then folds each key's values in its hash table, and the reducer runs unchanged on what is left.
Adding needs proof that the values are integers: one float among them would make the order of adding show.
"""

from __future__ import annotations

import ast
import builtins
import re
from dataclasses import replace
from typing import Any

from mapmill.columns.ops.grouping import ADD, GREATEST, LEAST
from mapmill.model.step import Step, is_stage
from mapmill.runtime.planning.plan import StagePlan, StepPlan
from mapmill.usercode.source import Source, local_names, parameters_of

_FOLDS = {"sum": ADD, "min": LEAST, "max": GREATEST}
#: How many integers a value is. One stands for a bare integer, and None for anything that is not proved.
Width = int | None
#: The bodies of a combiner that does no more than the shuffle is about to.
_ONLY_FOLDING = (
    r"yield \({key}, \w+\({values}\)\)",
    r"(?!{key} )(\w+) = \w+\({values}\)\nyield \({key}, \1\)",
    r"(?!{key} )(\w+) = 0\nfor (?!{key} )(\w+) in {values}:\n    \1 \+= \2\nyield \({key}, \1\)",
)


def with_folds(step: StepPlan, written: Step, shows_values: bool) -> StepPlan:
    """`shows_values` says that a trace or a report will show the values that reach the reducer."""
    if not step.parts or step.ordering.group_by or written.cogroup:
        return step
    if not (reducer := _Function.of_stage(step.reducer, written.reducer)):
        return step
    if reducer.only_counts() and not (step.combiner or step.sort_values or shows_values):
        return replace(step, reducer=replace(step.reducer, only_counts=True))
    mappers = map(_Function.of_stage, step.mappers.values(), written.mappers)
    widths = {mapper and mapper.yielded_width() for mapper in mappers}
    if len(widths) > 1 or not (width := widths.pop()) or not (folds := reducer.folds(width)):
        return step
    if step.combiner:
        combiner = _Function.of_stage(step.combiner, written.combiner)
        if not combiner or combiner.folds(width) != folds or not combiner.only_folds():
            return step
    return replace(step, combiner=None, reducer=replace(step.reducer, folds=folds))


class _Function(Source):
    @classmethod
    def of_stage(cls, stage: StagePlan, code: Any) -> _Function | None:
        if not stage.is_stateless or not (
            found := cls.of(getattr(code, stage.method) if is_stage(code) else code)
        ):
            return None
        if found.definition.args.vararg or len(parameters_of(found.definition)) != 2 + is_stage(code):
            return None
        return None if any(isinstance(n, ast.FunctionDef | ast.Match) for n in found.nodes[1:]) else found

    def _builtin(self, node: ast.AST) -> str | None:
        """The name of the built-in function that this node calls with one argument."""
        match node:
            case ast.Call(ast.Name(name), [_], []) if self.global_value(name) is vars(builtins).get(
                name, ...
            ):
                return name
        return None

    def _is_parameter(self, name: str) -> bool:
        return any(isinstance(node, ast.arg) and node.arg == name for node in self.nodes)

    def _is_integer(self, node: ast.AST, assumed: frozenset[str] = frozenset()) -> bool:
        match node:
            case ast.Constant(value):
                return type(value) is int
            case ast.BinOp(
                left, ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv() | ast.Mod(), right
            ) | ast.IfExp(_, left, right):
                return self._is_integer(left, assumed) and self._is_integer(right, assumed)
            case ast.UnaryOp(ast.USub(), operand):
                return self._is_integer(operand, assumed)
            case ast.Name(name) if name not in assumed:
                if (
                    name not in local_names(self.definition)
                    or self._is_parameter(name)
                    or not self.uses(name, ast.Store)
                ):
                    return False
                return all(
                    self._is_integer(self._assigned(each), assumed | {name})
                    for each in self.uses(name, ast.Store)
                )
        return isinstance(node, ast.Name) or self._builtin(node) in ("int", "len")

    def _assigned(self, target: ast.expr) -> ast.AST:
        """The expression whose value a target gets. A node that proves nothing, if that is not plain."""
        match self.parents[target]:
            case ast.Assign(_, value) | ast.NamedExpr(_, value):
                return value
            case ast.AugAssign(_, operation, value):
                return ast.BinOp(target, operation, value)
            case ast.Tuple(targets) as whole if isinstance(given := self._assigned(whole), ast.Tuple):
                is_plain = not any(isinstance(each, ast.Starred) for each in (*targets, *given.elts))
                if is_plain and len(targets) == len(given.elts):
                    return given.elts[targets.index(target)]
        return ast.Pass()

    def yielded_width(self) -> Width:
        def width_of(pair: ast.AST | None) -> Width:
            match pair:
                case ast.Tuple([ast.Starred(), _]):
                    pass
                case ast.Tuple([_, ast.Tuple([_, _, *_] as fields)]):
                    return len(fields) if all(map(self._is_integer, fields)) else None
                case ast.Tuple([_, value]) if self._is_integer(value):
                    return 1
            return None

        body = self.definition.body
        series = [n.value for n in self.nodes if isinstance(n, ast.Return | ast.YieldFrom) and n.value]
        series += [] if isinstance(body, list) else [body]
        pairs = [node.value for node in self.nodes if isinstance(node, ast.Yield)]
        for each in series:
            pairs += (
                each.elts
                if isinstance(each, ast.List)
                else [each.elt if isinstance(each, ast.ListComp | ast.GeneratorExp) else None]
            )
        widths = set(map(width_of, pairs))
        return widths.pop() if len(widths) == 1 else None

    def only_counts(self) -> bool:
        """Whether its values go only into `len(list(...))`, or into loops that never read their variable."""

        def counts(use: ast.AST) -> bool:
            match self.parents[use]:
                case ast.For(ast.Name(item), source) | ast.comprehension(ast.Name(item), source):
                    updates = (node.target for node in self.nodes if isinstance(node, ast.AugAssign))
                    is_updated = any(getattr(target, "id", None) == item for target in updates)
                    is_own = item in local_names(self.definition) or not isinstance(
                        self.parents[use], ast.For
                    )
                    return source is use and is_own and not (is_updated or self.uses(item, ast.Load))
                case call:
                    return self._builtin(call) == "list" and self._builtin(self.parents[call]) == "len"

        return all(map(counts, self.uses(parameters_of(self.definition)[-1])))

    def folds(self, width: int) -> tuple[int, ...]:
        """How each field of the values may be folded. Empty if they may not."""
        uses = [self.parents[use] for use in self.uses(parameters_of(self.definition)[-1])]
        names = {self._builtin(use) for use in uses}
        if width == 1 and len(names) == 1 and (name := names.pop()) in _FOLDS:
            return (_FOLDS[name],)
        match uses:
            case [ast.For(target, _, body, [])]:
                fields = [target] if width == 1 else getattr(target, "elts", [])
                if len(fields) == width and self._only_adds(fields, body):
                    return (ADD,) * width
        return ()

    def _only_adds(self, fields: list[ast.expr], body: list[ast.stmt]) -> bool:
        """Whether a loop just adds its items' fields to integers, and nothing else reads those fields."""
        names = frozenset(field.id for field in fields if isinstance(field, ast.Name))
        added = []
        for statement in body:
            match statement:
                case ast.AugAssign(ast.Name(total) as target, ast.Add(), ast.Name(name) as read):
                    pass
                case ast.Assign(
                    [ast.Name(total) as target], ast.BinOp(ast.Name(same), ast.Add(), ast.Name(name) as read)
                ) if same == total:
                    pass
                case _:
                    return False
            if name not in names or total in names or not self._is_integer(target, names):
                return False
            added.append(read)
        return len(names) == len(fields) and all(
            use in (*added, *fields) for name in names for use in self.uses(name)
        )

    def only_folds(self) -> bool:
        *_, key, values = parameters_of(self.definition)
        body = self.definition.body
        statements = body[bool(ast.get_docstring(self.definition)) :] if isinstance(body, list) else []  # type: ignore[arg-type]
        text = "\n".join(map(ast.unparse, statements))
        return any(re.fullmatch(form.format(key=key, values=values), text) for form in _ONLY_FOLDING)
