"""Judge reading and setting an attribute, by Python's rules for descriptors."""

from __future__ import annotations

import enum
import inspect
import logging
import sys
from abc import abstractmethod
from types import FunctionType, ModuleType
from typing import Any

from mapmill.model.context import Context
from mapmill.usercode.effects.allow_list import ATTRIBUTES, LOGGER_METHODS, METHODS, Behaviour
from mapmill.usercode.effects.classes import (
    FIELD_DESCRIPTORS,
    is_class,
    is_python_class,
    names_in_constructors,
    written_members,
)
from mapmill.usercode.effects.facts import STDERR
from mapmill.usercode.effects.objects import ObjectEffects
from mapmill.usercode.effects.sharing import ANYTHING, OWN, Arguments, Known, Method, Sharing, Value, either

_CONTEXT_CONSTANTS = "encoding", "input_names", "input_paths", "output_path", "reducers"
_CONTEXT_POSITION = "input_file", "input_name", "input_path", "input_span", "partition"
#: The engine adds up counters, and puts side outputs in order, however the calls were split.
_CONTEXT_METHODS = "check_cancelled", "count", "write"


class AttributeEffects(ObjectEffects):
    @abstractmethod
    def _library_method(self, owner: Value, name: str, arguments: Arguments, label: str) -> Sharing:
        """Judge a call of a listed method."""

    def set_attribute(self, owner: Value, name: str, value: Sharing, label: str) -> None:
        if self._is_new_stage(owner) and self._is_free(name):
            self.has_news |= name not in self._stage_attributes
            self._stage_attributes.add(name)
            self.store(value)
            return
        if isinstance(owner, Known) or name.startswith("__"):
            raise self.refuse(f"it assigns to {label}, which later calls can see")
        if self._takes_attributes and not any(
            name in names_in_constructors(kind) for kind in self._classes if not issubclass(kind, enum.Enum)
        ):
            raise self.refuse(f"it assigns to {label}, which may belong to {self._takes_attributes}")
        self._attributes_set.add(name)
        self.mutate(self.sharing_of(owner), value, label)

    def _is_new_stage(self, owner: Value) -> bool:
        return isinstance(owner, Known) and owner.value is self.new_stage is not None

    def _is_free(self, name: str) -> bool:
        """Whether setting this attribute of the new stage runs no code, and hides nothing but a constant."""
        kind: Any = type(self.new_stage)
        is_plain = kind.__setattr__ is object.__setattr__ and not name.startswith("__")
        return is_plain and self.allowed.is_constant(inspect.getattr_static(self.new_stage, name, None))

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Known) and (found := self._known_attribute(owner, name)) is not None:
            return found
        sharing = self.sharing_of(owner)
        self.check_readable(name)
        if name == "__class__":
            self.expect_calls("__init__")
            return ANYTHING
        if name.startswith("__") and name not in ATTRIBUTES:
            raise self.refuse(f".{name} is not known to be harmless")
        self._attributes_read.setdefault(name, self.finding(f".{name} is not known to be harmless"))
        options = [sharing.anything() if name in METHODS else self.item(sharing), self.item(sharing)]
        if name in METHODS:  # It may be a bound method, to be called where that cannot be seen.
            self._library_method(owner, name, Arguments(rest=OWN), f"the owner of .{name}")
            if METHODS[name] in (Behaviour.MUTATES, Behaviour.ARRAY):
                if METHODS[name] is Behaviour.ARRAY or is_class(owner):
                    # Like list.append, it can change an argument.
                    self._callback(Known(list.append, f".{name}"))
                self.has_news |= not self._callback_keeps_argument
                self._callback_keeps_argument = True
        options += [self.sharing_of(member) for member in self._class_members(sharing, name)]
        return either(options)

    def _class_members(self, owner: Sharing, name: str) -> list[Value]:
        """What `owner.name` may be, if the owner is one of the user's classes or an instance of one."""
        return [
            self._bound(member, owner, kind, name)
            for kind in list(self._classes)
            for member_name, member in written_members(kind)
            if member_name == name and not isinstance(member, FIELD_DESCRIPTORS)
        ]

    def _bound(self, member: Any, instance: Value | None, kind: type, label: str) -> Value:
        """A member of a class, as Python's descriptor rules give it through the class or an instance."""
        if type(member) is FunctionType:
            return Known(member, label) if instance is None else Method(Known(member, label), instance)
        if type(member) is staticmethod:
            return Known(member.__func__, label)
        if type(member) is classmethod:
            return Method(Known(member.__func__, label), Known(kind))
        if type(member) is property and instance is not None:
            return self.call(Known(member.fget, label), Arguments((instance,)))
        if hasattr(type(member), "__get__"):
            raise self.refuse(f"what reading {label} does is not known")
        return Known(member, label)

    def _known_attribute(self, owner: Known, name: str) -> Value | None:
        """Look up an attribute of a known object. Returns None for a library's type, which is judged by
        name.
        """
        found, label = owner.value, f"{owner.name}.{name}".lstrip(".")
        if self._is_new_stage(owner) and name in self._stage_attributes:
            return self.item(OWN)
        if isinstance(found, Context):
            return self._context_attribute(owner, name)
        if found is STDERR or isinstance(found, logging.Logger):
            if name not in ("write", "flush", *LOGGER_METHODS):
                raise self.refuse(f"{label} is not known to be harmless")
            return Known(print, label)
        if isinstance(found, ModuleType):
            if found is sys and name in ("stderr", "stdout"):  # A step's stdout goes to stderr.
                return Known(STDERR, label)
            if name not in vars(found):
                raise self.refuse(f"{label} is not defined yet")
            return Known(vars(found)[name], label)
        is_type = isinstance(found, type)
        kind = found if is_type else type(found)
        if not is_python_class(kind) or name.startswith("__"):
            constant = inspect.getattr_static(found, name, found)
            return Known(constant, label) if is_type and self.allowed.is_constant(constant) else None
        if isinstance(kind, enum.EnumType) and (not is_type or name in kind.__members__):
            self.register(kind)
            return None if not is_type else self._enum_members(kind)
        if "__getattribute__" in dict(written_members(kind)):
            raise self.refuse(f"{kind.__name__} has a __getattribute__ of its own")
        try:
            member = inspect.getattr_static(found, name)
            if not is_type and isinstance(member, FIELD_DESCRIPTORS):
                return Known(getattr(found, name), label)
        except AttributeError:
            raise self.refuse(f"{label} is not defined yet") from None
        if not is_type and getattr(found, "__dict__", {}).get(name, found) is member:
            return Known(member, label)
        if not any(member is written for _, written in written_members(kind)):
            return None
        return self._bound(member, None if is_type else owner, kind, label)

    def _context_attribute(self, context: Known, name: str) -> Value:
        # A mapper's side output is named after its piece.
        self.reads_position |= name in (*_CONTEXT_POSITION, "write")
        if name in _CONTEXT_METHODS:
            return Known(len, f"{context.name}.{name}")  # Like len, they keep nothing that a call can read.
        if name == "conf":
            self.reaches_shared = True
            return Sharing(1)
        if name not in (*_CONTEXT_CONSTANTS, *_CONTEXT_POSITION):
            raise self.refuse(f"{context.name}.{name} is not known to be harmless")
        return OWN
