"""Write the code of one compiled function: its memory, its control flow and its ways to fall back."""

from __future__ import annotations

import contextlib
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from typing import Any, NamedTuple, NoReturn, TypeVar

from mapmill.compiler.captures import Captured, Path, captured_class
from mapmill.compiler.native import memory as layout
from mapmill.compiler.types import (
    BOOL,
    BYTES,
    CONFLICT,
    FLOAT,
    INT,
    NEVER,
    NONE,
    NOT_KNOWN,
    NOTHING,
    NP_BOOL,
    STR,
    Cell,
    Inference,
    InstanceOf,
    LargeInteger,
    NumpyNumber,
    RowOf,
    Static,
    TupleOf,
    Type,
    UnionOf,
    Value,
    is_parsed_json,
    is_same,
    is_storable,
    json_type,
    number,
    static,
    tuple_of,
)
from mapmill.kernels import ir
from mapmill.kernels.ir import Condition, Word
from mapmill.kernels.translate import Array, call_helper
from mapmill.model.records import record
from mapmill.usercode.source import Finding

T = TypeVar("T")
#: Gives a character table's entry for each of some characters.
Entries = Callable[[str], Iterable[int]]
#: Compiled code calls back into Python after this many rounds of its loops, so that it can be stopped.
ROUNDS_BETWEEN_POLLS = 1 << 22
_MOST_REGISTERS = 60_000
#: A fact: rows are used in other ways than by their fields' names, so they must be loaded as real dicts.
ROWS_AS_DICTS = "rows as dicts"
#: With a loop's site, a fact: its body needs the item as a constant, so it is written once for each.
UNROLLED = "unrolled"


class UnreachableError(Exception):
    """No record gets past this point, so there is nothing more to write until the next label."""


class TooLargeError(Exception):
    """The function would take longer to compile than it is worth."""


class Facts(Inference):
    """What is learnt about a function in one reading, and kept for the next."""

    def __init__(self) -> None:
        super().__init__()
        self.json = json_type()
        self._by_key: dict[object, Any] = {}
        self._flags: set[object] = set()

    def get(self, key: object, make: Callable[[], T]) -> T:
        if key not in self._by_key:
            self._by_key[key] = make()
        found: T = self._by_key[key]
        return found

    def site_number(self, key: object) -> int:
        numbers = self.get("sites", dict[object, int])
        return numbers.setdefault(key, len(numbers) + 1)

    def holds(self, flag: object) -> bool:
        return flag in self._flags

    def note(self, flag: object) -> None:
        self.has_changed |= flag not in self._flags
        self._flags.add(flag)


class Scope(NamedTuple):
    """Where in the user's code the emitter is."""

    #: A number for this node, on this way through the inlined calls. It is the same in each reading.
    site: int = 0
    #: The user's file and line.
    place: tuple[str, int] = ("", 0)
    frame: Any = None
    #: The `except` clauses around, innermost last. None for a label means that the record must fall back.
    handlers: tuple[tuple[tuple[type, ...], Label | None], ...] = ()
    #: Where `continue` and `break` go.
    loop: tuple[Label, ...] = ()
    #: The site of the innermost loop over a few items, whose body could be written once for each.
    short_loop: int = 0
    #: For each `except ... as` around, its variable and what `str` gives for the error, or None.
    messages: tuple[tuple[object, Value], ...] = ()
    is_in_json: bool = False
    is_in_table: bool = False


@record(frozen=False, eq=False)
class ClassOf:
    """What `type(value)` gives. `Emitter.dispatch` tells the classes apart."""

    value: Value
    description = "class"


