"""The `time` module's functions, and times of day."""

from __future__ import annotations

import sys
import time
from datetime import date, datetime
from datetime import time as time_of_day

from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library import dates
from mapmill.compiler.library.numbers import c_pointer
from mapmill.compiler.library.registry import attribute, function, method
from mapmill.compiler.native.dates import DAY, NAIVE, SECOND, ordinal_of
from mapmill.compiler.types import DATE, DATETIME, TIME, Value, number, tuple_of
from mapmill.kernels import ir
from mapmill.kernels.ir import Word

_FIELDS = "year", "mon", "mday", "hour", "min", "sec", "wday", "yday", "isdst"
_UNKNOWN_DST = -1


def _struct_time(out: Emitter, micros: Word, is_dst: Word) -> Value:
    moment = Value(DATETIME, [micros, NAIVE])
    day = [part(out, moment) for part in dates.PARTS.values()]
    clock = [dates.clock_part(*dates.CLOCK[name])(out, moment) for name in ("hour", "minute", "second")]
    ordinal = micros // DAY + 1
    rest = (ordinal + 6) % 7, ordinal + 1 - out.helper(ordinal_of, day[0].word, 1, 1), is_dst
    return tuple_of([*day, *clock, *map(out.of_int, rest)], time.struct_time)


def _fields_of(out: Emitter, given: Value) -> list[Value]:
    """Only this module makes a struct_time, so its fields are valid and agree with each other."""
    return out.expect(given, (time.struct_time, len(_FIELDS))).items()


for _place, _name in enumerate(_FIELDS):
    attribute((time.struct_time,), f"tm_{_name}")(dates.tuple_field(_place))


def _without(out: Emitter, form: Value, letters: str) -> Value:
    """For the directives that `time` takes in another way than `datetime` does."""
    if any(f"%{letter}" in out.known(form, str) for letter in letters):
        out.fall_back(f"the format {form.known!r} is not compiled")
    return form


@method((date, datetime), "timetuple")
def _timetuple(out: Emitter, moment: Value) -> Value:
    moment = out.expect(moment, date, datetime)
    return _struct_time(out, (moment.word - 1) * DAY if moment.kind is DATE else moment.word, _UNKNOWN_DST)


@function("time.strptime")
def _strptime(out: Emitter, text: Value, form: Value, /) -> Value:
    return _timetuple(out, dates.strptime(out, text, _without(out, form, "aAz")))


@function("time.strftime")
def _strftime(out: Emitter, form: Value, given: Value, /) -> Value:
    return dates.strftime(
        out, dates.new_datetime(out, *_fields_of(out, given)[:6]), _without(out, form, "fz")
    )


def _whole_seconds(out: Emitter, timestamp: Value) -> Word:
    seconds = out.integer(out.run_prelude("seconds_in", timestamp))
    out.fall_back_if(out.code.outside(seconds, 2**33), dates.OUT_OF_RANGE)
    return seconds


@function("time.gmtime")
def _gmtime(out: Emitter, timestamp: Value, /) -> Value:
    return _struct_time(out, _whole_seconds(out, timestamp) * SECOND + dates.EPOCH, 0)


@function("time.localtime")
def _localtime(out: Emitter, timestamp: Value, /) -> Value:
    offset, is_dst = dates.local_time(out, seconds := _whole_seconds(out, timestamp))
    return _struct_time(out, seconds * SECOND + dates.EPOCH + offset, is_dst)


@function("calendar.timegm")
def _timegm(out: Emitter, given: Value, /) -> Value:
    return out.of_int((dates.new_datetime(out, *_fields_of(out, given)[:6]).word - dates.EPOCH) // SECOND)


@function("time.mktime")
def _mktime(out: Emitter, given: Value, /) -> Value:
    year, month, day, hour, minute, second, _, _, is_dst = (each.word for each in _fields_of(out, given))
    out.fall_back_if(out.code.outside(year - 1971, 1000), dates.OUT_OF_RANGE)
    fields = out.allocate(dates.TM_BYTES)
    pairs = (second, minute), (hour, day), (month - 1, year - 1900), (0, 0), (is_dst & 0xFFFFFFFF, 0)
    out.store_words(fields, [*(low | high << 32 for low, high in pairs), 0, 0, 0])
    call = c_pointer(out, "_mktime64" if sys.platform == "win32" else "mktime")
    seconds = out.code.call(call, [ir.Int], out.code.address(out.memory.data, fields))
    out.fall_back_if(seconds < 0, dates.OUT_OF_RANGE)
    return out.of_float(out.code.as_float(seconds))


@function("datetime.time")
def _new_time(out: Emitter, *clock: Value) -> Value:
    """Its word is the microseconds since midnight, as on the first day of the calendar."""
    return Value(TIME, [dates.new_datetime(out, *[number(1)] * 3, *clock).word])


@method(datetime, "time")
def _time_part(out: Emitter, moment: Value) -> Value:
    return Value(TIME, [out.expect(moment, datetime).word % DAY])


@function("datetime.datetime.combine")
def _combine(out: Emitter, day: Value, clock: Value, /) -> Value:
    return Value(
        DATETIME, [(out.expect(day, date).word - 1) * DAY + out.expect(clock, time_of_day).word, NAIVE]
    )


for _name, _size in dates.CLOCK.items():
    attribute((time_of_day,), _name)(dates.clock_part(*_size))
