"""The effect analysis: what it must refuse, and the everyday code that it must accept."""

import collections
import csv
import dataclasses
import datetime
import enum
import functools
import heapq
import itertools
import json
import logging
import math
import operator
import os
import random
import re
import string
import sys
import time
from typing import NamedTuple

import numpy as np
import pytest

from mapmill import BadRecordError, Job, Mapper, Reducer
from mapmill.usercode.effects import effects_of
from mapmill.usercode.independence import is_independent

STOP = {"the", "a"}
RATES = {"EUR": 1.1}
CENTRES = [[0.0, 1.0], [2.0, 3.0]]
BY_CITY = {"Oslo": ["a"], "Rome": ["b"]}
GROUPS = collections.defaultdict(list, a=[1])
MATRIX = np.eye(2)
NUMBERS = itertools.count()
WORD = re.compile(r"\w+")
CYCLE = {"children": []}
CYCLE["children"].append({"parent": CYCLE})
LOG = logging.getLogger("test")
add_stop_word = STOP.add
total = 0


class Sale(NamedTuple):
    city: str
    open: float = 0.0

    def taxed(self):
        return self.open * RATES["EUR"]


@dataclasses.dataclass
class Stats:
    n: int = 0
    seen: list = dataclasses.field(default_factory=list)

    def note(self, value):
        self.n += 1
        self.seen.append(value)

    @property
    def mean(self):
        return sum(self.seen) / self.n

    def __add__(self, other):
        return Stats(self.n + other.n)


class Colour(enum.Enum):
    RED = 1


class Tagged:
    tags = []  # noqa: RUF012

    def tag(self):
        self.tags.append(1)


class Counted:
    made = 0

    def __init__(self):
        Counted.made += 1


class Ranked:
    def __str__(self):
        return str(next(NUMBERS))


class Leaky:
    def __getitem__(self, index):
        return BY_CITY


class NotANumberError(ValueError):
    def __init__(self, text):
        super().__init__(f"not a number: {text}")


SHARED_STATS = Stats()


def clean(word, marks=string.punctuation):
    return word.strip(marks)


def push(items, item):
    items.append(item)


def remember(key, seen=[]):  # noqa: B006
    seen.append(key)


def table():
    return BY_CITY


def cities():
    yield from BY_CITY.values()


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@functools.singledispatch
def dispatched(key):
    return next(NUMBERS)


@functools.cache
def cached(key):
    return str(key)


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


OPERATIONS = {"+": operator.add, "clean": clean}
CHANGERS = {"push": push}
push_stop = functools.partial(push, CENTRES)
clean_dots = functools.partial(clean, marks=".")

HARMLESS = """
    [(clean(w), 1) for w in WORD.findall(v.lower()) if w not in STOP]
    fields = v.split(); fields.append(RATES.get(k, 0)); fields.sort(key=lambda f: (f in STOP, f))
    x = RATES[k]; x += 1; x *= 2
    c = collections.Counter(v); c["a"] += 1; c.update(STOP); c.most_common(1)
    d = collections.defaultdict(list); d[k].append(1)
    best = min(range(2), key=lambda i: math.dist(v, CENTRES[i])); best += 1
    t = 0; [t := t + sum((a - b) ** 2 for a, b in zip(v, c)) for i, c in enumerate(CENTRES)]
    names = sorted(BY_CITY[k]); names.append("c")
    names = BY_CITY["Oslo"][:]; push(names, 1)
    heap = list(v); heapq.heapify(heap); heapq.heappush(heap, 1)
    v["seen"] = True; del v["x"]
    json.loads(v)["a"].get("b"); next(csv.reader([v]))
    datetime.datetime.strptime(v, "%Y").date().year + datetime.timedelta(1).days
    s = Sale(k, open=1.0); s.taxed(); s._replace(city=s.city); s.open
    s = Stats(); s.note(v); s.mean; (s + s).n
    Colour(v) is Colour.RED; Colour.RED.name
    k in GROUPS and GROUPS.get(k)
    int(((MATRIX - np.array(v)) ** 2).sum(axis=1).argmin())
    CYCLE["children"][0]["parent"]
    factorial(v); clean_dots(v); OPERATIONS[k](v, v); logged_clean(v)
    import math as m; from itertools import chain; m.sqrt(sum(chain.from_iterable(v)))
    raise NotANumberError(v) if k else BadRecordError(v)
    isinstance(v, (int, Sale)) and type(v).__name__ and os.path.basename(v)
    sorted(v, key=operator.itemgetter(1)); max(v, key=str.lower); list(map(int, v))
"""
NOTICEABLE = """
    print(v, file=sys.stderr)
    sys.stderr.write(v)
    LOG.warning(v)
    time.time()
    datetime.datetime.now()
    hash(k)
"""
STATEFUL = """
    global total; total += 1
    STOP.add(k)
    add_stop_word(k)
    add = STOP.add; add(k)
    RATES[k] = v
    del RATES[k]
    alias = RATES; alias[k] = v
    names = BY_CITY[k]; names += [v]
    BY_CITY.get(k, []).append(v)
    [names.clear() for names in BY_CITY.values()]
    [names.clear() for _, names in sorted(BY_CITY.items())]
    next(iter(CENTRES))[0] = 1
    max(CENTRES)[0] = 1
    CENTRES[:1][0].append(1)
    (CENTRES + [])[0].append(1)
    list(CENTRES)[0].append(1)
    dict(names=STOP)["names"].add(1)
    (v or STOP).add(1)
    box = []; other = box; other.append(STOP); box[0].add(k)
    box = {}; box.setdefault(k, STOP); box[k].add(v)
    box = []; list(map(box.append, CENTRES)); box[0].append(1)
    box = []; list(map(lambda c: box.append(c), CENTRES)); box[0].append(1)
    first, *rest = CENTRES; rest[0].append(1)
    push(CENTRES, v)
    push(*[CENTRES, v])
    push(**{"items": CENTRES, "item": v})
    push_stop(v)
    functools.partial(push, CENTRES)(v)
    CHANGERS[k](CENTRES, v)
    list(map(push, CENTRES, v))
    list(map(list.clear, CENTRES))
    list.append(CENTRES, v)
    (list if k else set).clear(CENTRES)
    type(v).clear(CENTRES)
    sorted(CENTRES, key=lambda c: c.pop())
    (lambda: STOP)().add(k)
    heapq.heappush(CENTRES, v)
    heapq._heapify_max(CENTRES)
    operator.setitem(RATES, k, v)
    remember(k)
    table().clear()
    next(cities()).append(v)
    dispatched(k)
    cached(k)
    next(NUMBERS)
    GROUPS[k]
    "{a}".format_map(GROUPS)
    CYCLE["children"][0]["parent"]["children"].append(1)
    MATRIX[0][0] = 1
    row = MATRIX[0]; row += 1
    MATRIX.T[:1].fill(0)
    np.add(v, v, MATRIX)
    np.sqrt(v, MATRIX)
    v.sum(out=MATRIX)
    SHARED_STATS.note(v)
    SHARED_STATS.seen.append(v)
    [SHARED_STATS][0].note(v)
    s = Stats(seen=CENTRES); s.note(v)
    s = Stats(); s.seen = CENTRES; s.note(v)
    Sale(CENTRES).city.append(1)
    Tagged().tag()
    Tagged().tags.append(1)
    Counted()
    str(Ranked())
    Leaky()[0].clear()
    clean.calls = 1
    f = clean if k else push; f.calls = 1
    type(Stats()).n = 1
    v.__class__.n = 1
    v.__dict__
    getattr(v, k)
    eval(v)
    id(v)
    open(v)
    random.random()
    os.environ.get(k)
    v.sample()
    draw = v.sample; draw()
    import socket
    undefined_name(v)
"""
logged_clean = logged(clean)