@record(frozen=False)
class StaticData:
    """What lies at the start of the buffer for every record: literals, tables and words of state."""

    size: int = layout.HEADER_BYTES
    contents: dict[int, bytes] = field(default_factory=dict)
    #: The function that fills each character table.
    tables: dict[int, Entries] = field(default_factory=dict)
    #: The words that lead to arrays which every copy shares.
    shared_arrays: dict[int, Any] = field(default_factory=dict)
    #: The words that lead to arrays of output, each with its capacity's address and its entries' size.
    streams: dict[int, tuple[int, int]] = field(default_factory=dict)
    _addresses: dict[object, int] = field(default_factory=dict)

    def reserve(self, size: int) -> int:
        """Zeroed bytes."""
        self.size += -(-size // 8) * 8
        return self.size - -(-size // 8) * 8

    def word(self, owner: object, name: str, size: int = 8) -> int:
        """The address of a word that the code and Python both know by this name."""
        if (owner, name) not in self._addresses:
            self._addresses[owner, name] = self.reserve(size)
        return self._addresses[owner, name]

    def word_if_used(self, owner: object, name: str) -> int:
        return self._addresses.get((owner, name), 0)

    def stream(self, owner: object, name: str, level: object, entry_bytes: int) -> int:
        self.streams[self.word(owner, name)] = self.word(level, "capacity"), entry_bytes
        return self.word(owner, name)

    def capacities(self) -> list[int]:
        return [at for key, at in self._addresses.items() if type(key) is tuple and key[1] == "capacity"]

    def shared(self, array: Any) -> int:
        self.shared_arrays[address := self.word(id(array), "shared")] = array
        return address

    def add(self, content: bytes) -> int:
        if content not in self._addresses:
            self.contents[self._addresses.setdefault(content, self.reserve(len(content)))] = content
        return self._addresses[content]

    def add_words(self, words: Sequence[int]) -> int:
        return self.add(struct.pack(f"<{len(words)}Q", *(word % 2**64 for word in words)))

    def table(self, entries_of: Entries) -> int:
        if entries_of not in self._addresses:
            address = self._addresses[entries_of] = self.reserve(layout.TABLE_BYTES)
            self.contents[address] = struct.pack("<128q", *entries_of("".join(map(chr, range(128)))))
            self.tables[address] = entries_of
        return self._addresses[entries_of]


class Label:
    """A place that several ways lead to. Each brings its variables, and perhaps a value."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._ways: list[tuple[ir.Block, dict[Any, Value], Value]] = []

    def jump(self, value: Value = NOTHING) -> NoReturn:
        self._ways.append((self._emitter.code.block, dict(self._emitter.variables), value))
        raise UnreachableError

    def jump_if(self, condition: Condition, value: Value = NOTHING) -> None:
        code = self._emitter.code
        if condition is True:
            self.jump(value)
        if condition is not False:
            code.leave_if(condition, way := code.new_block())
            self._ways.append((way, dict(self._emitter.variables), value))

    def after(self, write: Callable[[], Value | None]) -> None:
        """Write some code, and come here from its end if that can be reached."""
        with contextlib.suppress(UnreachableError):
            self.jump(write() or NOTHING)

    def place(self) -> Value:
        """Go on from here. A variable that some way lacks is left out."""
        emitter, ways = self._emitter, self._ways
        if not ways:
            raise UnreachableError
        emitter.code.block, variables, value = ways[0]
        if len(ways) == 1:
            emitter.variables = variables
            return value
        for _, given, brought in ways:
            given[self] = brought
        shared = {key: first for key, first in variables.items() if all(key in way[1] for way in ways)}
        differing = [key for key, first in shared.items() if any(way[1][key] is not first for way in ways)]
        slots = {
            key: Variable(emitter, emitter.facts.join_all(way[1][key].kind for way in ways))
            for key in differing
        }
        here = emitter.code.new_block()
        for emitter.code.block, given, _ in ways:
            for key, slot in slots.items():
                slot.set(given[key])
            emitter.code.jump(here)
        emitter.code.block = here
        emitter.variables = shared | {key: slot.get() for key, slot in slots.items()}
        return emitter.variables.pop(self)


class Variable:
    """Words on the stack that hold a value of one type."""

    def __init__(self, emitter: Emitter, kind: Type) -> None:
        self._emitter, self.kind = emitter, kind
        self._slots = [ir.Slot(emitter.code, ir.Int) for _ in range(kind.words)]

    def set(self, value: Value) -> None:
        for slot, word in zip(self._slots, self._emitter.widened(value, self.kind)):
            slot.set(word)

    def get(self) -> Value:
        return Value(self.kind, [slot.get() for slot in self._slots])


class _Within:
    """It is entered for every node, and a generator would take several times as long."""

    def __init__(self, emitter: Emitter, scope: Scope) -> None:
        self._emitter, self._other = emitter, scope

    def __enter__(self) -> None:
        self._emitter.scope, self._other = self._other, self._emitter.scope

    def __exit__(self, *_: object) -> None:
        self._emitter.scope = self._other


class Emitter(ABC):
    """Writes one reading of a function. Any method may raise UnreachableError."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.data, self.scope = facts, StaticData(), Scope()
        self.code = code = ir.Function("FUNCTION", [ir.Pointer, ir.Int, ir.Pointer, ir.Int, ir.Int], [ir.Int])
        self.memory = Array(code.parameters[0], code.parameters[1], "i8")
        self.variables: dict[Any, Value] = {}
        self.helpers: set[Callable[..., Any]] = set()
        #: Why a record may fall back. The number of the reason is left in `reason`.
        self.reasons: list[Finding] = []
        #: The reasons that lie in the code and not in a record's values: no record gets past their places.
        self.dead_ends: set[Finding] = set()
        self.reason, self.fallback, self.stopped = code.slot(0), code.new_block(), code.new_block()
        self._late_numbers: list[Callable[[], int]] = []
        self._fallbacks: dict[Finding, ir.Block] = {}
        self._rounds = code.slot(ROUNDS_BETWEEN_POLLS)
        #: Whether it depends on the order of a set of strings, which differs from one process to the next.
        self.shows_set_order = False
        #: What each capture must look like in another copy of the code, for this machine code to serve it.
        self.guards: dict[Path, object] = {}

    @abstractmethod
    def call(self, callee: Value, /, *arguments: Value, **named: Value) -> Value: ...

    @abstractmethod
    def run_prelude(self, name: str, *arguments: Value, **named: Value) -> Value:
        """Call a function of `library.prelude`."""

    @abstractmethod
    def special_method(self, owner: Value, name: str, *arguments: Value) -> Value | None:
        """Call a method such as __lt__, or return None if the user's class does not define it."""

    @abstractmethod
    def member(self, owner: Captured, kind: str, argument: Any) -> Value:
        """What one step leads to from a captured object. See `captures.take_step`."""

    @abstractmethod
    def row_field(self, row: Value, name: str) -> Value: ...

    def need_rows_as_dicts(self) -> NoReturn:
        self.facts.note(ROWS_AS_DICTS)
        raise UnreachableError

    def within(self, scope: Scope | None = None, **changes: Any) -> contextlib.AbstractContextManager[None]:
        return _Within(self, (scope or self.scope)._replace(**changes))

    def may_end(self) -> contextlib.AbstractContextManager[None]:
        """For the inside of `code.loop` or `code.when`, after which the code goes on in any case."""
        return contextlib.suppress(UnreachableError)

    def site_of(self, part: object) -> int:
        if self.code.size > _MOST_REGISTERS:
            raise TooLargeError
        return self.facts.site_number((self.scope.site, part))

    def cell(self, name: object) -> Cell:
        return self.facts.get(("cell", self.site_of(name)), Cell)

    def late(self, number: Callable[[], int]) -> Word:
        """A constant that is worked out at the end, so that a change to it needs no further reading."""
        self._late_numbers.append(number)
        return ir.Int(self.code, f"#{len(self._late_numbers) - 1}#")

    def module_text(self) -> str:
        parts = ir.module_text([(self.code, self.code.text())]).split("#")
        parts[1::2] = (str(self._late_numbers[int(place)]()) for place in parts[1::2])
        return "".join(parts)

    def instance_type(self, python: type) -> InstanceOf:
        return self.facts.get(("class", python), lambda: InstanceOf(python))

    # Falling back and raising

    def _fallback_for(self, problem: str) -> ir.Block:
        if (finding := Finding(*self.scope.place, problem)) not in self._fallbacks:
            code, here = self.code, self.code.block
            code.block = self._fallbacks[finding] = code.new_block()
            self.reason.set(len(self.reasons))
            self.reasons.append(finding)
            code.jump(self.fallback)
            code.block = here
        return self._fallbacks[finding]

    def fall_back(self, problem: str) -> NoReturn:
        """For what is not compiled at all. `fall_back_if` is for what a record's values decide."""
        self.dead_ends.add(Finding(*self.scope.place, problem))
        self.code.jump(self._fallback_for(problem))
        raise UnreachableError

    def fall_back_if(self, condition: Condition, problem: str) -> None:
        if condition is True:
            self.code.jump(self._fallback_for(problem))
            raise UnreachableError
        if condition is not False:
            self.code.leave_if(condition, self._fallback_for(problem), is_rare=True)

    def raise_if(self, condition: Condition, error: type[BaseException]) -> None:
        """Only for what Python is sure to raise. Without a handler, the interpreter raises it."""
        if label := self.handler_of(error):
            return label.jump_if(condition)
        return self.fall_back_if(condition, f"it raises {error.__name__}")

    def handler_of(self, error: type[BaseException]) -> Label | None:
        return next(
            (label for errors, label in reversed(self.scope.handlers) if issubclass(error, errors)), None
        )

    def raise_error(self, error: type[BaseException]) -> NoReturn:
        self.raise_if(True, error)
        raise AssertionError

    # Control flow

    def choose(self, condition: Condition, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Value:
        if type(condition) is bool:
            return (then if condition else otherwise)() or NOTHING
        after, other = Label(self), Label(self)
        other.jump_if(self.code.negate(condition))
        after.after(then)
        after.after(lambda: other.place() and otherwise())
        return after.place()

    def loop(self, name: object, round_: Callable[[], object], assigned: Sequence[object] = ()) -> None:
        """Repeat until the code jumps out. `assigned` are variables that are known to change in it."""
        code, facts = self.code, self.facts
        carried = facts.get(("loop", self.site_of(name)), lambda: dict.fromkeys(assigned, NEVER))
        slots = {}
        for key in [key for key in carried if key in self.variables]:
            slots[key] = Variable(self, facts.join(carried[key], self.variables[key].kind))
            slots[key].set(self.variables[key])
        code.enter(head := code.new_block())
        self.variables = self.variables | {key: slot.get() for key, slot in slots.items()}
        at_head = dict(self.variables)
        round_()
        for key, before in at_head.items():
            after = self.variables.get(key, Value(CONFLICT))
            if after is not before or key in slots:
                joined = facts.join(before.kind, after.kind)
                if key in slots and is_same(joined, before.kind):
                    slots[key].set(after)
                else:
                    carried[key], facts.has_changed = joined if is_storable(joined) else CONFLICT, True
        self.poll()
        code.jump(head)
        raise UnreachableError

    def poll(self) -> None:
        code = self.code
        self._rounds.set(left := self._rounds.get() - 1)
        with code.when(code.equal(left, 0), is_rare=True):
            self._rounds.set(ROUNDS_BETWEEN_POLLS)
            code.leave_if(code.as_truth(code.call(code.parameters[2], [ir.Int])), self.stopped)

    def dispatch(self, value: Value, write: Callable[[Value], Value | None]) -> Value:
        """Write code for each type that the value may have."""
        if class_of := self.thing(value, ClassOf):
            return self.dispatch(class_of.value, lambda one: write(class_value(one.kind.python)))
        if not isinstance(value.kind, UnionOf):
            return write(value) or NOTHING
        after, members = Label(self), value.kind.members
        ways = [Label(self) for _ in members]
        with contextlib.suppress(UnreachableError):
            for tag, way in enumerate(ways):
                way.jump_if(tag == len(ways) - 1 or self.code.equal(value.word, tag))
        for way, member in zip(ways, members):
            after.after(lambda: way.place() and write(Value(member, value.words[1 : 1 + member.words])))  # noqa: B023
        return after.place()

    def going_into(self, *values: Value) -> contextlib.AbstractContextManager[None]:
        """For code that goes through containers. Parsed JSON has any depth, so only one level is done."""
        if not all(is_parsed_json(value.kind) for value in values):
            return self.within()
        if self.scope.is_in_json:
            self.fall_back("comparing or showing nested lists or dicts from JSON is not compiled")
        return self.within(is_in_json=True)

    def refuse_rows(self, *values: Value) -> None:
        if any(isinstance(member, RowOf) for value in values for member in value.kind.members):
            self.need_rows_as_dicts()

    def expect(self, value: Value, *families: object) -> Value:
        """The value as the first of these families that it may be of. Otherwise the record falls back."""
        self.refuse_rows(value)
        for family in families:
            for tag, member in enumerate(value.kind.members):
                if family in (member.family, type(member)):
                    if member is value.kind:
                        return value
                    self.fall_back_if(self.code.differ(value.word, tag), f"it expected {one_of(member)} here")
                    return Value(member, value.words[1 : 1 + member.words])
        self.fall_back(f"using {one_of(value.kind)} in this way is not compiled")

    # Values

    def widened(self, value: Value, kind: Type) -> Sequence[Word]:
        """The value's words as a type that holds it. This writes no branch."""
        given = value.kind
        if not kind.words or is_same(given, kind):
            return value.words
        if isinstance(given, UnionOf):
            result: Sequence[Word] = [0] * kind.words
            for tag, member in enumerate(given.members):
                words = self.widened(Value(member, value.words[1 : 1 + member.words]), kind)
                is_it = self.code.equal(value.word, tag)
                result = [
                    new if new is old else self.code.select(is_it, new, old)
                    for new, old in zip(words, result)
                ]
            return result
        if isinstance(kind, UnionOf):
            tag = [member.family for member in kind.members].index(given.family)
            return [tag, *self.widened(value, kind.members[tag]), *[0] * kind.words][: kind.words]
        if isinstance(kind, TupleOf):
            return [word for pair in zip(value.items(), kind.items) for word in self.widened(*pair)]
        return value.words

    def constant(self, value: Any) -> Value:
        if value is None:
            return NOTHING
        if type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**63):
            return number(value)
        if type(value) is int:
            return static(LargeInteger(value))
        if type(value) is tuple:
            return tuple_of(map(self.constant, value))
        if type(value) is bytes:
            return Value(BYTES, [self.data.add(value), len(value)])
        if type(value) is str:
            with contextlib.suppress(UnicodeEncodeError):
                return Value(STR, [self.data.add(encoded := value.encode()), len(encoded)], value)
        self.fall_back(f"this {type(value).__name__} value is not compiled")

    def known(self, value: Value, *kinds: type) -> Any:
        """The Python value of a constant, on which the code that is written depends."""
        if type(value.known) not in kinds or (value.known is NOT_KNOWN):
            if value.kind is STR and self.scope.short_loop:  # It may be one of a few formats or patterns.
                self.facts.note((UNROLLED, self.scope.short_loop))
            self.fall_back("this is compiled only where an argument is a constant")
        return value.known

    def plain(self, value: Value, bools: bool = True) -> Value:
        """NumPy's numbers as Python's, for a use that cannot tell them apart. Its bools are no indexes."""
        kinds: dict[Type, Type] = {
            k: k.plain
            for k in value.kind.members
            if isinstance(k, NumpyNumber) and (bools or k is not NP_BOOL)
        }
        if not kinds:
            return value
        return self.dispatch(value, lambda one: Value(kinds.get(one.kind, one.kind), one.words))

    def integer(self, value: Value) -> Word:
        return self.expect(value, int, bool).word

    def text(self, value: Value) -> tuple[Word, ...]:
        return self.expect(value, str).words

    def of_int(self, word: Word) -> Value:
        return Value(INT, [word], word if type(word) is int else NOT_KNOWN)

    def of_truth(self, condition: Condition) -> Value:
        return number(condition) if type(condition) is bool else Value(BOOL, [self.code.as_int(condition)])

    def of_float(self, real: Any) -> Value:
        return Value(FLOAT, [self.code.bits_of(real)])

    def thing(self, value: Value, kind: type[T]) -> T | None:
        return (
            value.kind.thing
            if isinstance(value.kind, Static) and isinstance(value.kind.thing, kind)
            else None
        )

    # Memory

    def load(self, address: Word, element: str = "i64") -> Any:
        return self.code.load(self.code.address(self.memory.data, address), element)

    def store(self, address: Word, word: Word, element: str = "i64") -> None:
        self.code.store(self.code.address(self.memory.data, address), element, word)

    def load_value(self, address: Word, kind: Type) -> Value:
        if kind is NEVER:  # Nothing is ever put there, so no record gets here.
            self.fall_back("it reads from something that is always empty")
        return Value(kind, [self.load(address + 8 * n) for n in range(kind.words)])

    def stored(self, value: Value, cell: Cell) -> Sequence[Word]:
        """The words to put in a container that has this cell. Ask for them before asking for its size."""
        if not self.facts.admit(cell, value.kind):
            self.refuse_rows(value)
            self.fall_back(f"keeping {one_of(value.kind)} in this container is not compiled")
        return self.widened(value, cell.kind)

    def store_words(self, address: Word, words: Sequence[Word]) -> None:
        for n, word in enumerate(words):
            self.store(address + 8 * n, word)

    def helper(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of `native`'s helpers. The buffer is passed for it, if it takes that."""
        self.helpers.add(function)
        takes_memory = next(iter(function.__annotations__.values())) == "U8"
        return call_helper(self.code, function, [self.memory] * takes_memory + list(arguments))

    def settled(self, function: Callable[..., Any], *arguments: Any, problem: str = "") -> Any:
        """The same, for a helper whose first result is negative if it cannot settle its case."""
        result = self.helper(function, *arguments)
        self.fall_back_if((result[0] if type(result) is tuple else result) < 0, problem or OUT_OF_ROOM)
        return result

    def allocate(self, size: Word) -> Word:
        """As `native.memory.allocate`, without a call. The size is not negative, and far from overflowing."""
        top = self.load(layout.TOP)
        with self.code.when(top + size > self.load(layout.END), is_rare=True):
            self.store(layout.WANTS_ROOM, 1)
            self.code.jump(self._fallback_for(OUT_OF_ROOM))
        self.store(layout.TOP, top + size)
        return top


OUT_OF_ROOM = "one record needs more memory than compiled code may use"


def class_value(python: type) -> Value:
    return static(captured_class(python))


def one_of(kind: Type) -> str:
    """Such as "an int" or "a list"."""
    words = describe(kind)
    if words.startswith("None") or (isinstance(kind, Static) and isinstance(kind.thing, Captured)):
        return words  # It is a name.
    return f"{'an' if words[:1].lower() in 'aeio' else 'a'} {words}"


def describe(kind: Type) -> str:
    if isinstance(kind, Static):
        return str(getattr(kind.thing, "description", "function or iterator"))
    return " or ".join("None" if member is NONE else str(member) for member in kind.members)
