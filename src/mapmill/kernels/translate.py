"""Translate a kernel, and the helpers that it calls, from Python to LLVM IR.

The language of kernels is small. Values are 64-bit integers, floats, truths and the arrays that were passed
in. Statements are assignment, `if`, `while`, `for` over `range`, `break`, `continue` and `return`. A kernel
may call `len`, `min`, `max`, `abs`, `int`, `float`, `bool`, helpers and intrinsics, and may read its module's
numbers and tuples of numbers. An index is never negative, and a variable is a float always or never.
"""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mapmill.kernels import ir
from mapmill.kernels.intrinsics import emitters
from mapmill.kernels.kernel import DTYPES, Kernel, helpers, symbol_of

#: With bounds checks, a helper that has strayed sets this flag and returns. The kernel returns STRAYED.
_STRAY_FLAG = "@strayed"
STRAYED = -(2**63) + 1
_ELEMENTS = {"U8": "i8", "I64": "i64", "F64": "double"}
_SCALARS: dict[str, type[ir.Register]] = {"int": ir.Int, "bool": ir.Int, "float": ir.Float}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow, ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip


class Array(NamedTuple):
    data: ir.Pointer
    length: ir.Word
    element: str


def translate(entry: Callable[..., Any], checks_bounds: bool = False) -> str:
    """A module in which only `entry` is visible. It takes each array as a pointer and a length."""
    pending, definitions = [entry], dict[Any, tuple[ir.Function, str]]()
    while pending:
        if (function := pending.pop()) not in definitions:
            translator = _Translator(function, checks_bounds, function is entry)
            text = translator.code.text(
                *(() if function is entry else ("private", helpers.get(function, "")))
            )
            definitions[function] = translator.code, text
            pending += translator.callees
    return f"{_STRAY_FLAG} = internal global i8 0\n" * checks_bounds + ir.module_text(
        list(definitions.values())
    )


def parameter_kinds(function: Callable[..., Any]) -> list[str]:
    return [kind for name, kind in function.__annotations__.items() if name != "return"]


@functools.cache
def result_kinds(function: Callable[..., Any]) -> list[type[ir.Register]]:
    names = function.__annotations__["return"].removeprefix("tuple[").removesuffix("]")
    return [_SCALARS.get(name.strip(), ir.Int) for name in names.split(",")]


