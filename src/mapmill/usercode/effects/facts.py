"""What the effect analysis has learnt so far about the code that it is reading."""

from __future__ import annotations

from abc import ABC, abstractmethod
from types import FunctionType
from typing import Any

from mapmill.usercode.effects.allow_list import ATTRIBUTES, METHODS, allow_list
from mapmill.usercode.effects.sharing import OWN, Arguments, Closure, Known, Sharing, Value, either
from mapmill.usercode.source import Finding

#: Stands for sys.stdout and sys.stderr.
STDERR = object()


class StateError(Exception):
    """The code keeps state, or is not known not to."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Facts(ABC):
    """The findings so far. They only ever grow, so that repeated passes over the code come to an end."""

    def __init__(self) -> None:
        self.allowed = allow_list()
        self.place = "", 0
        self.noticeable: Finding | None = None
        self.reads_position = False
        #: Whether this pass has learnt something, so that another is needed.
        self.has_news = True
        #: Whether any shared object is used as a value.
        self.reaches_shared = False
        #: True while a callback is read with shared arguments, to learn what it would do if it got any.
        self.is_probing = False
        self._classes: dict[type, None] = {}
        self._has_special_methods = False
        #: The height of the tallest shared object that was put in a container, and so may come out of any.
        self._stored = 0
        #: A callback is a function that is passed as a value, so its callers cannot all be seen. These
        #: record whether any callback changes one of its arguments, or stores one.
        self._callback_changes_argument: Finding | None = None
        self._callback_keeps_argument = False
        #: A new stage whose `setup` is being read, and the attributes that it gets. These are its own.
        self.new_stage: Any = None
        self._stage_attributes: set[str] = set()
        self._attributes_read: dict[str, Finding] = {}
        self._attributes_set: set[str] = set()
        #: Names that mean code which could not be read. Using one is refused, for the reason given here.
        self._unreadable: dict[str, Finding] = {}
        #: The methods, other than operators, that Python, a library or the engine may call on any value.
        self._called_implicitly = {"keys", "tolist"}
        #: What a value that counts as the call's own may really be, which all calls share and which takes
        #: attributes: a member of an enum, or a library's function or class.
        self._takes_attributes = ""
        self._tables: dict[Known, tuple[Sharing, list[Any]]] = {}

    @abstractmethod
    def call_code(self, code: FunctionType | Closure, arguments: Arguments) -> Sharing:
        """Read a function's body with these arguments, and return what its result shares."""

    @abstractmethod
    def call(self, callee: Value, arguments: Arguments) -> Sharing:
        """Judge a call of anything, and return what its result shares."""

    def finding(self, problem: str) -> Finding:
        return Finding(*self.place, problem)

    def refuse(self, problem: str) -> StateError:
        return StateError(self.finding(problem))

    def expect_calls(self, *names: str) -> None:
        """Note that methods of these names may be called where the call cannot be seen."""
        self.has_news |= not self._called_implicitly.issuperset(names)
        self._called_implicitly.update(names)

    def check_readable(self, name: str) -> None:
        if name in self._unreadable:
            raise StateError(self._unreadable[name])

    def check_whole(self) -> None:
        """The checks that need all of the code to have been read."""
        if self._callback_changes_argument and self.reaches_shared:
            raise StateError(self._callback_changes_argument)
        declared = (
            name
            for kind in self._classes
            for name in (*dir(kind), *getattr(kind, "__dataclass_fields__", ()))
        )
        known = {*ATTRIBUTES, *METHODS, *self._attributes_set, *declared}
        for name, finding in self._attributes_read.items():
            if name not in known:
                raise StateError(finding)

    def item(self, owner: Sharing) -> Sharing:
        """What an item of a container, or a field of an object, may share."""
        # A user's __getitem__ or __iter__ may give back the object itself.
        item = owner.anything() if self._has_special_methods else owner.item()
        return either([item, Sharing(self._stored, self._stored)])

    def store(self, value: Sharing) -> None:
        """Note that a value is put in some container. Containers are not told apart, so any may now hold
        it.
        """
        if max(value) > self._stored:
            if self.is_probing:
                self.has_news |= not self._callback_keeps_argument
                self._callback_keeps_argument = True
            else:
                self._stored, self.has_news = max(value), True

    def mutate(self, target: Sharing, stored: Sharing, name: str) -> None:
        if target.is_shared:
            raise self.refuse(f"it may change {name}, which later calls can see")
        self.store(stored)

    def operator_result(self, operands: Sharing, joins_items: bool) -> Sharing:
        if self._has_special_methods:
            return self.item(operands)
        return self.item(operands).wrapped() if joins_items else OWN
