"""What `dataclasses` and named tuples do with their fields."""

from __future__ import annotations

import dataclasses
from typing import Any

from mapmill.compiler.emitter import Emitter, class_value
from mapmill.compiler.library import containers
from mapmill.compiler.library.objects import field_values
from mapmill.compiler.library.registry import function
from mapmill.compiler.types import DECIMAL, InstanceOf, Scalar, Value, tuple_of


def _fields(out: Emitter, instance: Value) -> dict[str, Value]:
    python: Any = instance.kind.python
    if not dataclasses.is_dataclass(python):
        out.fall_back(f"{python.__name__} is no dataclass")
    names = [field.name for field in dataclasses.fields(python)]
    return dict(zip(names, field_values(out, instance, names)))


def _flat_fields(out: Emitter, instance: Value) -> dict[str, Value]:
    """Python would copy any other kind of field, all the way down."""
    fields = _fields(out, out.expect(instance, InstanceOf))
    kinds = (kind for value in fields.values() for kind in value.kind.members)
    if not all(isinstance(kind, Scalar) or kind is DECIMAL for kind in kinds):
        out.fall_back("copying the containers in a dataclass is not compiled")
    return fields


@function("dataclasses.asdict")
def _asdict(out: Emitter, instance: Value, /) -> Value:
    made = containers.new_dict(out)
    for name, value in _flat_fields(out, instance).items():
        containers.put(out, made, out.constant(name), value)
    return made


@function("dataclasses.astuple")
def _astuple(out: Emitter, instance: Value, /) -> Value:
    return tuple_of(_flat_fields(out, instance).values())


@function("dataclasses.replace")
def _replace(out: Emitter, instance: Value, /, **changes: Value) -> Value:
    python: Any = (instance := out.expect(instance, InstanceOf)).kind.python
    fields, declared = _fields(out, instance), python.__dataclass_fields__.values()
    if len(declared) != len(fields) or not all(field.init for field in declared):
        out.fall_back(f"replacing the fields of a {python.__name__} is not compiled")
    return out.call(class_value(python), **fields | changes)