def call_helper(code: ir.Function, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    flat: list[Any] = []
    for kind, argument in zip(parameter_kinds(function), arguments, strict=True):
        if kind in DTYPES:
            flat += argument.data, argument.length
        else:
            flat.append(code.as_float(argument) if kind == "float" else code.as_int(argument))
    return code.call(symbol_of(function), result_kinds(function), *flat)


@functools.lru_cache(maxsize=8)
def _definitions_in(path: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse("".join(linecache.getlines(path)))
    return {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}


class _Translator:
    def __init__(self, function: Callable[..., Any], checks_bounds: bool, is_entry: bool) -> None:
        self._function, self._checks_bounds = function, checks_bounds
        self.callees: list[Callable[..., Any]] = []
        self._loops: list[tuple[ir.Block, ir.Block]] = []
        self._variables: dict[str, ir.Slot | Array] = {}
        kinds = parameter_kinds(function)
        flat = [
            each for kind in kinds for each in ((ir.Pointer, ir.Int) if kind in DTYPES else [_SCALARS[kind]])
        ]
        self.code = code = ir.Function(symbol_of(function), flat, result_kinds(function))
        definition, given = (
            _definitions_in(function.__code__.co_filename)[function.__name__],
            iter(code.parameters),
        )
        for parameter, kind in zip(definition.args.args, kinds):
            is_array = kind in DTYPES
            self._variables[parameter.arg] = (
                Array(next(given), next(given), _ELEMENTS[kind]) if is_array else code.slot(next(given))
            )
        if checks_bounds:
            self._strayed, start = code.new_block(), code.block
            code.block = self._strayed
            code.emit(f"store i8 {0 if is_entry else 1}, ptr {_STRAY_FLAG}")
            code.give(*(0.0 if kind is ir.Float else STRAYED for kind in result_kinds(function)))
            code.block = start
        self._block(definition.body)

    def _refuse(self, node: ast.AST) -> TypeError:
        place = f"{self._function.__code__.co_filename}:{getattr(node, 'lineno', 0)}"
        return TypeError(f"{place}: a kernel cannot do `{ast.unparse(node)}`")

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        code = self.code
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Expr(value):
                self._value(value)
            case ast.Assign(targets, value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target, operation, value):
                self._assign(target, self._operate(operation, self._value(target), self._value(value)))
            case ast.If(test, body, otherwise):
                ways, after = (code.new_block(), code.new_block()), code.new_block()
                self._branch(test, *ways)
                for code.block, statements in zip(ways, (body, otherwise)):
                    self._block(statements)
                    code.jump(after)
                code.block = after
            case ast.While(test, body, []):
                head, inside, after = code.new_block(), code.new_block(), code.new_block()
                code.enter(head)
                self._branch(test, inside, after)
                code.block = inside
                self._loop_body(body, head, after)
            case ast.For(target, ast.Call(ast.Name("range"), bounds, []), body, []):
                self._for(target, [code.as_int(self._value(bound)) for bound in bounds], body)
            case ast.Continue() | ast.Break():
                code.jump(self._loops[-1][isinstance(node, ast.Break)])
            case ast.Return(value):
                result = self._value(value) if value else 0
                pairs = zip(
                    result_kinds(self._function), result if type(result) is tuple else [result], strict=True
                )
                code.give(
                    *(code.as_float(each) if kind is ir.Float else code.as_int(each) for kind, each in pairs)
                )
            case _:
                raise self._refuse(node)

    def _for(self, target: ast.expr, bounds: list[ir.Word], body: list[ast.stmt]) -> None:
        code = self.code
        start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        counter, head, after = code.slot(start), code.new_block(), code.new_block()
        code.enter(head)
        index = counter.get()
        code.leave_if(code.select(step > 0, index >= stop, index <= stop), after)
        counter.set(code.value(ir.Int, f"add nsw i64 {index}, {step}"))
        self._assign(target, index)
        self._loop_body(body, head, after)

    def _loop_body(self, body: list[ast.stmt], head: ir.Block, after: ir.Block) -> None:
        self._loops.append((head, after))
        self._block(body)
        self._loops.pop()
        self.code.jump(head)
        self.code.block = after

    def _assign(self, target: ast.expr, value: Any) -> None:
        code = self.code
        match target:
            case ast.Name(name) if not isinstance(value, tuple):
                kind = ir.Float if ir.kind_of(value) is ir.Float else ir.Int
                slot = self._variables.get(name) or self._variables.setdefault(name, ir.Slot(code, kind))
                if isinstance(slot, Array) or (kind is ir.Float and slot.kind is ir.Int):
                    raise self._refuse(target)
                slot.set(code.as_float(value) if slot.kind is ir.Float else code.as_int(value))
            case ast.Tuple(parts):
                for part, item in zip(parts, value, strict=True):
                    self._assign(part, item)
            case ast.Subscript(owner, index):
                array = self._value(owner)
                value = code.as_float(value) if array.element == "double" else code.as_int(value)
                code.store(self._element(array, self._value(index)), array.element, value)
            case _:
                raise self._refuse(target)

    def _element(self, array: Array, index: Any) -> ir.Pointer:
        index = self.code.as_int(index)
        if self._checks_bounds:
            self.code.leave_if(self.code.outside(index, array.length), self._strayed)
        address: ir.Pointer = self.code.address(array.data, index, array.element)
        return address

    def _branch(self, test: ast.expr, then: ir.Block, otherwise: ir.Block) -> None:
        code = self.code
        match test:
            case ast.UnaryOp(ast.Not(), inner):
                self._branch(inner, otherwise, then)
            case ast.BoolOp(operation, [*firsts, last]):
                for part in firsts:
                    rest = code.new_block()
                    self._branch(
                        part, *((rest, otherwise) if isinstance(operation, ast.And) else (then, rest))
                    )
                    code.block = rest
                self._branch(last, then, otherwise)
            case _:
                code.branch(code.as_truth(self._value(test)), then, otherwise)

    def _choice(self, test: Callable[[ir.Block, ir.Block], None], *options: Callable[[], Any]) -> Any:
        """One of two values, of which only that one is computed."""
        code = self.code
        ways, after, ends = (code.new_block(), code.new_block()), code.new_block(), []
        test(*ways)
        for code.block, option in zip(ways, options):
            ends.append((option(), code.block))
        is_float = any(ir.kind_of(value) is ir.Float for value, _ in ends)
        result = ir.Slot(code, ir.Float if is_float else ir.Int)
        for value, code.block in ends:
            result.set(code.as_float(value) if is_float else code.as_int(value))
            code.jump(after)
        code.block = after
        return result.get()

    def _choose_by(self, value: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        return self._choice(functools.partial(self.code.branch, self.code.as_truth(value)), first, second)

    def _value(self, node: ast.expr) -> Any:
        code = self.code
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in self._variables:
                variable = self._variables[name]
                return variable if isinstance(variable, Array) else variable.get()
            case ast.Name(name):
                return self._function.__globals__.get(name, getattr(builtins, name, None))
            case ast.Attribute(owner, name):
                return getattr(self._value(owner), name)
            case ast.Tuple(parts):
                return tuple(map(self._value, parts))
            case ast.Subscript(owner, index):
                items, at = self._value(owner), self._value(index)
                if isinstance(items, Array):
                    return code.load(self._element(items, at), items.element)
                if type(at) is int:
                    return items[at]
                return functools.reduce(
                    lambda rest, n: code.select(code.equal(at, n), items[n], rest),
                    range(len(items)),
                    items[0],
                )
            case ast.BinOp(left, operation, right):
                return self._operate(operation, self._value(left), self._value(right))
            case ast.UnaryOp(ast.Not(), inner):
                return code.negate(code.as_truth(self._value(inner)))
            case ast.UnaryOp(operation, inner):
                number = self._numbers(self._value(inner))[0]
                return ~number if isinstance(operation, ast.Invert) else -number
            case ast.Compare(left, operations, others):
                return self._compare(self._value(left), operations, others)
            case ast.BoolOp(operation, [first, *rest]):
                value, later = self._value(first), rest[0] if len(rest) == 1 else ast.BoolOp(operation, rest)
                options = (lambda: self._value(later)), (lambda: value)
                return self._choose_by(value, *(options if isinstance(operation, ast.And) else options[::-1]))
            case ast.IfExp(test, first, second):
                return self._choice(
                    functools.partial(self._branch, test),
                    lambda: self._value(first),
                    lambda: self._value(second),
                )
            case ast.NamedExpr(target, inner):
                self._assign(target, value := self._value(inner))
                return value
            case ast.Call(callee, arguments, []):
                return self._call(node, self._value(callee), list(map(self._value, arguments)))
        raise self._refuse(node)

    def _numbers(self, *values: Any) -> list[Any]:
        is_float = any(ir.kind_of(value) is ir.Float for value in values)
        return list(map(self.code.as_float if is_float else self.code.as_int, values))

    def _operate(self, operation: ast.AST, left: Any, right: Any) -> Any:
        if isinstance(operation, ast.In | ast.NotIn):
            found = functools.reduce(operator.or_, (self._operate(ast.Eq(), left, item) for item in right))
            return found if isinstance(operation, ast.In) else self.code.negate(found)
        left, right = self._numbers(left, right, 0.0 if isinstance(operation, ast.Div) else 0)[:2]
        if isinstance(operation, ast.Eq | ast.NotEq):
            return (self.code.equal if isinstance(operation, ast.Eq) else self.code.differ)(left, right)
        return _OPERATORS[type(operation)](left, right)

    def _compare(self, left: Any, operations: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> Any:
        holds = self._operate(operations[0], left, right := self._value(others[0]))
        if len(operations) == 1:
            return holds
        return self._choose_by(holds, lambda: self._compare(right, operations[1:], others[1:]), lambda: 0)

    def _call(self, node: ast.Call, callee: Any, arguments: list[Any]) -> Any:
        code = self.code
        callee = callee.function if isinstance(callee, Kernel) else callee
        conversions = {int: code.as_int, float: code.as_float, bool: code.as_truth, abs: code.absolute}
        if callee in conversions:
            return conversions[callee](*arguments)
        if callee is len:
            return arguments[0].length if isinstance(arguments[0], Array) else len(arguments[0])
        if callee is min or callee is max:
            return functools.reduce(code.least if callee is min else code.greatest, self._numbers(*arguments))
        if callee is divmod:
            return code.divide(*self._numbers(*arguments))
        if callee in emitters:
            return emitters[callee](
                code, *(each if isinstance(each, Array) else self._numbers(each)[0] for each in arguments)
            )
        if callee not in helpers:
            raise self._refuse(node)
        self.callees.append(callee)
        result = call_helper(code, callee, arguments)
        if self._checks_bounds:
            code.leave_if(code.as_truth(code.load(ir.Pointer(code, _STRAY_FLAG), "i8")), self._strayed)
        return result
