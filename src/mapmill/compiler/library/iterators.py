"""Iterators. They exist only while compiling: a loop over one becomes plain control flow."""

from __future__ import annotations

import ast
import contextlib
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from mapmill.compiler.captures import Captured
from mapmill.compiler.emitter import Emitter, Label, UnreachableError, one_of
from mapmill.compiler.library import arrays, enums
from mapmill.compiler.library.comparing import truth
from mapmill.compiler.library.containers import (
    DICTS,
    SETS,
    entry_bytes,
    item_at,
    key_of,
    length_of,
    list_of,
    list_of_texts,
    value_of,
)
from mapmill.compiler.library.numbers import NUMBERS, checked
from mapmill.compiler.library.registry import function, method
from mapmill.compiler.library.set_order import entries_in_order
from mapmill.compiler.native import text
from mapmill.compiler.native.memory import CHANGES, DELETED, HASH, ITEMS, REMOVALS, USED
from mapmill.compiler.types import (
    NONE,
    STR,
    ArrayOf,
    DictOf,
    ListOf,
    Static,
    TupleOf,
    Type,
    UnionOf,
    Value,
    is_storable,
    number,
    static,
    tuple_of,
)
from mapmill.kernels.ir import Word

#: Writes the code for one item.
Body = Callable[[Value], object]


class Iterator:
    description = "iterator"

    def pull(self, out: Emitter, end: Label) -> Value:
        """The next item. If there is none, jump to `end`."""
        out.fall_back("taking items from this generator one at a time is not compiled")

    def each(self, out: Emitter, body: Body, assigned: Sequence[object] = ()) -> None:
        """Run the body for every item that is left. `assigned` is as for `Emitter.loop`."""
        end = Label(out)
        with contextlib.suppress(UnreachableError):
            out.loop("each", lambda: body(self.pull(out, end)), assigned)
        end.place()


class Iterable:
    """Something that is not a container in compiled code, and that can be iterated again and again."""

    description = "view"

    def iterate(self, out: Emitter) -> Iterator:
        raise NotImplementedError

    def length(self, out: Emitter) -> Word:
        raise NotImplementedError


class Indexed(Iterator):
    """`item(index)` for each index below `length()`, which is asked each time since a list may grow."""

    def __init__(self, out: Emitter, length: Callable[[], Word], item: Callable[[Word], Value]) -> None:
        self._index, self._length, self._item = out.code.slot(0), length, item

    def pull(self, out: Emitter, end: Label) -> Value:
        index = self._index.get()
        self._index.set(2**62)  # An iterator that has ended stays so.
        end.jump_if(index >= self._length())
        self._index.set(index + 1)
        return self._item(index)


