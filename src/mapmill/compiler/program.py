"""Compile a function to a loop over a batch's records."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from mapmill.columns import Column
from mapmill.columns.tape import Tape
from mapmill.compiler import inputs
from mapmill.compiler.captures import Path
from mapmill.compiler.emitter import (
    ROWS_AS_DICTS,
    Facts,
    Scope,
    StaticData,
    TooLargeError,
    UnreachableError,
    one_of,
)
from mapmill.compiler.library.containers import DICTS
from mapmill.compiler.library.formatting import as_str
from mapmill.compiler.library.iterators import iterate
from mapmill.compiler.native.memory import ARENA, TOP, WANTS_OUTPUT, WANTS_ROOM, WANTS_TABLE
from mapmill.compiler.outputs import Writer
from mapmill.compiler.shapes import Shape
from mapmill.compiler.syntax import Compiler
from mapmill.compiler.types import NONE, NOTHING, Cell, Static, TupleOf, Value, number
from mapmill.kernels import linker
from mapmill.kernels.ir import Word
from mapmill.model.records import record
from mapmill.usercode.source import Finding

_MOST_READINGS, _SAMPLED_ITEMS, _MOST_CONTAINERS = 32, 4, 1 << 20
#: In place of a first record, this makes the code load its tables.
LOAD_TABLES = -1
#: What the code returns instead of the number of the first record that it has not dealt with.
STOPPED, TABLES_FAILED = -1, -2
#: The owner of the words for the batch as a whole.
BATCH = "batch"
Poll = ctypes.CFUNCTYPE(ctypes.c_int64)
_Entry = ctypes.CFUNCTYPE(
    ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, Poll, ctypes.c_int64, ctypes.c_int64
)


class Channel(NamedTuple):
    """Where rows go: "pairs", "side output" with its name, or "count" with the group and name if constant."""

    purpose: str
    names: tuple[str, ...] = ()


PAIRS = Channel("pairs")


@record
class Request:
    """What is to be compiled."""

    #: "mapper", "combiner", "reducer", "partitioner", or "cogroup" for a reducer that takes several lists.
    role: str
    sorts_keys: bool
    keys: Shape
    values: Shape
    #: The captured constants that differ between copies of the function, and so are loaded like tables.
    varying: frozenset[Path]


@record(eq=False)
class Program:
    request: Request
    #: Takes the buffer's address and size, a Poll, and the bounds of the records.
    entry: Callable[..., int]
    data: StaticData
    channels: dict[Channel, Shape]
    tables: dict[Path, Shape]
    guards: dict[Path, object]
    reasons: list[Finding]
    dead_ends: set[Finding]
    shows_set_order: bool


def _containers_in(table: Any, depth: int = 4) -> int:
    """A guess from its first items. A tape would pickle a value that holds many more than it expects."""
    if not depth or type(table) not in (*DICTS, list, tuple):  # A subclass's methods are the user's code.
        return int(not isinstance(table, str | int | float))
    first = list(itertools.islice(table.values() if isinstance(table, dict) else table, _SAMPLED_ITEMS))
    return 1 + sum(_containers_in(item, depth - 1) for item in first) * len(table) // max(len(first), 1)


def table_column(value: Any) -> Column | None:
    try:
        tape = Tape(sorts_sets=False, containers=min(_containers_in(value), _MOST_CONTAINERS))
        tape.add_values([value])
        return tape.take_columns(1)[0]
    except Exception:  # It holds something that cannot be pickled.
        return None


class _Reading(Compiler):
    """The loop around the function, and its ways to the outside."""

    def __init__(self, facts: Facts, request: Request) -> None:
        super().__init__(facts, request.varying)
        self._request = request
        self.channels = facts.get("channels", lambda: {PAIRS: Shape()})
        self.tables: dict[Path, Shape] = {}
        #: The end of the code that loads the tables, which grows whenever the function uses another.
        self._loading = self.code.new_block()

    def write_loop(self, function: Any) -> None:
        code, (first, stop) = self.code, self.code.parameters[3:]
        cursor, head, done = code.slot(first), code.new_block(), code.new_block()
        counts_before = {channel: code.slot(0) for channel in self.channels}
        code.leave_if(first < 0, self._loading)
        code.enter(head)
        code.leave_if((record := cursor.get()) >= stop, done)
        for channel, before in counts_before.items():
            before.set(self.load(self.data.word(channel, "count")))
        self.store(TOP, self.load(ARENA))
        with contextlib.suppress(UnreachableError):
            self._write_record(function, record)
            cursor.set(record + 1)
            code.jump(head)

        code.block = self.fallback
        self.store(self.data.word(BATCH, "reason"), self.reason.get())
        with code.when(first < 0):
            code.give(TABLES_FAILED)
        record = cursor.get()
        for channel, before in counts_before.items():
            self.store(self.data.word(channel, "count"), before.get())
        code.leave_if(
            code.differ(self.load(WANTS_ROOM) | self.load(WANTS_TABLE) | self.load(WANTS_OUTPUT), 0), done
        )
        self._log([record, self.reason.get(), *(before.get() for before in counts_before.values())])
        cursor.set(record + 1)
        code.jump(head)
        for code.block, result in (self.stopped, STOPPED), (self._loading, 0):
            code.give(result)
        code.block = done
        code.give(cursor.get())

    def _log(self, words: list[Word]) -> None:
        """Note a record that falls back, with how many rows of each channel come before it."""
        length = self.load(address := self.data.word(BATCH, "logged"))
        self.store_words(self.load(self.data.word(BATCH, "log")) + 8 * len(words) * length, words)
        self.store(address, length + 1)

    def _write_record(self, function: Any, record: Word) -> None:
        request, source = self._request, getattr(getattr(function, "__func__", function), "__code__", None)
        self.scope = Scope(place=(source.co_filename, source.co_firstlineno) if source else ("", 0))
        is_unreadable = self.load(self.load(self.data.word(BATCH, "unreadable")) + record, "i8") > 0
        self.fall_back_if(is_unreadable, inputs.UNUSUAL_INPUT)
        load_value = inputs.items_of if request.role in ("combiner", "reducer") else inputs.load
        arguments: tuple[Value, ...] = (
            inputs.load(self, request.keys, record),
            load_value(self, request.values, record),
        )
        if request.role == "cogroup":
            arguments = arguments[0], *arguments[1].items()
        result = self.call(self.capture(function, (), getattr(function, "__name__", "it")), *arguments)
        if request.role == "partitioner":
            self._send(PAIRS, [NOTHING, self.of_int(self.integer(result))])
        else:
            self.dispatch(result, self._send_all)

    def _send_all(self, result: Value) -> None:
        if result.kind is not NONE:
            if not isinstance(result.kind, Static) and result.kind.python is not list:
                self.fall_back(f"it returns {one_of(result.kind)}")
            iterate(self, result).each(self, self._send_pair)

    def _send_pair(self, pair: Value) -> None:
        def of_one(one: Value) -> None:
            if one.kind.python not in (tuple, list) and not isinstance(one.kind, TupleOf):
                self.fall_back("it yields something that is not a pair")
            self._send(PAIRS, self.unpacked(one, 2, None))

        with self.within(self.last_yield or self.scope, handlers=()):
            self.dispatch(pair, of_one)

    def _send(self, channel: Channel, fields: list[Value]) -> None:
        self.facts.has_changed |= channel not in self.channels
        shape, writer = (
            self.channels.setdefault(channel, Shape()),
            Writer(self, fields, self._request.sorts_keys and channel is PAIRS),
        )
        row = self.load(count := self.data.word(channel, "count"))
        writer.need_room(channel, row + 1)
        writer.write_fields(shape, channel, row, fields)
        self.store(count, row + 1)

    def count(self, group: Value, name: Value, n: Value | None = None) -> None:
        names = [as_str(self, each) for each in (group, name)]
        amount = self.of_int(self.integer(n or number(1)))
        if all(type(each.known) is str for each in names):
            self._send(Channel("count", tuple(each.known for each in names)), [amount])
        else:
            self._send(Channel("count"), [*names, amount])

    def write(self, name: Value, key: Value, value: Value) -> None:
        written = self.known(name, str)
        if written == "part" or not (written.isascii() and written.isalnum()):
            self.fall_back("the side output's name is not valid")
        self._send(Channel("side output", (written,)), [key, value])

    def row_field(self, row: Value, name: str) -> Value:
        return inputs.load_field(self, row, name)

    def table(self, value: Any, path: Path) -> Value:
        cell, shape = self.facts.get(("table", path), lambda: (Cell(), _shape_of_table(value)))
        if path is None or shape is None:
            self.fall_back(f"this {type(value).__name__} holds something that is not compiled")
        address = self.data.word(path, "table")
        if path not in self.tables:
            self.tables[path] = shape
            self._write_loading(shape, cell, address)
        return self.load_value(self.load(address), cell.kind)

    def _write_loading(self, shape: Shape, cell: Cell, address: int) -> None:
        code = self.code
        here, variables, code.block = code.block, self.variables, self._loading
        self.variables = {}
        with (
            self.within(Scope(place=self.scope.place, is_in_table=True)),
            contextlib.suppress(UnreachableError),
        ):
            words = self.stored(inputs.load(self, shape, 0), cell)
            self.store_words(at := self.allocate(8 * len(words)), words)
            self.store(address, at)
        self._loading, code.block, self.variables = code.block, here, variables


def _shape_of_table(value: Any) -> Shape | None:
    if (column := table_column(value)) is None:
        return None
    (shape := Shape()).learn(column, 0, has_records=False)
    return shape


def compile_function(function: Any, request: Request) -> Program:
    """Raises TooLargeError."""
    facts = Facts()
    for _ in range(_MOST_READINGS):
        facts.has_changed, had_rows = False, not facts.holds(ROWS_AS_DICTS)
        (reading := _Reading(facts, request)).write_loop(function)
        if had_rows and facts.holds(ROWS_AS_DICTS):  # Containers would still be thought to hold rows.
            (facts := Facts()).note(ROWS_AS_DICTS)
        if not facts.has_changed:
            break
    else:
        raise TooLargeError
    for helper in reading.helpers:
        linker.address_of(helper)
    text = reading.module_text()
    symbol = f"function_{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    address = linker.link(
        symbol, "", lambda: text.replace("@FUNCTION(", f"@{symbol}("), linker.optimize_quickly
    )
    parts = reading.data, reading.channels, reading.tables, reading.guards, reading.reasons
    return Program(request, _Entry(address), *parts, reading.dead_ends, reading.shows_set_order)
