"""Arrow's dates, times and durations as Python's own, whatever libraries are installed.

PyArrow's conversion gives pandas' types if it finds pandas, and otherwise fails or drops nanoseconds.
Invariant: no value is rounded unless the user asks for it. A value that Python cannot hold fails the job
only if the job uses it.
"""

from __future__ import annotations

import datetime
import functools
import re
from typing import Any, NoReturn

import numpy as np

from mapmill.columns.base import Column, Numbers
from mapmill.columns.building import from_list
from mapmill.kernels.kernel import I64

NANOSECOND_CHOICES = "keep", "drop", "int"
_EPOCH = datetime.datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=datetime.UTC)
_MICROSECONDS = {"s": 10**6, "ms": 1000, "us": 1, "ns": 1, "day": 86_400 * 10**6}
# These attributes do not depend on the digits after the microseconds.
_COARSE = {
    *("year", "month", "day", "hour", "minute", "second", "days", "seconds", "tzinfo", "tzname", "utcoffset"),
    *("date", "weekday", "isoweekday", "isocalendar", "strftime", "timetuple"),
}


class UnusableTimeError(Exception):
    """This is deliberately no ValueError or TypeError, because mappers catch those to skip bad records."""


class _StandIn:
    """Stands in for a value that Python's type cannot hold, and raises when the real value is needed."""

    __slots__ = ("_kind",)
    _kind: type

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # Pretend to be the real type. Otherwise a mapper that checks `isinstance` would skip it silently.
        return self._kind

    def refuse(self, *_: Any) -> NoReturn:
        raise NotImplementedError

    def _use(self, *_: Any) -> Any:
        self.refuse()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._kind, name):
            raise AttributeError(name)
        self.refuse()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = __abs__ = _use
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _use


class OutOfRangeTime(_StandIn):
    """A time outside Python's range, such as a date before the year 1 or a database's `infinity`."""

    __slots__ = ("_description",)

    def __init__(self, kind: type, description: str) -> None:
        self._kind, self._description = kind, description

    def __reduce__(self) -> tuple[Any, ...]:
        return OutOfRangeTime, (self._kind, self._description)

    def __repr__(self) -> str:
        return f"<{self._kind.__name__} of {self._description}>"

    def refuse(self, *_: Any) -> NoReturn:
        raise UnusableTimeError(f"{self!r} is out of the range of Python's {self._kind.__name__}")

    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __str__ = refuse


@functools.total_ordering
class NanosecondTime(_StandIn):
    """A time with nanoseconds. It prints and compares exactly, and has its parts down to the second."""

    __slots__ = "_floor", "_nanoseconds"

    def __init__(self, floor: Any, nanoseconds: int) -> None:
        self._kind, self._floor, self._nanoseconds = type(floor), floor, nanoseconds

    def __reduce__(self) -> tuple[Any, ...]:
        return NanosecondTime, (self._floor, self._nanoseconds)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._floor, name) if name in _COARSE else super().__getattr__(name)

    def _exact(self, text: str) -> str:
        fraction = f"{getattr(self._floor, 'microsecond', 0) or getattr(self._floor, 'microseconds', 0):06}"
        return re.sub(r"(\d:\d\d:\d\d)(\.\d+)?", rf"\1.{fraction}{self._nanoseconds:03}", text, count=1)

    def isoformat(self, *separator: str) -> str:
        return self._exact(self._floor.isoformat(*separator))

    def __str__(self) -> str:
        return self._exact(str(self._floor))

    def __format__(self, spec: str) -> str:
        return format(self._floor, spec) if spec else str(self)

    def __repr__(self) -> str:
        return f"<{self._kind.__name__} {self}>"

    def __hash__(self) -> int:
        return hash(_parts(self))

    def __eq__(self, other: object) -> bool:
        return _parts(self) == _parts(other)

    def __lt__(self, other: object) -> bool:
        return _parts(self) < _parts(other)

    def refuse(self, *_: Any) -> NoReturn:
        raise UnusableTimeError(
            f"{self} has nanoseconds, which Python's {self._kind.__name__} cannot hold. Drop them with "
            "--input-format parquet:nanoseconds=drop, or get whole numbers with parquet:nanoseconds=int"
        )


def _parts(value: Any) -> tuple[Any, int]:
    return (value._floor, value._nanoseconds) if type(value) is NanosecondTime else (value, 0)


def counts_of(array: Any) -> I64:
    """The stored numbers of an Arrow array of times that has no nulls."""
    width = np.dtype(f"i{array.type.bit_width // 8}")
    return np.frombuffer(array.buffers()[1], width, len(array), array.offset * width.itemsize).astype(
        np.int64
    )


def from_times(array: Any, nanoseconds: str = "keep", rest: I64 | None = None) -> Column:
    """Convert an array without nulls. If it counts microseconds, `rest` may hold the extra nanoseconds."""
    family, unit = re.findall(r"[a-z]+", str(array.type))[:2]  # Such as timestamp[ns, tz=UTC].
    counts = counts_of(array)
    if unit == "ns":
        if nanoseconds == "int":
            return Numbers(counts)
        counts, rest = np.divmod(counts, 1000)
    elif rest is not None and nanoseconds == "int":
        return from_list((counts.astype(object) * 1000 + rest).tolist())
    values = _as_python(counts, family, unit, getattr(array.type, "tz", None))
    if rest is not None and nanoseconds == "keep" and rest.any():
        values = [
            NanosecondTime(value, extra) if extra and type(value) is not OutOfRangeTime else value
            for value, extra in zip(values, rest.tolist())
        ]
    return from_list(values)


def _as_python(counts: I64, family: str, unit: str, zone_name: str | None) -> list[Any]:
    kind, convert = _CONVERSIONS[family]
    if zone_name:
        convert = functools.partial(_in_zone, _zone(zone_name))
    values, step = [], datetime.timedelta(microseconds=_MICROSECONDS[unit])
    for count in counts.tolist():
        try:
            values.append(convert(step * count))
        except OverflowError:
            values.append(OutOfRangeTime(kind, f"{count} {unit}"))
    return values


def _time_of_day(since: datetime.timedelta) -> datetime.time:
    if since.days:  # PostgreSQL and DuckDB have 24:00:00.
        raise OverflowError
    return (_EPOCH + since).time()


def _in_zone(zone: datetime.tzinfo, since: datetime.timedelta) -> datetime.datetime:
    return (_EPOCH_IN_UTC + since).astimezone(zone)


def _zone(name: str) -> datetime.tzinfo:
    if name == "UTC":
        return datetime.UTC
    if name.startswith(("+", "-")):
        return datetime.time.fromisoformat(f"00:00{name}").tzinfo or datetime.UTC
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except zoneinfo.ZoneInfoNotFoundError:
        raise ValueError(f"this machine does not know the time zone {name}: pip install tzdata") from None


_CONVERSIONS: dict[str, tuple[type, Any]] = {
    "timestamp": (datetime.datetime, _EPOCH.__add__),
    "date": (datetime.date, _EPOCH.date().__add__),
    "time": (datetime.time, _time_of_day),
    "duration": (datetime.timedelta, lambda since: since),
}
