"""The few operations that the prelude needs and that Python has no name for."""

from __future__ import annotations

import pkgutil
from collections import Counter, OrderedDict, defaultdict
from dataclasses import field
from typing import Any
from urllib.parse import ParseResult, SplitResult

from mapmill.compiler.captures import Captured
from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library import containers
from mapmill.compiler.library.iterators import ListedDict
from mapmill.compiler.library.numbers import powers
from mapmill.compiler.library.registry import FUNCTIONS, attribute, function, method
from mapmill.compiler.library.set_order import IS_IN_ORDER
from mapmill.compiler.library.text import joined
from mapmill.compiler.native.json import write_json
from mapmill.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    NOT_KNOWN,
    STR,
    UNBOUND,
    Static,
    TupleOf,
    Value,
    is_parsed_json,
    number,
    tuple_of,
)
from mapmill.model.records import record

_CLASSES = {kind.__name__: kind for kind in (Counter, OrderedDict, frozenset, set)}


@record
class Factory:
    """What a defaultdict calls. It reads no variable, so it is the same wherever the dict goes."""

    identity: object
    callee: Value = field(compare=False)


@function("collections.defaultdict")
def _defaultdict(out: Emitter, factory: Value, /) -> Value:
    thing: Any = factory.kind.thing if isinstance(factory.kind, Static) else None
    if not isinstance(thing, Captured) and not getattr(thing, "reads_no_variable", False):
        out.fall_back("this factory of a defaultdict is not compiled")
    identity = (
        id(thing.value) if isinstance(thing, Captured) else (thing.definition, thing.frame.function.path)
    )
    return containers.new_dict(out, defaultdict, Factory(identity, factory))


@function("prelude.unsure")
def _unsure(out: Emitter, problem: Value) -> None:
    out.fall_back_if(True, problem.known)


@function("prelude.unset")
def _unset(out: Emitter) -> Value:
    return Value(UNBOUND)


@function("prelude.new_container")
def _new_container(out: Emitter, name: Value) -> Value:
    made = containers.new_dict(out, _CLASSES[name.known])
    if out.scope.is_in_table and made.kind.python in containers.SETS:
        out.store(made.word + IS_IN_ORDER, 1)
    return made


@function("dict")
def _dict(out: Emitter, /, *items: Value, **named: Value) -> Value:
    _put_named(out, made := out.run_prelude("dict_", *items), named)
    return made


@method((dict, defaultdict, OrderedDict), "update")
def _update(out: Emitter, table: Value, /, *items: Value, **named: Value) -> None:
    out.run_prelude("dict_update", table, *items)
    _put_named(out, table, named)


def _put_named(out: Emitter, table: Value, named: dict[str, Value]) -> None:
    for name, value in named.items():
        containers.put(out, table, out.constant(name), value)


@function("prelude.as_int")
def _as_int(out: Emitter, value: Value) -> Value:
    return out.of_int(out.integer(value))


@function("prelude.standard_tuple")
def _standard_tuple(out: Emitter, class_name: Value, fields: Value) -> Value:
    return tuple_of(fields.items(), pkgutil.resolve_name(class_name.known))


@attribute((ParseResult, SplitResult), "hostname")
def _hostname(out: Emitter, url: Value) -> Value:
    return out.run_prelude("host_name", url.items()[1])


@function("prelude.is_constant")
def _is_constant(out: Emitter, value: Value) -> Value:
    return number(value.known is not NOT_KNOWN)


@function("prelude.as_list")
def _as_list(out: Emitter, value: Value) -> Value:
    return out.expect(value, list)


@function("prelude.add_member")
def _add_member(out: Emitter, target: Value, item: Value) -> None:
    containers.put(out, target, item)


def _class_test(*classes: type) -> Any:
    def test(out: Emitter, value: Value) -> Value:
        out.refuse_rows(value)
        if out.thing(value, ListedDict) is not None and dict in classes:
            out.fall_back("this use of a dict of patterns or functions is not compiled")
        return out.dispatch(value, lambda one: number(one.kind.python in classes))

    return test


for _name, _classes in (
    ("list", [list]),
    ("mapping", containers.DICTS),
    ("set", containers.SETS),
    ("text", [str]),
    ("tuple", [tuple]),
):
    FUNCTIONS[f"prelude.is_{_name}"] = _class_test(*_classes)


@function("prelude.is_json")
def _is_json(out: Emitter, value: Value) -> Value:
    """Whether all that it can be is what the JSON parser makes."""
    out.refuse_rows(value)
    return number(
        all(kind in (NONE, BOOL, INT, FLOAT, STR) or is_parsed_json(kind) for kind in value.kind.members)
    )


@function("prelude.json_text")
def json_text(out: Emitter, value: Value, is_ascii: Value, has_spaces: Value, stamp: Any = 0) -> Value:
    """For a value of which `is_json` holds."""
    words = out.widened(value, out.facts.json)
    options = out.integer(is_ascii), out.integer(has_spaces), stamp, powers(out)
    return Value(STR, out.settled(write_json, *words, *options, problem="a value is hard to write as JSON"))


@function("prelude.joined_fields")
def _joined_fields(out: Emitter, items: Value, separator: Value, text_of: Value) -> Value:
    """separator.join(map(text_of, items)), in which each field of a tuple keeps its own type."""
    if not isinstance(items.kind, TupleOf):
        return out.run_prelude("joined_items", items, separator, text_of)
    parts: list[Value] = []
    for place, item in enumerate(items.items()):
        with out.within(site=out.site_of(place)):
            parts += separator, out.call(text_of, item)
    return joined(out, out.constant(""), *parts[1:])


@function("prelude.each_type")
def _each_type(out: Emitter, value: Value, use: Value) -> Value:
    """use(value), compiled once for each type that the value may have."""

    def of_one(one: Value) -> Value:
        with out.within(site=out.site_of(one.kind.site_key)):
            return out.call(use, one)

    return out.dispatch(value, of_one)
