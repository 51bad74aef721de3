"""Things that jobs often write, each compared with the interpreter on a usual record and on awkward ones."""

import itertools
import sys
import textwrap
import time

import pytest
from comparing import compare
from programs import load

PRELUDE = """
import calendar, copy, html, itertools, json, statistics, string, time
from collections import Counter, namedtuple
from dataclasses import asdict, astuple, dataclass, field, replace
from datetime import date, datetime, time as clock, timedelta, timezone
from typing import TypedDict
from zoneinfo import ZoneInfo

SMALL, DIGITS, FORM = range(9, 0, -3), 2, "%Y-%m-%d %H:%M:%S"
Pair = namedtuple("Pair", "a b")

class Typed(TypedDict):
    a: str

@dataclass(frozen=True)
class Point:
    name: str
    size: int = field(default=0, repr=False)

class Base:
    def __init__(self, n):
        super().__init__()
        self.n = n
    def twice(self):
        return 2 * self.n

class Bean(Base):
    def __init__(self, n):
        super().__init__(n + 1)
    def twice(self):
        return super().twice() + 1
    def __lt__(self, other):
        return self.n % 3 > other.n % 3
    def __eq__(self, other):
        return self.n % 2 == other.n % 2
    def __repr__(self):
        return f"B{self.n}"

class Backwards(Base):
    def __gt__(self, other):
        return self.n != other.n
"""
TEXTS = ["ab Cd &amp; ab", "", "é 水 &lt;&", "it's &#39; &notit; &amp", "ǆ\\  x"]
RECORDS = list(itertools.product(TEXTS, [3, 0, -90_061, 2**62]))
JSON = """json.loads(['{"a": 1, "b": [2]}', '{"b": 1}', '[1]', '"a"'][n % 4])"""
IDIOMS = [
    "asdict(Point(s, n)), astuple(Point(s)), replace(Point(s), size=n).size",
    "len({Point(s, n), Point(s, 3), Point('')}), str(Point(s, n)), f'{Pair(s, n)}'",
    "Bean(n).twice(), max([Bean(1), Bean(n)]).n, Bean(n) != Bean(2), str(Bean(n))",
    "Pair._make([s, n]).b, Typed(a=s), n in SMALL, [x for x in SMALL if x < n], len(SMALL)",
    "string.capwords(s), s.encode('ascii', 'ignore').decode(), n.bit_count()",
    "html.unescape(s)",
    "s.encode().decode()",
    "'%(a)5s %(b)d%%' % {'a': s, 'b': n}, f'{n / 7:.{DIGITS}f}'",
    "str(timedelta(seconds=n)), str(timedelta(days=-1, microseconds=n)), calendar.isleap(n + 1897)",
    "Counter(s) & Counter('aab'), Counter(s) | Counter({'a': n, 'z': -1}), copy.copy(w)",
    "list(itertools.compress(w, [n, 0, 1])), list(itertools.filterfalse(str.isalpha, w))",
    "list(itertools.combinations_with_replacement(w, 2))",
    "sorted(set.intersection(*map(set, w))), sorted(set.union(*map(set, w))), len(set(s).intersection(*w))",
    "statistics.quantiles([1, n, 2.5, len(s)]), statistics.quantiles([n, 7], n=10, method='inclusive')",
    "statistics.median_low(w), statistics.median_high(w)",
    "clock(n, 30) < datetime(2020, 1, 1, 3, 45).time() <= clock(12), clock(n).hour, clock(n) == clock(3)",
    "datetime.combine(date(2020, 1, n), clock.max), date(2020, 3, n).timetuple().tm_yday",
]
MATCHES = [
    f"match {JSON}:\n    case {{'a': a, 'b': [b]}}: v = a, b\n    case {{'b': int(b)}}: v = b\n"
    "    case str() | list(): v = 'other'",
    "match Point(s, n):\n    case Point('', k): v = k\n    case Point(size=3): v = 1\n    case _: v = 0",
]


def mapper_of(statements):
    body = textwrap.indent(f"s, n = record\nw = s.split()\n{statements}\nyield 1, v", "    ")
    return load(f"{PRELUDE}\ndef mapper(_, record):\n{body}\n")["mapper"]


@pytest.mark.parametrize("statements", [*(f"v = {idiom}" for idiom in IDIOMS), *MATCHES])
def test_it_runs_natively_and_agrees_with_the_interpreter(statements):
    assert compare(mapper_of(statements), RECORDS)[0] is None


@pytest.mark.parametrize(
    "idiom",
    [
        "sorted(map(Bean, [2, n, 1]))[0].n",
        "sorted(map(Backwards, [2, n, 1]))[0].n",
        "Bean(n) in (Bean(1), Bean(2))",
        "(Bean(n),) == (Bean(1), Bean(2))",
        "Point(Bean(n)) == Point(Bean(1))",
    ],
)
def test_a_classs_own_comparisons_in_a_sort_or_a_container_are_left_to_python(idiom):
    assert all(compare(mapper_of(f"v = {idiom}"), RECORDS))


#: Each half hour around two changes of the clocks in Berlin, and some far from any.
TIMESTAMPS = [
    1_700_000_000,
    *(change + 1800 * step for change in (1_711_846_800, 1_729_990_800) for step in range(-150, 150)),
    *(86_400 * 365 * years + 0.75 for years in range(-1, 80, 5)),
]
ON_THE_CLOCK = [
    "tuple(time.localtime(n)), tuple(time.gmtime(n)), time.strftime(FORM + ' %j %a', time.localtime(n))",
    "time.mktime(time.localtime(n)), calendar.timegm(time.gmtime(n)), time.gmtime(n).tm_wday",
    "tuple(time.strptime(time.strftime(FORM, time.gmtime(n)), FORM))",
    "time.mktime(datetime.fromtimestamp(n, timezone.utc).replace(hour=12).timetuple())",
    "datetime.fromtimestamp(n, timezone.utc).replace(tzinfo=None).timestamp()",
    "(m := datetime.fromtimestamp(n, ZoneInfo('Europe/Berlin'))).isoformat(), m.date(), m.timestamp()",
    "datetime.fromtimestamp(n, timezone.utc).astimezone(ZoneInfo('Asia/Shanghai')).strftime(FORM + '%z')",
]


@pytest.fixture
def in_berlin(monkeypatch):
    """On Windows, the machine's own zone has to do."""
    with monkeypatch.context() as patch:
        if sys.platform != "win32":
            patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
            time.tzset()
        yield
    if sys.platform != "win32":
        time.tzset()


@pytest.mark.usefixtures("in_berlin")
@pytest.mark.parametrize("idiom", ON_THE_CLOCK)
def test_local_times_and_zones_agree_with_the_interpreter(idiom):
    reasons = compare(mapper_of(f"v = {idiom}"), [("", each) for each in TIMESTAMPS])
    assert reasons[0] is None
    assert reasons.count(None) > len(reasons) // 4


def test_a_moment_in_a_zone_can_only_be_read():
    for use in "m", "m + timedelta(days=200)", "m.replace(month=7).hour", "str(m)", "m == m":
        statements = f"m = datetime.fromtimestamp(n, ZoneInfo('UTC'))\nv = {use}"
        assert all(compare(mapper_of(statements), [("", TIMESTAMPS[0])])), use