def lines(text):
    return pytest.mark.parametrize("body", [line.strip() for line in text.strip().splitlines()])


@pytest.fixture
def function_of(tmp_path):
    def make(body, header="def step(k, v):"):
        (path := tmp_path / "job.py").write_text(f"{header}\n    {body}\n")
        exec(compile(path.read_text(), str(path), "exec"), namespace := globals().copy())
        return namespace["step"]

    assert csv and datetime and heapq and json and math and os and random and sys and time and BadRecordError
    return make


@lines(HARMLESS)
def test_everyday_code_is_pure(function_of, body):
    assert effects_of(function_of(body)).obstacle is None


@lines(NOTICEABLE)
def test_printing_and_the_clock_allow_splitting_but_not_skipping(function_of, body):
    effects = effects_of(function_of(body))
    assert effects.state is None
    assert effects.noticeable.line == 2


@lines(STATEFUL)
def test_state_and_unknown_code_are_refused(function_of, body):
    assert effects_of(function_of(body)).state


@pytest.mark.parametrize(
    "body",
    [
        "try: raise ValueError(STOP)\n    except ValueError as error: error.args[0].add(k)",
        "match CENTRES:\n        case [first, *_]: first.append(1)",
        "x = []\n    for _ in v:\n        x.append(1)\n        x = CENTRES",
        "def inner(): return late\n    late = STOP\n    inner().add(k)",
    ],
)
def test_shared_objects_are_followed_through_statements(function_of, body):
    assert "may change" in effects_of(function_of(body)).state.problem


def test_the_finding_names_the_users_line(function_of):
    finding = effects_of(function_of("x = 1\n    STOP.add(k)")).state
    assert str(finding) == "job.py:3: it may change STOP, which later calls can see\n    STOP.add(k)"


def test_code_without_source_is_unknown():
    assert "no source" in effects_of(eval("lambda k, v: [(k, v)]")).state.problem


def test_a_closure_variable_is_state():
    rank = 0

    def ranked(key, values):
        nonlocal rank
        rank += 1

    assert effects_of(ranked).state


def test_the_methods_of_values_from_earlier_stages_count():
    def shown(key, values):
        yield key, str(next(values))

    assert is_independent(shown, "reducer", [Sale, Stats, Colour])
    assert not is_independent(shown, "reducer", [Sale, Ranked])


def test_a_class_is_independent_if_it_only_reads_itself():
    class Base(Reducer):
        LATE = 15

        def is_late(self, minutes):
            return minutes > self.LATE

    class Reads(Base):
        def is_late(self, minutes):
            return super().is_late(minutes) and self.context.conf.get("strict")

        def reduce(self, key, values):
            self.context.count("keys", "seen")
            yield key, sum(map(self.is_late, values))

    class Writes(Reads):
        def is_late(self, minutes):
            self.LATE += 1

    class SetsUp(Reads):
        def setup(self): ...

    class ByFile(Mapper):
        def map(self, offset, line):
            yield self.context.input_file.name, 1

    assert [is_independent(kind, "reducer") for kind in (Reads, Reads(), Writes, SetsUp)] == [1, 1, 0, 0]
    assert not is_independent(ByFile, "mapper")


@pytest.mark.parametrize("vectorize", [True, False])
def test_a_reducer_that_numbers_its_keys_is_not_split(vectorize, tiny_limits):
    job = Job(lambda _, line: [(line, 1)], reducer=lambda key, values: [(key, dispatched(key))])
    pairs = job.collect([f"{n:03}" for n in range(400)], workers=2, vectorize=vectorize, explain=True)
    assert [rank for _, rank in pairs] == list(range(400))
