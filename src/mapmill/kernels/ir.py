"""Write LLVM IR as text, with Python's operators for arithmetic.

Integers are 64 bits and wrap. A plain Python number may stand wherever a register may, and is folded.
This is several times quicker than llvmlite's own IR layer, which matters because jobs compile as they start.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, TypeVar

Kind = TypeVar("Kind", bound="Register")


class Register:
    __slots__ = ("function", "name")
    llvm_type: ClassVar[str]

    def __init__(self, function: Function, name: str) -> None:
        self.function, self.name = function, name

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError("a register's value is not known until the code runs")


def _operator(kind: str, instruction: str, is_reflected: bool = False) -> Any:
    def emit(left: Register, right: Any) -> Any:
        operands = (operand(right), left) if is_reflected else (left, operand(right))
        return left.function.value(
            _KINDS[kind], f"{instruction} {left.llvm_type} {operands[0]}, {operands[1]}"
        )

    return emit


class Truth(Register):
    __slots__ = ()
    llvm_type = "i1"
    __and__ = __rand__ = _operator("i1", "and")
    __or__ = __ror__ = _operator("i1", "or")


class Int(Register):
    __slots__ = ()
    llvm_type = "i64"
    __add__ = __radd__ = _operator("i64", "add")
    __sub__, __rsub__ = _operator("i64", "sub"), _operator("i64", "sub", True)
    __mul__ = __rmul__ = _operator("i64", "mul")
    __and__ = __rand__ = _operator("i64", "and")
    __or__ = __ror__ = _operator("i64", "or")
    __xor__ = __rxor__ = _operator("i64", "xor")
    __lshift__, __rlshift__ = _operator("i64", "shl"), _operator("i64", "shl", True)
    __rshift__, __rrshift__ = _operator("i64", "ashr"), _operator("i64", "ashr", True)
    __lt__, __le__ = _operator("i1", "icmp slt"), _operator("i1", "icmp sle")
    __gt__, __ge__ = _operator("i1", "icmp sgt"), _operator("i1", "icmp sge")

    def __neg__(self) -> Any:
        return 0 - self

    def __invert__(self) -> Any:
        return self ^ -1

    def __floordiv__(self, divisor: Word) -> Any:
        return self.function.divide(self, divisor)[0]

    def __rfloordiv__(self, dividend: Word) -> Any:
        return self.function.divide(dividend, self)[0]

    def __mod__(self, divisor: Word) -> Any:
        return self.function.divide(self, divisor)[1]

    def __rmod__(self, dividend: Word) -> Any:
        return self.function.divide(dividend, self)[1]


class Float(Register):
    """No instruction has a fast-math flag, so LLVM neither fuses nor reorders them."""

    __slots__ = ()
    llvm_type = "double"
    __add__, __radd__ = _operator("double", "fadd"), _operator("double", "fadd", True)
    __sub__, __rsub__ = _operator("double", "fsub"), _operator("double", "fsub", True)
    __mul__, __rmul__ = _operator("double", "fmul"), _operator("double", "fmul", True)
    __truediv__, __rtruediv__ = _operator("double", "fdiv"), _operator("double", "fdiv", True)
    __lt__, __le__ = _operator("i1", "fcmp olt"), _operator("i1", "fcmp ole")
    __gt__, __ge__ = _operator("i1", "fcmp ogt"), _operator("i1", "fcmp oge")

    def __neg__(self) -> Any:
        return self.function.value(Float, f"fneg double {self}")


class Pointer(Register):
    __slots__ = ()
    llvm_type = "ptr"


class Other(Register):
    """A vector, a struct or a narrow integer. The code that makes it knows its type."""

    __slots__ = ()


_KINDS: dict[str, type[Register]] = {"i1": Truth, "i64": Int, "double": Float}
#: An Int or an int. Operators work on both, which is more than a type checker can follow.
Word = Any
#: A Truth or a bool.
Condition = Any


def float_bits(number: float) -> int:
    bits: int = struct.unpack("<q", struct.pack("<d", number))[0]
    return bits


def operand(value: Any) -> Any:
    kind = type(value)
    if kind is float:
        return f"0x{float_bits(value) % 2**64:016X}"
    return ("true" if value else "false") if kind is bool else value


def kind_of(value: Any) -> type[Register]:
    return type(value) if isinstance(value, Register) else {bool: Truth, float: Float}.get(type(value), Int)


def typed(value: Any) -> str:
    return f"{kind_of(value).llvm_type} {operand(value)}"


class Block:
    __slots__ = ("lines", "name")

    def __init__(self, name: str) -> None:
        self.name, self.lines = name, list[str]()


class Slot:
    """A variable on the stack. LLVM turns it into registers."""

    __slots__ = ("_address", "_function", "kind")

    def __init__(self, function: Function, kind: type[Register]) -> None:
        self._function, self.kind = function, kind
        self._address = function.new_name()
        function.allocations.append(f"{self._address} = alloca {kind.llvm_type}")

    def get(self) -> Any:
        return self._function.value(self.kind, f"load {self.kind.llvm_type}, ptr {self._address}")

    def set(self, value: Any) -> None:
        self._function.emit(f"store {self.kind.llvm_type} {operand(value)}, ptr {self._address}")


class Function:
    """One LLVM function, and the block to which instructions are being added."""

    def __init__(self, name: str, parameters: Sequence[type[Register]], results: Sequence[type[Register]]):
        self.name, self._results, self._count = name, results, 0
        self.parameters: list[Any] = [kind(self, self.new_name()) for kind in parameters]
        self.allocations: list[str] = []
        #: The other functions that it calls, each with its declaration.
        self.declarations: dict[str, str] = {}
        self.blocks: list[Block] = []
        self.block = self.new_block()

    def text(self, linkage: str = "", attributes: str = "") -> str:
        signature = f"{_result_type(self._results)} @{self.name}({', '.join(map(typed, self.parameters))})"
        head = f"define {linkage} {signature} nounwind {attributes} {{"
        lines = [head, *self.allocations, f"br label %{self.blocks[0].name}"]
        for block in self.blocks:
            is_ended = block.lines and block.lines[-1].startswith(("br ", "ret ", "switch "))
            lines += [f"{block.name}:", *block.lines, *([] if is_ended else ["unreachable"])]
        return "\n".join([*lines, "}\n"])

    @property
    def size(self) -> int:
        """How many registers it has so far."""
        return self._count

    def new_name(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def emit(self, line: str) -> None:
        self.block.lines.append(line)

    def value(self, kind: type[Kind], instruction: str) -> Any:
        self._count += 1
        name = f"%v{self._count}"
        self.block.lines.append(f"{name} = {instruction}")
        return kind(self, name)

    def slot(self, initial: Any) -> Slot:
        (slot := Slot(self, kind_of(initial))).set(initial)
        return slot

    # Control flow

    def new_block(self) -> Block:
        self.blocks.append(block := Block(f"b{len(self.blocks)}"))
        return block

    def jump(self, target: Block) -> None:
        """What is emitted after this, until `block` is set, can never run."""
        self.emit(f"br label %{target.name}")
        self.block = Block("dead")

    def branch(self, condition: Condition, then: Block, otherwise: Block, is_rare: bool = False) -> None:
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000}' if is_rare else ""
        self.emit(f"br {typed(condition)}, label %{then.name}, label %{otherwise.name}{weights}")
        self.block = Block("dead")

    def leave_if(self, condition: Condition, target: Block, is_rare: bool = False) -> None:
        if condition is not False:
            self.branch(condition, target, rest := self.new_block(), is_rare)
            self.block = rest

    def enter(self, block: Block) -> None:
        self.jump(block)
        self.block = block

    @contextlib.contextmanager
    def when(self, condition: Condition, is_rare: bool = False) -> Iterator[None]:
        self.branch(condition, then := self.new_block(), after := self.new_block(), is_rare)
        self.block = then
        yield
        self.enter(after)

    @contextlib.contextmanager
    def loop(self, count: Word) -> Iterator[Any]:
        """for index in range(count)"""
        counter, head, after = self.slot(0), self.new_block(), self.new_block()
        self.enter(head)
        self.leave_if((index := counter.get()) >= count, after)
        counter.set(self.value(Int, f"add nsw i64 {index}, 1"))
        yield index
        self.jump(head)
        self.block = after

    def give(self, *results: Any) -> None:
        """Return from the function."""
        kind, whole = _result_type(self._results), operand(results[0])
        if len(results) > 1:
            whole = "poison"
            for index, result in enumerate(results):
                whole = self.value(Other, f"insertvalue {kind} {whole}, {typed(result)}, {index}")
        self.emit(f"ret {kind} {whole}")
        self.block = Block("dead")

    def call(self, callee: str | Pointer, results: Sequence[type[Register]], *arguments: Any) -> Any:
        """The result, or a tuple if there are several."""
        kind = _result_type(results)
        if isinstance(callee, str):
            parameters = ", ".join(kind_of(argument).llvm_type for argument in arguments)
            self.declarations[callee] = f"declare {kind} @{callee}({parameters}) nounwind"
        target = f"@{callee}" if isinstance(callee, str) else callee
        whole = self.value(results[0], f"call {kind} {target}({', '.join(map(typed, arguments))})")
        if len(results) == 1:
            return whole
        return tuple(self.value(each, f"extractvalue {kind} {whole}, {n}") for n, each in enumerate(results))

    # Operations that have no Python operator

    def equal(self, left: Any, right: Any) -> Condition:
        if not isinstance(left, Register) and not isinstance(right, Register):
            return left == right
        instruction = "fcmp oeq" if kind_of(left) is Float else "icmp eq"
        return self.value(Truth, f"{instruction} {typed(left)}, {operand(right)}")

    def differ(self, left: Any, right: Any) -> Condition:
        return self.negate(self.equal(left, right))

    def negate(self, condition: Condition) -> Condition:
        return not condition if type(condition) is bool else self.value(Truth, f"xor i1 {condition}, true")

    def outside(self, index: Word, length: Word) -> Condition:
        """Whether the index is negative, or not below the length."""
        if type(index) is int and type(length) is int:
            return not 0 <= index < length
        return self.value(Truth, f"icmp uge i64 {index}, {length}")

    def select(self, condition: Condition, first: Any, second: Any) -> Any:
        if type(condition) is bool:
            return first if condition else second
        return self.value(kind_of(first), f"select i1 {condition}, {typed(first)}, {typed(second)}")

    def least(self, first: Any, second: Any) -> Any:
        return self.select(second < first, second, first)

    def greatest(self, first: Any, second: Any) -> Any:
        return self.select(second > first, second, first)

    def absolute(self, number: Any) -> Any:
        if isinstance(number, Float):
            return self.call("llvm.fabs.f64", [Float], number)
        return self.select(number < 0, -number, number) if isinstance(number, Int) else abs(number)

    def divide(self, dividend: Word, divisor: Word) -> tuple[Word, Word]:
        """Python's divmod, which rounds down. The divisor is not 0, and the quotient must fit."""
        if type(divisor) is int and divisor > 0 and divisor.bit_count() == 1:
            return dividend >> (divisor.bit_length() - 1), dividend & (divisor - 1)
        quotient = self.value(Int, f"sdiv i64 {dividend}, {divisor}")
        rest = dividend - quotient * divisor
        is_off = (
            rest < 0
            if type(divisor) is int and divisor > 0
            else self.differ(rest, 0) & ((rest ^ divisor) < 0)
        )
        return quotient - self.as_int(is_off), rest + self.select(is_off, divisor, 0)

    def as_int(self, value: Any) -> Word:
        """A truth as 0 or 1, or a float cut towards zero."""
        if isinstance(value, Truth | Float):
            return self.value(
                Int, f"{'zext' if isinstance(value, Truth) else 'fptosi'} {typed(value)} to i64"
            )
        return value if isinstance(value, Int) else int(value)

    def as_float(self, value: Any) -> Any:
        if isinstance(value, Int | Truth):
            return self.value(Float, f"sitofp i64 {self.as_int(value)} to double")
        return value if isinstance(value, Float) else float(value)

    def as_truth(self, value: Any) -> Condition:
        if isinstance(value, Int | Float):
            return self.differ(value, 0.0 if isinstance(value, Float) else 0)
        return value if isinstance(value, Truth) else bool(value)

    def bits_of(self, number: Any) -> Word:
        return (
            self.value(Int, f"bitcast double {number} to i64")
            if isinstance(number, Float)
            else float_bits(number)
        )

    def float_of(self, bits: Word) -> Any:
        return self.value(Float, f"bitcast i64 {bits} to double")

    # Memory

    def address(self, base: Pointer, index: Word, element: str = "i8") -> Any:
        return self.value(Pointer, f"getelementptr {element}, ptr {base}, i64 {index}")

    def load(self, address: Pointer, element: str) -> Any:
        """Integers narrower than 64 bits are unsigned."""
        loaded = self.value(_KINDS.get(element, Other), f"load {element}, ptr {address}, align 1")
        return (
            self.value(Int, f"zext {element} {loaded} to i64") if element in ("i8", "i16", "i32") else loaded
        )

    def store(self, address: Pointer, element: str, value: Any) -> None:
        if element in ("i8", "i16", "i32"):
            value = self.value(Other, f"trunc i64 {value} to {element}")
        self.emit(f"store {element} {operand(value)}, ptr {address}, align 1")


def _result_type(results: Sequence[type[Register]]) -> str:
    kinds = ", ".join(kind.llvm_type for kind in results)
    return kinds if len(results) == 1 else f"{{{kinds}}}"


def module_text(definitions: Sequence[tuple[Function, str]]) -> str:
    """From each function and its text."""
    defined = {function.name for function, _ in definitions}
    declared = {name: text for function, _ in definitions for name, text in function.declarations.items()}
    return "\n".join(
        [*(text for name, text in declared.items() if name not in defined), *(t for _, t in definitions)]
    )
