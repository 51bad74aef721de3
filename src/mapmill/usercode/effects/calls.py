"""Judge a call of a function, a class, a method or an entry of the allow list."""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import inspect
import sys
from operator import attrgetter, itemgetter
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType, ModuleType
from typing import Any, is_typeddict

from mapmill.usercode.effects.allow_list import DUCK_TYPED_METHODS, METHODS, Behaviour
from mapmill.usercode.effects.attributes import AttributeEffects
from mapmill.usercode.effects.classes import (
    is_class,
    is_generated,
    is_instance_of_python_class,
    is_python_class,
    written_members,
)
from mapmill.usercode.effects.sharing import (
    ANYTHING,
    OWN,
    UNBOUNDED,
    Arguments,
    Closure,
    Known,
    Method,
    Sharing,
    Super,
    Value,
    either,
)

#: Unless they get a named argument such as `key`, these use only their arguments' special methods.
_PLAIN_BUILTINS = frozenset(
    "abs enumerate float int len list max min next print range round set sorted str sum tuple zip".split()  # noqa: SIM905
)
#: "format" is left out, because it stands for the attributes that `str.format` may read.
_CALLED_BY_LIBRARIES = DUCK_TYPED_METHODS - {"format"} | {"__call__"}


class CallEffects(AttributeEffects):
    def call(self, callee: Value, arguments: Arguments) -> Sharing:
        if isinstance(callee, Closure):
            return self.call_code(callee, arguments)
        if isinstance(callee, Method):
            return self.call(callee.function, arguments.after(callee.owner))
        if isinstance(callee, Sharing):  # Whatever it is was judged as a callback when it became a value.
            self.expect_calls("__call__")
            given = either(list(map(self.sharing_of, arguments.values())))
            self.store(given)
            return either([given.anything(), self.item(callee), callee.anything()])
        function, kind = callee.value, type(callee.value)
        if behaviour := self.allowed.behaviour_of(function):
            return self._library_call(behaviour, function, callee.name, arguments)
        if kind is FunctionType:
            return self.call_code(function, arguments)
        if kind is MethodType:
            return self.call(Known(function.__func__), arguments.after(Known(function.__self__, "self")))
        if kind is functools.partial:
            return self._call_partial(function, callee.name, arguments)
        if kind is attrgetter:
            owner: Value = either(list(map(self.sharing_of, arguments.values())))
            paths = (path.split(".") for path in function.__reduce__()[1])
            found = either([self.sharing_of(functools.reduce(self.attribute, path, owner)) for path in paths])
            return found.anything()
        if is_typeddict(function):
            return self._library_call(Behaviour.COPIES, dict, callee.name, arguments)
        if kind is itemgetter:
            return self._library_call(Behaviour.SELECTS, function, callee.name, arguments)
        if (
            function is type
            and len(arguments.positional) == 1
            and arguments == Arguments(arguments.positional)
        ):
            self.sharing_of(arguments.positional[0])
            self.expect_calls("__init__")
            return ANYTHING if self._classes else Sharing(1)
        if isinstance(function, type) and is_python_class(function):
            return self._construct(function, arguments)
        if is_instance_of_python_class(function):
            method = self._bound(inspect.getattr_static(kind, "__call__", None), callee, kind, callee.name)
            return self.call(method, arguments)
        if kind is MethodDescriptorType:  # Such as str.lower.
            return self._library_method(
                Known(function.__objclass__), function.__name__, arguments, callee.name
            )
        if kind is BuiltinFunctionType and not isinstance(function.__self__, ModuleType | None):
            bound_to = Known(function.__self__, callee.name)
            return self._library_method(bound_to, function.__name__, arguments, callee.name)
        raise self.refuse(f"{callee.name or 'a function that it calls'} is not known to be harmless")

    def _call_partial(self, partial: functools.partial[Any], label: str, arguments: Arguments) -> Sharing:
        if sys.version_info >= (3, 14) and any(value is functools.Placeholder for value in partial.args):
            raise self.refuse(f"the placeholders of {label or 'a partial'} are not followed")
        function = Known(partial.func, label)
        given = arguments.after(*(Known(value, label) for value in partial.args))
        named = {name: Known(value, name) for name, value in partial.keywords.items()} | dict(given.named)
        result = self.call(function, given._replace(named=tuple(named.items())))
        # Arguments whose names are not known may take the place of the fixed ones.
        return either([result, self.call(function, given)]) if given.rest else result

    def _construct(self, kind: type, arguments: Arguments) -> Sharing:
        self.register(kind)
        given = list(map(self.sharing_of, arguments.values()))
        if isinstance(kind, enum.EnumType):
            if "_missing_" in dict(written_members(kind)):
                raise self.refuse(f"{kind.__name__} makes members as they are asked for")
            return self._enum_members(kind)
        for name, member in written_members(kind):
            if name == "__new__":
                raise self.refuse(f"{kind.__name__} has a __new__ of its own")
            if name == "__init__":
                self.call(Known(member), arguments.after(OWN))
            elif name == "__post_init__":
                self.store(either(given))
                self.call(Known(member), Arguments((OWN,), rest=self.item(OWN)))
        for field in getattr(kind, "__dataclass_fields__", {}).values():
            if field.default_factory is not dataclasses.MISSING:
                self.store(self._callback(Known(field.default_factory, field.name)))
            elif field.default is not dataclasses.MISSING:
                self.store(self.sharing_of(Known(field.default, field.name)))
        for default in getattr(kind, "_field_defaults", {}).values():
            self.store(self.sharing_of(Known(default)))
        return either(given).wrapped()

    def call_method(self, owner: Value | Super, name: str, arguments: Arguments, label: str) -> Sharing:
        if isinstance(owner, Super):
            return self._call_inherited(owner, name, arguments)
        if isinstance(owner, Known) and (found := self._known_attribute(owner, name)) is not None:
            return self.call(found, arguments)
        sharing = self.sharing_of(self.as_table(owner) if name == "get" else owner)
        self.check_readable(name)
        results = [self.call(member, arguments) for member in self._class_members(sharing, name)]
        if name in METHODS or not results:
            results.append(
                self._library_method(owner if is_class(owner) else sharing, name, arguments, label)
            )
        if self._classes:  # It may be a class, or an instance with a function in a field of this name.
            results.append(self.call(self.item(sharing), arguments) if name in self._attributes_set else OWN)
        return either(results)

    def _call_inherited(self, owner: Super, name: str, arguments: Arguments) -> Sharing:
        instance = owner.owner
        kinds = [type(instance.value)] if isinstance(instance, Known) else list(self._classes)
        results = []
        for kind in (kind for kind in kinds if owner.after in kind.__mro__):
            bases = kind.__mro__[kind.__mro__.index(owner.after) + 1 :]
            base = next((base for base in bases if name in vars(base)), object)
            if name == "__init__" and (
                base in self.allowed.base_classes or is_generated(base, vars(base)[name])
            ):
                results.append(self.call(OWN, arguments))  # It only keeps its arguments.
            else:
                results.append(self.call(self._bound(vars(base).get(name), instance, kind, name), arguments))
        if not results:
            raise self.refuse(f"super().{name} is not followed here")
        return either(results)

    def _library_method(self, owner: Value, name: str, arguments: Arguments, label: str) -> Sharing:
        if name not in METHODS:
            raise self.refuse(f".{name}() is not known to be harmless")
        behaviour, sharing = METHODS[name], self.sharing_of(owner)
        if name in ("format", "format_map"):
            self.expect_calls("format")
        if name in ("sub", "subn") or behaviour is Behaviour.ARRAY:
            self.expect_calls(*_CALLED_BY_LIBRARIES)
        if is_class(owner):  # The first argument is the owner.
            return self._library_call(behaviour, None, label, arguments)
        if name == "partition" and sharing.is_shared == UNBOUNDED:  # An array's works in place.
            behaviour = Behaviour.MUTATES
        if name.endswith(("extend", "extendleft", "update")) and not arguments.rest:  # They keep only items.
            items = (self.item(self.sharing_of(value)) for value in arguments.positional)
            arguments = arguments._replace(positional=tuple(items))
        if behaviour is Behaviour.SELECTS:  # None of these returns its owner.
            sharing = self.item(sharing)
        return self._library_call(behaviour, None, label, arguments.after(sharing))

    def _expect_calls_by(self, function: Any, arguments: Arguments) -> None:
        """Note which methods of its arguments a listed function, or a method if it is None, may call."""
        name = getattr(function, "__name__", "")
        is_plain = function is None or (name in _PLAIN_BUILTINS and function is getattr(builtins, name))
        if not is_plain or arguments.named or (arguments.rest and function in (max, min, sorted, None)):
            self.expect_calls(*_CALLED_BY_LIBRARIES)
        if name == "writer" or (name == "print" and (arguments.rest or "file" in dict(arguments.named))):
            self.expect_calls("write", "flush")
        if name == "replace":  # dataclasses.replace makes a new instance.
            self.expect_calls("__init__")

    def _library_call(self, behaviour: Behaviour, function: Any, label: str, arguments: Arguments) -> Sharing:
        self._expect_calls_by(function, arguments)
        unseen = [arguments.rest] * 3 if arguments.rest else []  # They could be in any place that matters.
        positional = [*map(self.sharing_of, arguments.positional), *unseen]
        by_name = either([*(self.sharing_of(value) for _, value in arguments.named), *unseen])
        given = either([*positional, by_name])
        if self._callback_keeps_argument:
            self.store(given)
        match behaviour:
            case Behaviour.NOTICEABLE:
                self.noticeable = self.noticeable or self.finding(f"a call of {label} can be noticed")
            case Behaviour.MUTATES:
                self.mutate(
                    positional[0] if positional else by_name, either([*positional[1:], by_name]), label
                )
                return either([self.item(given), either([*positional[1:], by_name])])
            case Behaviour.ARRAY:
                outputs = positional[getattr(function, "nin", 2) :]
                outputs += [self.sharing_of(value) for name, value in arguments.named if name == "out"]
                # `out` may also be a tuple of arrays.
                self.mutate(either([*outputs, *unseen]).anything(), OWN, f"an array that {label} is given")
                may_overwrite = dict(arguments.named).keys() & {"copy", "overwrite_input"}
                if given != OWN and (may_overwrite or len(arguments.positional) > 3):
                    raise self.refuse(f"{label} may change a shared array")
            case Behaviour.COPIES:
                return either([self.item(either(positional)), by_name]).wrapped()
        if behaviour in (Behaviour.COMPUTES, Behaviour.NOTICEABLE) and not self._has_special_methods:
            return OWN
        return either([given.anything(), self.item(given)])
