"""Dates, datetimes and timedeltas."""

from __future__ import annotations

import ast
import calendar
import re
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from typing import Any

from mapmill.columns.ops.iso_times import date_of
from mapmill.compiler.captures import Captured, is_zone_info
from mapmill.compiler.emitter import Emitter, Label
from mapmill.compiler.library.comparing import truth
from mapmill.compiler.library.numbers import arithmetic, c_pointer, checked, exactly_real
from mapmill.compiler.library.registry import FUNCTIONS, attribute, function, method
from mapmill.compiler.library.zones import offset_in
from mapmill.compiler.native import dates as native
from mapmill.compiler.native.dates import DAY, LAST_ORDINAL, NAIVE, SECOND
from mapmill.compiler.types import (
    DATE,
    DATETIME,
    INT,
    NONE,
    NOTHING,
    STR,
    TIME,
    TIMEDELTA,
    ZONED,
    Value,
    tuple_of,
)
from mapmill.kernels import ir
from mapmill.kernels.ir import Word

_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"days": DAY, "seconds": SECOND, "microseconds": 1, "milliseconds": 1000}
_UNITS |= {"minutes": 60 * SECOND, "hours": 3600 * SECOND, "weeks": 7 * DAY}
#: Each part of a time of day, with its length and how many of it there are in the next.
CLOCK = {
    "hour": (3600 * SECOND, 24),
    "minute": (60 * SECOND, 60),
    "second": (SECOND, 60),
    "microsecond": (1, SECOND),
}
EPOCH = (date(1970, 1, 1).toordinal() - 1) * DAY
_IsoCalendarDate = type(date.min.isocalendar())
TM_BYTES = 64  # C's struct tm fits in this on every system.
OUT_OF_RANGE = "a date is out of range"
_ISO_FORMS = "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"


