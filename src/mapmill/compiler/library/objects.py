"""Objects of the user's own classes. Each has a count of the fields that are set, a stamp, and the fields."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mapmill.compiler.emitter import Emitter
from mapmill.compiler.types import Cell, InstanceOf, Value

FIELDS_SET, OBJECT_STAMP, _FIRST_FIELD = 0, 8, 16


def _offset_of(kind: Any, name: str | None) -> tuple[int, int]:
    """A field's number and its offset. For None, they are those after the last field."""
    number = list(kind.fields).index(name) if name else len(kind.fields)
    return number, _FIRST_FIELD + 8 * sum(cell.kind.words for cell in list(kind.fields.values())[:number])


def new_instance(out: Emitter, python: Any) -> Value:
    if python.__getattribute__ is not object.__getattribute__ or hasattr(python, "__del__"):
        out.fall_back(f"the special methods of {python.__name__} are not compiled")
    kind = out.instance_type(python)
    address = out.allocate(_offset_of(kind, None)[1])
    out.store_words(address, [0, 0])
    return Value(kind, [address])


def set_field(out: Emitter, instance: Value, name: str, value: Value) -> None:
    assert isinstance(instance.kind, InstanceOf)
    out.facts.has_changed |= name not in instance.kind.fields
    words = out.stored(value, instance.kind.fields.setdefault(name, Cell()))
    number, offset = _offset_of(instance.kind, name)
    count = out.load(instance.word + FIELDS_SET)
    out.fall_back_if(count < number, "objects of one class get their fields in different orders")
    out.store(instance.word + FIELDS_SET, out.code.greatest(count, number + 1))
    out.store_words(instance.word + offset, words)


def field_values(out: Emitter, instance: Value, names: Iterable[str]) -> list[Value]:
    assert isinstance(instance.kind, InstanceOf)
    values = []
    for name in names:
        if name not in instance.kind.fields:
            out.fall_back(f"the object has no field {name}")
        number, offset = _offset_of(instance.kind, name)
        out.fall_back_if(out.load(instance.word + FIELDS_SET) <= number, f"the field {name} is not set")
        values.append(out.load_value(instance.word + offset, instance.kind.fields[name].kind))
    return values
