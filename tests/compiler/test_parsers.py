"""The parsers and printers of compiled code agree with Python's on valid text and on damaged text."""

import csv
import json
import random
import struct
import time
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from comparing import compare, seeds


def damaged(rng, text, alphabet):
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *alphabet]) + text[at + rng.randrange(2) :]
    return text


def some_float(rng):
    if rng.random() < 0.3:
        return struct.unpack("d", rng.randbytes(8))[0]
    return round(rng.uniform(-1, 1) * 10 ** rng.randint(-5, 17), rng.randrange(8))


def some_number(rng):
    number = rng.choice([some_float(rng), rng.randint(-(10 ** rng.randrange(21)), 10 ** rng.randrange(21))])
    return damaged(rng, str(number), "0159.eE+-_ ٣\t\0n")


def some_json(rng):
    def value(depth):
        text = "".join(rng.choices('ab"\\/\n\x7fé水😀\x01 ', k=rng.choice([0, 1, 3, 70])))
        if depth and rng.random() < 0.6:
            items = [value(depth - 1) for _ in range(rng.choice([0, 1, 2, 10]))]
            return rng.choice([items, {text + str(rng.randrange(9)): item for item in items}])
        return rng.choice([None, True, False, text, text, rng.randint(-999, 10**12), round(rng.random(), 3)])

    written = json.dumps(value(2), ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, None, 1]))
    return damaged(rng, written, '{}[]",:\\ 0-.eun\t\x1fd8')


def some_row(rng):
    return "".join(
        rng.choices(['"', '""', ",", ",", ",", "a", "b c", "水", '"x,y"', "z" * 61], k=rng.randrange(7))
    )


def some_time(rng, form):
    zone = timezone(timedelta(minutes=rng.choice([0, 60, -330])))
    moment = datetime(1, 1, 2, tzinfo=zone) + timedelta(microseconds=rng.randrange(315 * 10**15))
    form = form.replace("%y", f"{moment.year % 100:02}")  # Windows has no %y before 1900.
    return damaged(rng, moment.strftime(form), "0123569:-+TZ ./a")


def parse_integer(_, text):
    yield int(text), f"{int(text):,}|{int(text):+05d}"


def parse_float(_, text):
    yield float(text), str(float(text))


def round_float(_, text):
    x = float(text)
    yield f"{x:.2f}|{x:.0f}|{x:,.5f}", (round(x, 3), round(x), x**2)


def parse_decimal(_, text):
    yield None, Decimal(text)


def parse_json(_, text):
    yield json.loads(text), json.dumps(json.loads(text))


def parse_csv(_, text):
    yield None, next(csv.reader([text]))


def parse_log_time(_, text):
    moment = datetime.strptime(text, "%d/%b/%Y:%H:%M:%S %z")
    yield moment, moment.strftime("%a %j %y %B") + moment.isoformat()


def parse_compact_time(_, text):
    yield None, datetime.strptime(text, "%Y%m%d %H%M")


def parse_american_time(_, text):
    moment = datetime.strptime(text, "%m/%d/%Y %I:%M %p")
    yield moment, moment.strftime("%I%p %U %W %u %w")


DATE_FORMS = ["%Y-%m-%d", "%d-%m-%Y", "%m/%d/%y %H:%M", "%d %b %Y", "%B %d, %Y", "%Y%m%dT%H%M%S%z"]


def parse_in_any_form(_, text):
    for form in DATE_FORMS:
        try:
            yield form, datetime.strptime(text, form)
        except ValueError:
            yield form, None


def parse_iso_date(_, text):
    yield None, date.fromisoformat(text)


def parse_iso_time(_, text):
    yield datetime.fromisoformat(text), str(datetime.fromisoformat(text))


ISO_FORMS = [
    "%Y-%m-%d",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S.%f",
    "%Y-%m-%dT%H:%M:%S%z",
    "%Y-%m-%dT%H:%MZ",
]
MAKERS = {
    parse_integer: some_number,
    parse_float: some_number,
    round_float: some_number,
    parse_decimal: some_number,
    parse_json: some_json,
    parse_csv: some_row,
    parse_log_time: lambda rng: some_time(rng, "%d/%b/%Y:%H:%M:%S %z"),
    parse_compact_time: lambda rng: some_time(rng, "%Y%m%d %H%M"),
    parse_american_time: lambda rng: some_time(rng, "%m/%d/%Y %I:%M %p"),
    parse_in_any_form: lambda rng: some_time(rng, rng.choice(DATE_FORMS)),
    parse_iso_date: lambda rng: some_time(rng, rng.choice(ISO_FORMS[:2])),
    parse_iso_time: lambda rng: some_time(rng, rng.choice(ISO_FORMS)),
}


@pytest.mark.parametrize("function", MAKERS)
def test_parser(function):
    rng = random.Random(seeds(1).start)
    texts = [MAKERS[function](rng) for _ in seeds(3000)]
    assert compare(function, texts).count(None) > len(texts) * 0.15


def refused_or_not(_, text):
    for parse in range(2):
        try:
            yield parse, float(text) if parse else int(text)
        except ValueError:
            yield parse, None


def test_text_that_is_no_number_raises_where_python_does():
    rng = random.Random(seeds(1).start)
    texts = [some_number(rng) for _ in seeds(3000)] + ["", " ", "inf", "-Infinity", "nan", "1_0", "0x1", "1e"]
    assert compare(refused_or_not, texts).count(None) > len(texts) * 0.3


def test_each_half_of_eight_digits_is_written_and_read():
    def mapper(_, n):
        for number in n, n * 10_001, -n * 10_000:
            yield str(number), (int(str(number)), f"{number / 1000:.3f}", float(f"{n}.{n % 100}"))

    assert not any(compare(mapper, list(range(10_001))))


@pytest.mark.parametrize("zone", ["CST-8", "EST5EDT,M3.2.0,M11.1.0"])
def test_timestamps_on_the_machines_own_clock(zone):
    def mapper(_, stamp):
        yield None, datetime.fromtimestamp(stamp)

    set_zone = getattr(time, "tzset", lambda: None)  # Windows keeps the zone that it has.
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            set_zone()
            reasons = compare(mapper, [1_700_000_000.25 + 1800 * n for n in range(18_000)] + [0.0, 1e10])
    finally:
        set_zone()
    assert reasons.count(None) > 17_900