def as_value(moment: Any) -> Value | None:
    """A constant, unless its zone has a name or rules of its own."""
    if type(moment) is timedelta:
        return Value(TIMEDELTA, [moment // _MICROSECOND], moment) if abs(moment.days) < 10**8 else None
    if type(moment) is date:
        return Value(DATE, [moment.toordinal()], moment)
    if type(moment) is time:
        since = datetime.combine(date.min, moment, None) - datetime.min
        return None if moment.tzinfo or moment.fold else Value(TIME, [since // _MICROSECOND], moment)
    if (offset := _offset_of(moment.tzinfo)) is None or moment.fold:
        return None
    return Value(DATETIME, [(moment.replace(tzinfo=None) - datetime.min) // _MICROSECOND, offset], moment)


def _offset_of(zone: Any) -> int | None:
    if zone is None:
        return NAIVE
    is_plain = type(zone) is timezone and repr(zone) == repr(timezone(zone.utcoffset(None)))
    return zone.utcoffset(None) // _MICROSECOND if is_plain else None


def _zone(out: Emitter, zone: Value) -> int:
    captured = out.thing(zone, Captured)
    if (offset := NAIVE if zone.kind is NONE else _offset_of(captured.value) if captured else None) is None:
        out.fall_back("this time zone is not compiled")
    return offset


def _date(out: Emitter, ordinal: Word) -> Value:
    out.fall_back_if(out.code.outside(ordinal - 1, LAST_ORDINAL), OUT_OF_RANGE)
    return Value(DATE, [ordinal])


def _datetime(out: Emitter, micros: Word, offset: Word) -> Value:
    out.fall_back_if(out.code.outside(micros, LAST_ORDINAL * DAY), OUT_OF_RANGE)
    return Value(DATETIME, [micros, offset])


def _ordinal(moment: Value) -> Word:
    return moment.word if moment.kind is DATE else moment.word // DAY + 1


def calculate(out: Emitter, kind: type[ast.operator], left: Value, right: Value) -> Value | None:
    """None if Python has no such operation, or it is not compiled."""
    code, kinds = out.code, (left.kind, right.kind)
    if kinds in ((TIMEDELTA, DATE), (TIMEDELTA, DATETIME), (INT, TIMEDELTA)) and kind in (ast.Add, ast.Mult):
        return calculate(out, kind, right, left)
    if kind in (ast.Add, ast.Sub) and right.kind is TIMEDELTA:
        if left.kind is DATE:
            return _date(out, checked(out, kind, left.word, right.word // DAY))
        if left.kind in (DATETIME, TIMEDELTA):
            total = checked(out, kind, left.word, right.word)
            return (
                Value(TIMEDELTA, [total]) if left.kind is TIMEDELTA else _datetime(out, total, left.words[1])
            )
    if kind is ast.Sub and kinds == (DATE, DATE):
        return Value(TIMEDELTA, [(left.word - right.word) * DAY])
    if kind is ast.Sub and kinds == (DATETIME, DATETIME):
        are_naive = (code.as_int(code.equal(side.words[1], NAIVE)) for side in (left, right))
        out.raise_if(code.differ(*are_naive), TypeError)
        return Value(TIMEDELTA, [left.word - right.word - (left.words[1] - right.words[1])])
    by_number = kinds == (TIMEDELTA, INT) and kind in (ast.Mult, ast.FloorDiv)
    if by_number or (kinds == (TIMEDELTA, TIMEDELTA) and kind in (ast.Div, ast.FloorDiv, ast.Mod)):
        result = arithmetic(out, kind, out.of_int(left.word), out.of_int(right.word))
        return Value(TIMEDELTA, result.words) if by_number or kind is ast.Mod else result
    return None


@function("datetime.timedelta")
def _timedelta(
    out: Emitter, days: Value | None = None, seconds: Value | None = None, **amounts: Value
) -> Value:
    total = 0
    for name, amount in {"days": days, "seconds": seconds, **amounts}.items():
        if name not in _UNITS:
            out.raise_error(TypeError)
        if amount:
            total = checked(out, ast.Add, total, checked(out, ast.Mult, out.integer(amount), _UNITS[name]))
    return Value(TIMEDELTA, [total])


@function("datetime.date")
def _new_date(out: Emitter, year: Value, month: Value, day: Value) -> Value:
    numbers = list(map(out.integer, (year, month, day)))
    for word in numbers:
        out.fall_back_if(out.code.outside(word, 2**31), OUT_OF_RANGE)
    out.raise_if((ordinal := out.helper(native.ordinal_of, *numbers)) < 0, ValueError)
    return Value(DATE, [ordinal])


def _at_time(out: Emitter, day: Value, clock: dict[str, Value], offset: Word) -> Value:
    micros = (day.word - 1) * DAY
    for name, value in clock.items():
        if name not in CLOCK:
            out.fall_back(f"{name}= is not compiled here")
        out.fall_back_if(out.code.outside(word := out.integer(value), CLOCK[name][1]), OUT_OF_RANGE)
        micros += word * CLOCK[name][0]
    return Value(DATETIME, [micros, offset])


@function("datetime.datetime")
def new_datetime(
    out: Emitter,
    year: Value,
    month: Value,
    day: Value,
    *parts: Value,
    tzinfo: Value = NOTHING,
    **named: Value,
) -> Value:
    clock = dict(zip(CLOCK, parts))
    if len(clock | named) < len(parts) + len(named):
        out.fall_back("these arguments are not compiled")
    return _at_time(out, _new_date(out, year, month, day), clock | named, _zone(out, tzinfo))


def _calendar_part(place: int) -> Callable[[Emitter, Value], Value]:
    return lambda out, moment: out.of_int(out.helper(date_of, _ordinal(moment))[place])


def clock_part(unit: int, count: int | None) -> Callable[[Emitter, Value], Value]:
    return lambda out, moment: out.of_int(moment.word // unit % count if count else moment.word // unit)


PARTS = {name: _calendar_part(place) for place, name in enumerate(("year", "month", "day"))}
for _name, _part in PARTS.items():
    attribute((date, datetime), _name)(_part)
for _name, _size in CLOCK.items():
    attribute((datetime,), _name)(clock_part(*_size))
for _name, _unit, _count in ("days", DAY, None), ("seconds", SECOND, 86_400), ("microseconds", 1, SECOND):
    attribute((timedelta,), _name)(clock_part(_unit, _count))


@method((date, datetime), "replace")
def _replace(out: Emitter, moment: Value, **changes: Value) -> Value:
    moment = out.expect(moment, date, datetime)
    day = _new_date(
        out, *(changes.pop(name) if name in changes else part(out, moment) for name, part in PARTS.items())
    )
    if moment.kind is DATE:
        out.raise_if(bool(changes), TypeError)
        return day
    offset = _zone(out, changes.pop("tzinfo")) if "tzinfo" in changes else moment.words[1]
    clock = {name: clock_part(*size)(out, moment) for name, size in CLOCK.items()}
    return _at_time(out, day, clock | changes, offset)


@method(datetime, "date")
def _date_part(out: Emitter, moment: Value) -> Value:
    return Value(DATE, [_ordinal(moment)])


@method((date, datetime), "toordinal")
def _toordinal(out: Emitter, moment: Value) -> Value:
    return out.of_int(_ordinal(moment))


@method((date, datetime), "weekday")
def _weekday(out: Emitter, moment: Value) -> Value:
    return out.of_int((_ordinal(moment) + 6) % 7)


@method((date, datetime), "isoweekday")
def _isoweekday(out: Emitter, moment: Value) -> Value:
    return out.of_int((_ordinal(moment) + 6) % 7 + 1)


@method(timedelta, "total_seconds")
def _total_seconds(out: Emitter, span: Value) -> Value:
    return out.of_float(exactly_real(out, out.of_int(span.word)) / float(SECOND))


def _universal(out: Emitter, moment: Value) -> Word:
    out.fall_back_if(out.code.equal(moment.words[1], NAIVE), "the machine's own time zone is not compiled")
    return moment.word - moment.words[1]


@method(datetime, "timestamp")
def _timestamp(out: Emitter, moment: Value) -> Value:
    def by_local_time() -> Value:
        seconds = (moment.word - EPOCH) // SECOND
        offsets = [local_time(out, seconds + days * DAY // SECOND)[0] for days in (-2, 0, 2)]
        for other in offsets[1:]:
            out.fall_back_if(out.code.differ(offsets[0], other), "the clocks were changed around that day")
        whole, micros = map(out.code.as_float, (seconds - offsets[0] // SECOND, moment.word % SECOND))
        return out.of_float(whole + micros / float(SECOND))

    since = Value(TIMEDELTA, [moment.word - moment.words[1] - EPOCH])
    return out.choose(
        out.code.equal(moment.words[1], NAIVE), by_local_time, lambda: _total_seconds(out, since)
    )


def _in_zone(out: Emitter, universal: Word, zone: Value) -> Value:
    out.fall_back_if(zone.kind is NONE, "the machine's own time zone is not compiled")
    if (named := out.thing(zone, Captured)) and is_zone_info(type(named.value)):
        offset = offset_in(out, named.value, (universal - EPOCH) // SECOND)
        return Value(ZONED, [universal + offset, offset])
    return _datetime(out, _datetime(out, universal, 0).word + _zone(out, zone), _zone(out, zone))


@method(datetime, "astimezone")
def _astimezone(out: Emitter, moment: Value, tz: Value) -> Value:
    return _in_zone(out, _universal(out, moment), tz)


@function("datetime.datetime.fromtimestamp")
def _fromtimestamp(out: Emitter, timestamp: Value, tz: Value = NOTHING) -> Value:
    micros = out.run_prelude("microseconds_in", timestamp).word
    if tz.kind is not NONE:
        return _in_zone(out, micros + EPOCH, tz)
    # As CPython does, look a day back. If clocks have been turned back since, the time may be a repeated one.
    now, before = (local_time(out, micros // SECOND - ago)[0] for ago in (0, DAY // SECOND))
    out.fall_back_if(now < before, "the clocks were turned back on that day")
    return _datetime(out, micros + EPOCH + now, NAIVE)


def local_time(out: Emitter, seconds: Word) -> tuple[Word, Word]:
    """By how much the machine's clock is ahead of UTC at a timestamp, and whether that is summer time."""
    code, given = out.code, out.allocate(8 + TM_BYTES)
    out.fall_back_if(seconds < DAY // SECOND, OUT_OF_RANGE)  # Windows has no times before 1970.
    out.store_words(given, [seconds, -1, -1, -1])
    timestamp, fields = (code.address(out.memory.data, given + offset) for offset in (0, 8))
    if sys.platform == "win32":
        code.call(c_pointer(out, "_localtime64_s"), [ir.Int], fields, timestamp)
    else:
        code.call(c_pointer(out, "localtime_r"), [ir.Int], timestamp, fields)
    second, minute, hour, day, month, year = (out.load(given + 8 + 4 * n) & 0xFFFFFFFF for n in range(6))
    out.fall_back_if(second > 59, OUT_OF_RANGE)  # The call has failed, or this is a leap second.
    ordinal = out.settled(native.ordinal_of, year + 1900, month + 1, day, problem=OUT_OF_RANGE)
    offset = (ordinal - 1) * DAY - EPOCH + ((hour * 60 + minute) * 60 + second - seconds) * SECOND
    return offset, out.load(given + 8 + 4 * 8) << 32 >> 32


if sys.version_info < (3, 12):  # From then on it gives a warning.

    @function("datetime.datetime.utcfromtimestamp")
    def _utcfromtimestamp(out: Emitter, timestamp: Value, /) -> Value:
        return _datetime(out, out.run_prelude("microseconds_in", timestamp).word + EPOCH, NAIVE)


@method((date, datetime), "isocalendar")
def _isocalendar(out: Emitter, moment: Value) -> Value:
    """A week belongs to the year of its Thursday."""
    weekday = _isoweekday(out, moment)
    year = PARTS["year"](out, thursday := _date(out, _ordinal(moment) + 4 - weekday.word))
    week = (thursday.word - out.helper(native.ordinal_of, year.word, 1, 1)) // 7 + 1
    return tuple_of([year, out.of_int(week), weekday], _IsoCalendarDate)


def tuple_field(place: int) -> Callable[[Emitter, Value], Value]:
    return lambda _, fields: fields.items()[place]


for _place, _name in enumerate(("year", "week", "weekday")):
    attribute((_IsoCalendarDate,), _name)(tuple_field(_place))


@function("datetime.date.fromordinal")
def _fromordinal(out: Emitter, ordinal: Value, /) -> Value:
    return _date(out, out.integer(ordinal))


def _form(out: Emitter, form: str, letters: str) -> tuple[Word, ...]:
    """A format, and the table of names that it may need."""
    if not re.fullmatch(rf"(?:[^%\0]|%[{letters}])*", form):
        out.fall_back(f"the format {form!r} is not compiled")
    names = [*calendar.month_name[1:], *calendar.day_name] if re.search("%[aAbB]", form) else []
    short = [*calendar.month_abbr[1:], *calendar.day_abbr] if names else []
    if names and (names[0] != "January" or [name[:3] for name in names] != short):
        out.fall_back("the names of this locale's months and days are not compiled")
    if "%p" in form and [datetime(2000, 1, 1, hour).strftime("%p") for hour in (0, 12)] != ["AM", "PM"]:
        out.fall_back("this locale's names for AM and PM are not compiled")
    table = b"".join(name.encode().ljust(native.NAME_BYTES - 1, b"\0") + bytes([len(name)]) for name in names)
    return *out.constant(form).words, out.data.add(table)


@function("datetime.datetime.strptime")
def strptime(out: Emitter, text: Value, form: Value, /) -> Value:
    written = out.known(form, str)
    letters = re.findall(
        "%(.)", written.replace("%y", "%Y").replace("%b", "%m").replace("%B", "%m").replace("%I", "%H")
    )
    # Python refuses a repeated directive, and warns of a day that has no year.
    if (
        len(set(letters)) < len(letters)
        or ("d" in letters and "Y" not in letters)
        or ("%I" in written) != ("p" in letters)
        or re.search(r"\d", written)
    ):
        out.fall_back(f"the format {written!r} is not compiled")
    least = 2 if re.search("%.%", written) else 1  # Where fields touch, Python may cut them in other ways.
    arguments = *out.text(text), *_form(out, written, "YymdHIpMSfbBaAz"), least
    micros, offset = out.helper(native.parse_moment, *arguments)
    if out.handler_of(ValueError):  # A program may try one format after another.
        with out.code.when(micros < 0), out.may_end():
            could_fit = FUNCTIONS["re.fullmatch"](out, out.constant(_all_that_may_fit(written)), text)  # type: ignore[operator]
            out.raise_if(out.code.negate(truth(out, could_fit)), ValueError)  # type: ignore[arg-type]
    out.fall_back_if(micros < 0, "a time does not fit its format exactly")
    return Value(DATETIME, [micros, offset])


def _all_that_may_fit(form: str) -> str:
    """A pattern that matches every text which strptime takes in this format, and some more."""

    def loosened(found: re.Match[str]) -> str:
        part = found[0]
        if part[0] == "%":
            return r"\s?\d{4}" if part == "%Y" else r"\s?\d+" if part[1] in "ymdHIMSf" else ".*"
        return r"\s+" if part.isspace() else re.escape(part) if part in ",-./:" else ".*"

    return "(?s)" + re.sub(r"(?s)%.|\s+|.", loosened, form)


def _from_iso(out: Emitter, text: Value, forms: list[str]) -> Value:
    found, words = Label(out), out.text(text)

    def try_each() -> None:
        found.jump_if(
            (plain := out.helper(native.parse_plain_iso, *words)) >= 0, Value(DATETIME, [plain, NAIVE])
        )
        for form in forms:
            micros, offset = out.helper(native.parse_moment, *words, *out.constant(form).words, 0, 2)
            found.jump_if(micros >= 0, Value(DATETIME, [micros, offset]))
        out.fall_back("a time is not in one of the usual ISO forms")

    found.after(try_each)
    return found.place()


@function("datetime.date.fromisoformat")
def _date_from_iso(out: Emitter, text: Value, /) -> Value:
    out.fall_back_if(out.code.differ(out.text(text)[1], 10), "a date is not in the usual ISO form")
    return _date_part(out, _from_iso(out, text, []))


@function("datetime.datetime.fromisoformat")
def _datetime_from_iso(out: Emitter, text: Value, /) -> Value:
    endings = "%z", ".%f", ".%f%z"
    return _from_iso(
        out, text, [*(form + end for end in endings for form in _ISO_FORMS[:2]), *_ISO_FORMS[2:]]
    )


def _written(out: Emitter, moment: Value, form: tuple[Word, ...]) -> Value:
    words = ((moment.word - 1) * DAY, NAIVE) if moment.kind is DATE else moment.words
    return Value(
        STR, out.settled(native.write_moment, *words, *form, problem="a year or an offset is unusual")
    )


@method((date, datetime), "strftime")
def strftime(out: Emitter, moment: Value, format: Value) -> Value:
    written = out.known(format, str)
    if not written.isascii() and "%z" in written:
        out.fall_back(f"the format {written!r} is not compiled")
    return _written(out, moment, _form(out, written, "YymdHIpMSfjbBaAzwuUW%"))


@method((date, datetime), "isoformat")
def isoformat(out: Emitter, moment: Value, sep: Value | None = None) -> Value:
    if moment.kind is DATE:
        out.raise_if(sep is not None, TypeError)
        return _written(out, moment, _form(out, "%Y-%m-%d", "Ymd"))
    if (mark := out.known(sep, str) if sep else "T") not in ("T", " "):
        out.fall_back("this separator is not compiled")
    return _written(out, moment, _form(out, f"%Y-%m-%d{mark}%H:%M:%S%.%:", "YmdHMS.:"))