class Range(Iterable):
    description = "range"

    def __init__(self, out: Emitter, start: Word, stop: Word, step: Word) -> None:
        self._start, self._stop, self._step = start, stop, step
        out.raise_if(out.code.equal(step, 0), ValueError)
        span = checked(out, ast.Sub, start, stop)
        out.fall_back_if(out.code.equal(span, -(2**63)), "a range is too long")
        self._length = out.code.greatest(0, -(span // step))

    def iterate(self, out: Emitter) -> Iterator:
        return Indexed(out, lambda: self._length, lambda index: out.of_int(self._start + index * self._step))

    def length(self, out: Emitter) -> Word:
        return self._length

    def holds(self, out: Emitter, word: Word) -> Value:
        return out.run_prelude("is_in_range", *map(out.of_int, (word, self._start, self._stop, self._step)))


class View(Iterable):
    """A dict's keys, values or items, or a set's members in the order in which they were added."""

    def __init__(self, table: Value, part: str) -> None:
        self.table, self.part = table, part

    def iterate(self, out: Emitter) -> Iterator:
        return _Entries(out, self.table, self.part)

    def length(self, out: Emitter) -> Word:
        return length_of(out, self.table)


class _Entries(Iterator):
    def __init__(self, out: Emitter, table: Value, part: str) -> None:
        self._table, self._part, self._index = table, part, out.code.slot(0)
        self._state = list(map(out.code.slot, self._sizes(out)))
        self._count = self._state[0]

    def _number(self, out: Emitter, index: Word) -> Word:
        return index

    def _sizes(self, out: Emitter) -> list[Word]:
        return [out.load(self._table.word + word) for word in (USED, REMOVALS)]

    def pull(self, out: Emitter, end: Label) -> Value:
        code, table = out.code, self._table
        for before, now in zip(self._state, self._sizes(out)):
            out.fall_back_if(
                code.differ(before.get(), now), "a dict or set gains or loses keys during a loop over it"
            )
        code.enter(head := code.new_block())
        end.jump_if((index := self._index.get()) >= self._count.get())
        self._index.set(index + 1)
        entry = out.load(table.word + ITEMS) + self._number(out, index) * entry_bytes(table.kind)
        code.leave_if(code.equal(out.load(entry + HASH), DELETED), head)
        if self._part == "items":
            return tuple_of([key_of(out, table, entry), value_of(out, table, entry)])
        return (key_of if self._part == "keys" else value_of)(out, table, entry)


class _Members(_Entries):
    def __init__(self, out: Emitter, members: Value) -> None:
        super().__init__(out, members, "keys")
        self._order, self._count = entries_in_order(out, members), out.code.slot(length_of(out, members))

    def _number(self, out: Emitter, index: Word) -> Word:
        listed = lambda: out.of_int(out.load(self._order + 8 * index))  # noqa: E731
        return out.choose(self._order > 0, listed, lambda: out.of_int(index)).word


def _needs_no_copy(kind: Type) -> bool:
    is_dict = isinstance(kind, DictOf) and kind.python in DICTS
    return is_dict or isinstance(kind, ListOf) or kind.family == (tuple, 0)


class _OfEither(Iterator):
    """Over a value that may be a list, a dict or an empty tuple, as parsed JSON or `items or ()` may."""

    def __init__(self, out: Emitter, value: Value) -> None:
        self._value, self._iterators = value, dict[object, Iterator]()

        def start(one: Value) -> None:
            if not _needs_no_copy(one.kind):
                out.fall_back(f"it expected a list or a dict here, not {one_of(one.kind)}")
            if not isinstance(one.kind, TupleOf):
                self._iterators[one.kind.family] = iterate(out, one)

        out.dispatch(value, start)

    def pull(self, out: Emitter, end: Label) -> Value:
        def of_one(one: Value) -> Value:
            iterator = self._iterators.get(one.kind.family)
            return iterator.pull(out, end) if iterator else end.jump()

        return out.dispatch(self._value, of_one)


class Listed(Iterable):
    """Items that no container can hold, such as patterns. A loop's body is written once for each."""

    description = "list of patterns or functions"

    def __init__(self, items: Sequence[Value]) -> None:
        self._items = items

    def iterate(self, out: Emitter) -> Iterator:
        return _Unrolled(out, self._items)

    def length(self, out: Emitter) -> Word:
        return len(self._items)


class ListedDict(Listed):
    """A small dict whose values are such items."""

    description = "dict of patterns or functions"

    def __init__(self, keys: Sequence[Value], values: Sequence[Value]) -> None:
        super().__init__(keys)
        self.by_key = {key.known: value for key, value in zip(keys, values)}
        pairs = list(map(tuple_of, zip(keys, values)))
        self.views = {"keys": Listed(keys), "values": Listed(values), "items": Listed(pairs)}


class _Unrolled(Iterator):
    def __init__(self, out: Emitter, items: Sequence[Value]) -> None:
        self._items, self._is_started = items, out.code.slot(0)

    def each(self, out: Emitter, body: Body, assigned: Sequence[object] = ()) -> None:
        out.fall_back_if(self._is_started.get() > 0, "it goes on with an iterator that it has left")
        self._is_started.set(1)
        for place, item in enumerate(self._items):
            with out.within(site=out.site_of(("unrolled", place))):
                body(item)


def iterate(out: Emitter, value: Value) -> Iterator:
    out.refuse_rows(value)
    if sum(map(_needs_no_copy, value.kind.members)) > 1:
        return _OfEither(out, value)
    if isinstance(value.kind, UnionOf):
        value = out.expect(value, ListOf, DictOf, TupleOf, str, ArrayOf)
    kind = value.kind
    if isinstance(kind, Static) and isinstance(kind.thing, Iterator | Iterable):
        return kind.thing if isinstance(kind.thing, Iterator) else kind.thing.iterate(out)
    if isinstance(kind, ArrayOf):
        return Indexed(out, lambda: length_of(out, value), lambda index: arrays.item_at(out, value, index))
    if isinstance(kind, DictOf):
        return _Members(out, value) if kind.python in SETS else _Entries(out, value, "keys")
    with out.within(site=out.site_of(("iterate", kind.site_key))):
        if (captured := out.thing(value, Captured)) and (members := enums.type_of(out, captured.value)):
            value = list_of(out, [Value(members, [place]) for place in range(len(captured.value))])
        elif kind is STR:
            value = list_of_texts(out, out.settled(text.characters, *value.words))
        elif isinstance(kind, TupleOf) and kind.python.__iter__ is tuple.__iter__:  # type: ignore[attr-defined]
            if not is_storable(kind):
                return _Unrolled(out, value.items())
            value = list_of(out, value.items())
    if not isinstance(value.kind, ListOf):
        out.raise_if(kind in (*NUMBERS, NONE), TypeError)
        out.fall_back(f"a loop over {one_of(kind)} is not compiled")
    changes = out.code.slot(out.load(value.word + CHANGES)) if kind.python is deque else None

    def length() -> Word:
        if changes:
            has_changed = out.code.differ(changes.get(), out.load(value.word + CHANGES))
            out.fall_back_if(has_changed, "a deque changes during a loop over it")
        return length_of(out, value)

    return Indexed(out, length, lambda index: item_at(out, value, index))


def _iterate_all(out: Emitter, values: Sequence[Value]) -> list[Iterator]:
    iterators = []
    for place, value in enumerate(values):
        with out.within(site=out.site_of(place)):
            iterators.append(iterate(out, value))
    return iterators


class Transformed(Iterator):
    """`change(item, skip)` for each item. It may jump to `skip` to leave the item out."""

    def __init__(self, out: Emitter, source: Iterator, change: Callable[[Value, Label], Value]) -> None:
        self._source, self._change, self._site = source, change, out.site_of("transformed")

    def _changed(self, out: Emitter, item: Value, skip: Label) -> Value:
        # A StopIteration from inside would end the loop, or become a RuntimeError.
        with out.within(site=self._site, handlers=(*out.scope.handlers, ((StopIteration,), None))):
            return self._change(item, skip)

    def pull(self, out: Emitter, end: Label) -> Value:
        found = Label(out)

        def try_one() -> None:
            skip = Label(out)
            skip.after(lambda: found.jump(self._changed(out, self._source.pull(out, end), skip)))
            skip.place()

        with contextlib.suppress(UnreachableError):
            out.loop(("pull", self._site), try_one)
        return found.place()

    def each(self, out: Emitter, body: Body, assigned: Sequence[object] = ()) -> None:
        def for_one(item: Value) -> None:
            skip = Label(out)
            with out.may_end():
                body(self._changed(out, item, skip))
                skip.jump()
            skip.place()

        self._source.each(out, for_one, assigned)


class GeneratorExpression(Transformed):
    """Unlike `map`, it is finished once an exception has left it."""

    description = "generator"

    def __init__(self, out: Emitter, source: Iterator, change: Callable[[Value, Label], Value]) -> None:
        super().__init__(out, source, change)
        self._is_running = out.code.slot(0)

    def _resume(self, out: Emitter) -> None:
        out.fall_back_if(self._is_running.get() > 0, "it goes on with a generator that has ended")
        self._is_running.set(1)

    def pull(self, out: Emitter, end: Label) -> Value:
        self._resume(out)
        item = super().pull(out, end)
        self._is_running.set(0)
        return item

    def each(self, out: Emitter, body: Body, assigned: Sequence[object] = ()) -> None:
        def for_one(item: Value) -> None:
            self._is_running.set(0)
            body(item)
            self._resume(out)

        self._resume(out)
        super().each(out, for_one, assigned)
        self._is_running.set(0)


class _Zip(Iterator):
    def __init__(self, sources: list[Iterator]) -> None:
        self._first, *self._others = sources

    def pull(self, out: Emitter, end: Label) -> Value:
        return tuple_of([source.pull(out, end) for source in (self._first, *self._others)])

    def each(self, out: Emitter, body: Body, assigned: Sequence[object] = ()) -> None:
        end = Label(out)

        def for_one(first: Value) -> None:
            body(tuple_of([first, *[source.pull(out, end) for source in self._others]]))

        end.after(lambda: self._first.each(out, for_one, assigned))
        end.place()


@function("iter")
def _iter(out: Emitter, value: Value, /) -> Value:
    return value if out.thing(value, Iterator) else static(iterate(out, value))


@function("next")
def _next(out: Emitter, value: Value, default: Value | None = None, /) -> Value:
    iterator, found = out.thing(value, Iterator), Label(out)
    if not iterator:
        out.fall_back(f"next() of {one_of(value.kind)} is not compiled")

    def first_or_default() -> Value:
        iterator.each(out, found.jump)
        return default or out.raise_error(StopIteration)

    found.after(first_or_default)
    return found.place()


@function("range")
def _range(out: Emitter, first: Value, stop: Value | None = None, step: Value | None = None, /) -> Value:
    bounds = (first, stop) if stop else (number(0), first)
    start, end, stride = map(out.integer, (*bounds, step or number(1)))
    return static(Range(out, start, end, stride))


@function("zip")
def _zip(out: Emitter, first: Value, /, *others: Value, strict: Value | None = None) -> Value:
    if strict and out.known(strict, bool):
        for each in first, *others:
            out.expect(each, ListOf, TupleOf)
        return out.run_prelude(
            "zipped_strictly", static(_Zip(_iterate_all(out, [first, *others]))), first, *others
        )
    return static(_Zip(_iterate_all(out, [first, *others])))


@function("enumerate")
def _enumerate(out: Emitter, iterable: Value, start: Value | None = None) -> Value:
    counter = out.code.slot(out.integer(start or number(0)))

    def numbered(item: Value, _: Label) -> Value:
        counter.set(checked(out, ast.Add, index := counter.get(), 1))
        return tuple_of([out.of_int(index), item])

    return static(Transformed(out, iterate(out, iterable), numbered))


@function("map")
def _map(out: Emitter, change: Value, first: Value, /, *others: Value) -> Value:
    rows = _Zip(_iterate_all(out, [first, *others]))
    return static(Transformed(out, rows, lambda row, _: out.call(change, *row.items())))


@function("filter")
def _filter(out: Emitter, test: Value, items: Value, /) -> Value:
    def tested(item: Value, skip: Label) -> Value:
        skip.jump_if(out.code.negate(truth(out, item if test.kind is NONE else out.call(test, item))))
        return item

    return static(Transformed(out, iterate(out, items), tested))


@function("itertools.count")
def _count(out: Emitter, start: Value | None = None, step: Value | None = None) -> Value:
    first, stride = (out.expect(each, int).word for each in (start or number(0), step or number(1)))

    def item(index: Word) -> Value:
        return out.of_int(checked(out, ast.Add, first, checked(out, ast.Mult, index, stride)))

    return static(Indexed(out, lambda: 2**62, item))


@function("reversed")
def _reversed(out: Emitter, sequence: Value, /) -> Value:
    is_range = out.thing(sequence, Range) is not None
    if is_range or sequence.kind is STR or sequence.kind.python is tuple:
        sequence = out.run_prelude("list_", sequence)
    length = length_of(out, sequence := out.expect(sequence, list))

    def item(index: Word) -> Value:
        out.fall_back_if(length - index > length_of(out, sequence), "a list shrinks during a loop over it")
        return item_at(out, sequence, length - 1 - index)

    return static(Indexed(out, lambda: length, item))


@function("prelude.members")
def _members(out: Emitter, value: Value) -> Value:
    """For a loop whose result does not depend on the order of a set's members."""
    kinds = [member.family for member in value.kind.members if member.python in SETS]
    return static(View(out.expect(value, *kinds), "keys")) if kinds else value


def _always_compares(kind: Type) -> bool:
    if isinstance(kind, TupleOf | ListOf):
        return all(map(_always_compares, kind.items if isinstance(kind, TupleOf) else [kind.items.kind]))
    return not isinstance(kind, UnionOf) or all(member in NUMBERS for member in kind.members)


@function("prelude.members_to_rank")
def _members_to_rank(out: Emitter, value: Value) -> Value:
    """Where comparing two members may fail, their order decides whether it does."""
    keys = [member.keys.kind for member in value.kind.members if isinstance(member, DictOf)]
    return _members(out, value) if all(map(_always_compares, keys)) else value


def _view_method(part: str) -> Any:
    def view(out: Emitter, table: Value) -> Value:
        return static(View(table, part))

    return view


for _part in "keys", "values", "items":
    method(DICTS, _part)(_view_method(_part))
