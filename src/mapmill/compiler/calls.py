"""The code that each kind of call becomes."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
import importlib
import inspect
import keyword
import math
import operator
import re
import sys
from abc import abstractmethod
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from types import (
    BuiltinFunctionType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, is_typeddict

import numpy as np

from mapmill.columns.instances import is_named_tuple
from mapmill.compiler.attributes import Attributes, BoundMethod, is_standard, lacks
from mapmill.compiler.captures import (
    CONSTANT_TYPES,
    MOMENTS,
    Captured,
    Path,
    is_constant,
    is_zone_info,
    path_to_class,
)
from mapmill.compiler.emitter import Facts, class_value, one_of
from mapmill.compiler.library import (  # noqa: F401
    clocks,
    containers,
    deques,
    enums,
    objects,
    operators,
    prelude,
    primitives,
    records,
)
from mapmill.compiler.library.iterators import ListedDict
from mapmill.compiler.library.registry import FUNCTIONS, METHODS, Invocable, Operation
from mapmill.compiler.types import (
    NONE,
    NOT_KNOWN,
    NOTHING,
    InstanceOf,
    MemberOf,
    RowOf,
    Static,
    TupleOf,
    Value,
    static,
    tuple_of,
)
from mapmill.model.context import Context

#: The prefixes of a class's methods in the prelude.
_PREFIXES = {Counter: ("counter", "dict"), frozenset: ("set",), re.Match: ("match",)}
_PREFIXES |= {Decimal: ("decimal",), deque: ("deque",), int: ("int",)}
_PREFIXES |= dict.fromkeys((OrderedDict, defaultdict), ("dict",))
#: Calls of these with constant arguments are made while compiling, as are calls of a constant text's methods.
_FOLDED = (
    float,
    int,
    str,
    len,
    Decimal,
    re.compile,
    operator.attrgetter,
    operator.itemgetter,
    *MOMENTS,
    datetime.timezone,
)
_FOLDED_METHODS = "lower", "replace", "strip", "upper"
_CachedFunction = type(functools.cache(len))  # urlsplit is one.
_CALLABLES = BuiltinFunctionType, FunctionType, type, _CachedFunction, np.ufunc, type(np.sum)

FUNCTIONS.update(
    {
        f"{module}.{name}": f"{name.rpartition('.')[2]}_"
        for module, names in prelude.EXPORTS.items()
        for name in names.split()
    }
)
FUNCTIONS.update({f"numpy.{name}": f"numpy_{name.split('.')[-1]}" for name in prelude.NUMPY_EXPORTS.split()})
FUNCTIONS["bisect.bisect"] = "bisect_right_"
METHODS.update({(tuple, "count"): "list_count", (tuple, "index"): "list_index"})
#: Importing these does nothing that a program could notice.
_IMPORTABLE = {name.partition(".")[0] for name in FUNCTIONS} - {"numpy", "prelude"} | {"contextlib", "string"}


#: The code of every named tuple's `_make`.
_MAKE = vars(BoundMethod)["_make"].__func__.__code__


def _library() -> dict[Any, Operation | str]:
    """The listed functions by object, of the modules that are imported."""
    found, modules = {}, {name.partition(".")[0] for name in FUNCTIONS}
    usable = {"numpy", *filter(is_standard, modules.intersection(sys.modules))}
    for name, operation in FUNCTIONS.items():
        module, _, member = name.partition(".")
        if module in usable:
            try:
                function = operator.attrgetter(member + "_" * keyword.iskeyword(member))(sys.modules[module])
            except AttributeError:  # It is in a submodule that nobody has imported.
                continue
            if _is_original(function, module, member):
                found[function] = operation
    return found


def _is_original(function: Any, module: str, name: str) -> bool:
    """A program may have put another function in its place."""
    if module == "numpy":
        return _is_numpys(function) and name.rpartition(".")[2] == getattr(function, "__name__", None)
    return is_standard(getattr(function, "__module__", None) or module)


def _is_numpys(function: Any) -> bool:
    return isinstance(function, np.ufunc) or str(function.__module__).partition(".")[0] == "numpy"


def _takes_any_number(function: Any) -> bool:
    """Whether it treats NumPy's numbers as Python's."""
    if getattr(function, "__self__", None) is math:
        return function not in (math.ceil, math.floor, math.trunc)
    return function in (float, int, range)


@functools.lru_cache(maxsize=512)
def signature(operation: Any) -> inspect.Signature:
    return inspect.signature(operation)


class Calls(Attributes):
    def __init__(self, facts: Facts, varying: frozenset[Path]) -> None:
        super().__init__(facts, varying)
        self._library = facts.get("library", _library)

    @abstractmethod
    def call_function(self, function: Captured, /, *arguments: Value, **named: Value) -> Value:
        """Inline a function that is written in Python."""

    @abstractmethod
    def count(self, group: Value, name: Value, n: Value | None = None) -> None: ...

    @abstractmethod
    def write(self, name: Value, key: Value, value: Value) -> None: ...

    def standard_module(self, name: str) -> Captured:
        """For an `import` inside a function."""
        if name in _IMPORTABLE and name not in sys.modules:
            importlib.import_module(name)
            self._library.update(_library())
        if "." in name or name not in sys.modules or not is_standard(name):
            self.fall_back(f"importing {name} is not compiled")
        return Captured(sys.modules[name], None, name)

    def run_prelude(self, name: str, *arguments: Value, **named: Value) -> Value:
        return self.call_function(Captured(prelude.FUNCTIONS[name], None, name), *arguments, **named)

    def call(self, callee: Value, /, *arguments: Value, **named: Value) -> Value:
        if bound := self.thing(callee, BoundMethod):
            if isinstance(bound.method, str):
                return self.call_method(bound.owner, bound.method, *arguments, **named)
            return self.call(bound.method, bound.owner, *arguments, **named)
        if own := self.thing(callee, Invocable):
            return own.call(self, *arguments, **named)
        if not (captured := self.thing(callee, Captured)):
            self.fall_back(f"calling {one_of(callee.kind)} is not compiled")
        function, kind, name = captured.value, type(captured.value), captured.description
        if kind in _CALLABLES:
            if (function in _FOLDED or is_zone_info(function)) and (
                folded := self._folded(function, arguments, named)
            ):
                return folded
            if operation := self._library.get(function):
                if _takes_any_number(function):
                    arguments = tuple(self.plain(each, bools=function in (float, int)) for each in arguments)
                return self.operate(operation, f"{name}()", arguments, named)
        if kind is FunctionType and function.__code__ == _MAKE and len(arguments) == 2 and not named:
            return self._made_from(*arguments)
        if kind is FunctionType and not is_standard(function.__module__) and not _is_numpys(function):
            return self.call_function(captured, *arguments, **named)
        if is_typeddict(function):
            return self.call(class_value(dict), *arguments, **named)
        if kind is MethodType:
            parts = (self.member(captured, "attribute", part) for part in ("__func__", "__self__"))
            return self.call(*parts, *arguments, **named)
        if kind is functools.partial:
            fixed = [
                self.capture(v, (*(captured.step("attribute", "args") or ()), ("item", n)), name)
                for n, v in enumerate(function.args)
            ]
            keywords = Captured(function.keywords, captured.step("attribute", "keywords"), name)
            named = {key: self.member(keywords, "item", key) for key in function.keywords} | named
            return self.call(self.member(captured, "attribute", "func"), *fixed, *arguments, **named)
        if kind is operator.itemgetter and len(arguments) == 1 and not named:
            items = [
                operators.get_item(self, arguments[0], self.constant(key)) for key in function.__reduce__()[1]
            ]
            return tuple_of(items) if len(items) > 1 else items[0]
        if kind is operator.attrgetter and len(arguments) == 1 and not named:
            paths = (dotted.split(".") for dotted in function.__reduce__()[1])
            items = [functools.reduce(self.attribute, names, arguments[0]) for names in paths]
            return tuple_of(items) if len(items) > 1 else items[0]
        if kind is MethodDescriptorType and arguments:
            owner = self.expect(arguments[0], function.__objclass__, (function.__objclass__, None))
            return self.call_method(owner, function.__name__, *arguments[1:], **named)
        if kind is BuiltinFunctionType and not isinstance(function.__self__, ModuleType | type | None):
            return self.call_method(
                self.member(captured, "attribute", "__self__"), function.__name__, *arguments, **named
            )
        if len(arguments) == 1 and not named and (members := enums.type_of(self, function)):
            return operators.member_by_value(self, members, arguments[0])
        if isinstance(function, type) and not is_standard(function.__module__):
            return self._construct(captured, arguments, named)
        self.fall_back(f"{name}() is not compiled")

    def _made_from(self, kind: Value, items: Value) -> Value:
        """A named tuple's `_make`."""
        python: Any = getattr(self.thing(kind, Captured), "value", object)
        if not is_named_tuple(python):
            self.fall_back("this use of _make is not compiled")
        return tuple_of(
            containers.exactly(self, self.run_prelude("list_", items), len(python._fields)), python
        )

    def arity(self, callee: Value) -> int | None:
        """How many positional arguments a function or class takes at most, if that is known."""
        function: Any = getattr(self.thing(callee, Captured), "value", None)
        if function is datetime.date:
            return 3
        if not isinstance(function, FunctionType | type) or is_standard(function.__module__):
            return None
        with contextlib.suppress(ValueError):
            parameters = signature(function).parameters.values()
            return sum(parameter.kind <= parameter.POSITIONAL_OR_KEYWORD for parameter in parameters)
        return None

    def parameters(self, callee: Value) -> list[str]:
        """Those of the user's function or class."""
        function: Any = getattr(self.thing(callee, Captured), "value", None)
        if isinstance(function, FunctionType | type) and not is_standard(function.__module__):
            with contextlib.suppress(ValueError):
                return list(signature(function).parameters)
        self.fall_back("`**` is not compiled in this call")

    def _folded(self, function: Any, arguments: tuple[Value, ...], named: dict[str, Value]) -> Value | None:
        def python_value(value: Value) -> Any:
            held = getattr(self.thing(value, Captured), "value", NOT_KNOWN)
            return (
                value.known
                if type(value.known) in CONSTANT_TYPES
                else held
                if isinstance(held, re.RegexFlag | datetime.timezone)
                else NOT_KNOWN
            )

        positional, by_name = (
            list(map(python_value, arguments)),
            {k: python_value(v) for k, v in named.items()},
        )
        if any(value is NOT_KNOWN for value in (*positional, *by_name.values())):
            return None
        try:
            result = function(*positional, **by_name)
        except Exception:
            return None
        return (
            self.constant(result)
            if is_constant(result)
            else static(Captured(result, None, type(result).__name__))
        )

    def operate(
        self, operation: Operation | str, name: str, arguments: tuple[Value, ...], named: dict[str, Value]
    ) -> Value:
        function = prelude.FUNCTIONS[operation] if isinstance(operation, str) else operation
        try:
            signature(function).bind(*[self] * (function is operation), *arguments, **named)
        except TypeError:
            self.fall_back(f"{name} is not compiled with these arguments")
        if isinstance(operation, str):
            return self.run_prelude(operation, *arguments, **named)
        return operation(self, *arguments, **named) or NOTHING

    def call_method(self, owner: Value, name: str, /, *arguments: Value, **named: Value) -> Value:
        def of_one(one: Value) -> Value:
            held, python = getattr(self.thing(one, Captured), "value", None), one.kind.python
            if isinstance(held, Context) and name in ("count", "write"):
                return self.operate(getattr(type(self), name), f"context.{name}()", arguments, named)
            if (listed := self.thing(one, ListedDict)) and name in listed.views and not (arguments or named):
                return static(listed.views[name])
            if isinstance(one.kind, RowOf):
                if (
                    name != "get"
                    or not 1 <= len(arguments) <= 2
                    or named
                    or type(arguments[0].known) is not str
                ):
                    self.need_rows_as_dicts()
                key, default = (*arguments, NOTHING)[:2]
                return operators.get_item(self, one, key) if key.known in one.kind.names else default
            if isinstance(one.kind, InstanceOf | MemberOf | TupleOf | Static) and not isinstance(
                held, re.Pattern | Context
            ):
                method = self.attribute(one, name)
                if getattr(self.thing(method, BoundMethod), "method", None) != name:
                    return self.call(method, *arguments, **named)
            if (
                type(one.known) is str
                and name in _FOLDED_METHODS
                and (folded := self._folded(getattr(one.known, name), arguments, named))
            ):
                return folded
            python = type(held) if held else python
            if (
                isinstance(one.kind, TupleOf)
                and name == "_asdict"
                and hasattr(python, "_fields")
                and not (arguments or named)
            ):
                return self.call(class_value(dict), **dict(zip(python._fields, one.items())))
            if (
                isinstance(one.kind, TupleOf)
                and name == "_replace"
                and not arguments
                and named.keys() <= set(getattr(python, "_fields", ()))
            ):
                return tuple_of((dict(zip(python._fields, one.items())) | named).values(), python)  # type: ignore[attr-defined]
            self.raise_if(lacks(one.kind, name), AttributeError)
            written = (
                f"{prefix}_{name}"
                for prefix in _PREFIXES.get(python, [python.__name__] * (python in (str, list, set, dict)))
            )
            operation = METHODS.get((python, name)) or next(filter(prelude.FUNCTIONS.get, written), None)
            if not operation:
                self.fall_back(f".{name}() of {one_of(one.kind)} is not compiled")
            with self.within(site=self.site_of(python)):
                return self.operate(operation, f".{name}()", (one, *arguments), named)

        return self.dispatch(owner, of_one)

    def _construct(self, kind: Captured, arguments: tuple[Value, ...], named: dict[str, Value]) -> Value:
        python: Any = kind.value
        is_tuple = is_named_tuple(python)
        if not is_tuple and (
            type(python) is not type
            or inspect.getattr_static(python, "__new__") is not vars(object)["__new__"]
        ):
            self.fall_back(f"making a {python.__name__} is not compiled")
        instance = NOTHING if is_tuple else objects.new_instance(self, python)
        if not is_tuple and (initializer := self._class_member(instance, "__init__")):
            self.raise_if(self.call(initializer, *arguments, **named).kind is not NONE, TypeError)
            return instance
        try:
            given = signature(python).bind(*arguments, **named).arguments
        except (TypeError, ValueError):
            self.fall_back(f"{python.__name__}() is not compiled with these arguments")
        if is_tuple:
            defaults = Captured(
                python._field_defaults, kind.step("attribute", "_field_defaults"), kind.description
            )
            return tuple_of(
                [given.get(name) or self.member(defaults, "item", name) for name in python._fields], python
            )
        # The class that has the __init__ decides what it does.
        owner: Any = next(base for base in python.__mro__ if "__init__" in vars(base))
        options = vars(owner).get("__dataclass_params__")
        fields, is_frozen = (dataclasses.fields(owner), options.frozen) if options else ((), False)
        is_known = options.init if options else owner is object
        if not is_known or {field.name for field in fields} != set(signature(python).parameters):
            self.fall_back(f"making a {python.__name__} is not compiled")
        for field in fields:
            with self.within(site=self.site_of(field.name)):
                described = Captured(
                    field,
                    (*path_to_class(owner), ("attribute", "__dataclass_fields__"), ("item", field.name)),
                    field.name,
                )
                has_factory = field.default_factory is not dataclasses.MISSING
                value = given.get(field.name) or self.member(
                    described, "attribute", "default_factory" if has_factory else "default"
                )
                value = self.call(value) if has_factory and field.name not in given else value
            (functools.partial(objects.set_field, self) if is_frozen else self.set_attribute)(
                instance, field.name, value
            )
        if options and hasattr(owner, "__post_init__"):
            self.special_method(instance, "__post_init__")
        return instance
