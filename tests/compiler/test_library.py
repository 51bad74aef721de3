"""Decimals, statistics, URLs and whole-number functions agree with Python's on random arguments."""

import collections
import datetime
import decimal
import ipaddress
import itertools
import math
import posixpath
import random
import statistics
from decimal import Decimal
from urllib.parse import parse_qs, unquote, urlparse, urlsplit

import pytest
from comparing import compare, seeds
from programs import load

from mapmill import Job, Mapper

ROUNDINGS = sorted(name for name in vars(decimal) if name.startswith("ROUND_"))


def some_decimals(rng):
    def one():
        whole, fraction = ("".join(rng.choices("000559137", k=rng.randrange(most))) for most in (6, 5))
        return rng.choice(["", "", "-", "+", " "]) + whole + rng.choice([".", ".", ".", "", "e"]) + fraction

    return one(), one(), rng.choice(ROUNDINGS), rng.randint(-2, 12)


def calculate(_, given):
    x, y, n = Decimal(given[0]), Decimal(given[1]), given[3]
    yield x + y, (x - y, n - x, x * y, x * n, -x, +x, abs(x), sum([x, y]), max(x, y, n), sorted([x, y, n]))
    yield x < y, (x == y, x >= n, x != None, bool(x), int(x), float(x), math.floor(x), math.ceil(x), round(x))  # noqa: E711


def round_decimals(_, given):
    x, y = Decimal(given[0]), Decimal(given[1])
    yield x.quantize(y, given[2]), (x.quantize(Decimal("0.1")), round(x, 2), f"{x}|{x:+,.2f}|{x:08.0f}")
    yield "%.1f %d %s" % (x, x, x), x * Decimal("0.0001")  # noqa: UP031


def divide(_, given):
    yield Decimal(given[0]) / 8, Decimal(given[0]) / given[3]


def some_numbers(rng):
    makers = [
        lambda: rng.randint(-9, 99),
        lambda: rng.randrange(9999) / 100,
        lambda: rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20),
        lambda: 2.0 ** rng.choice([0, 0, 53, 54, -53, -54, -106]) * rng.choice([1, -1, 3]),
        lambda: 1e9 + rng.random(),
    ]
    chosen = rng.sample(makers, rng.choice([1, 1, 2]))
    return [rng.choice(chosen)() for _ in range(rng.choice([0, 1, 2, 3, 4, 6, 10, 40]))]


def middles(_, numbers):
    yield (
        math.fsum(numbers),
        (statistics.mean(numbers), statistics.fmean(numbers), statistics.median(numbers)),
    )


def spreads(_, numbers):
    yield statistics.variance(numbers), statistics.pvariance(numbers)
    yield statistics.stdev(numbers), statistics.pstdev(numbers)


def some_url(rng):
    pieces = [
        *"//?#&==:.+;@[",
        "http:",
        "HTTP://",
        "//",
        "a",
        "Host.org",
        "x=1",
        "80",
        "%20",
        "%4",
        "%c3%a9",
        "é",
    ]
    return rng.choice(["", "https://"]) + "".join(rng.choices(pieces, k=rng.randrange(8)))


def split_url(_, url):
    yield tuple(urlparse(url)), (tuple(urlsplit(url)), urlparse(url).netloc, urlparse(url).hostname)


def decode_url(_, url):
    yield unquote(url), (parse_qs(url), posixpath.basename(url), posixpath.splitext(url))


def some_integers(rng):
    return tuple(
        rng.choice([1, 1, 1, -1]) * rng.getrandbits(rng.choice([1, 4, 31, 33, 52, 61])) for _ in "axbm"
    )


def hash_integers(_, given):
    a, x, b, m = given
    yield (a * x + b) % m, (a * x % m, a.bit_length(), hex(a), bin(x), f"{b:06x}", int(f"{abs(b):o}", 8))


def count_integers(_, given):
    a, x, b, m = given
    yield pow(a, abs(x), abs(m) + 1), (math.isqrt(abs(b)), math.comb(a % 30, x % 9), math.factorial(b % 21))
    yield math.isclose(a, a + b, rel_tol=1e-6), list(itertools.combinations(range(a % 6), x % 5))


def some_timestamp(rng):
    return rng.randrange(2**32) + rng.choice([0, 0.0, 0.5e-6, 0.9999996, rng.random()])


def read_timestamp(_, seconds):
    moment = datetime.datetime.fromtimestamp(seconds, datetime.UTC)
    yield moment, (tuple(moment.isocalendar()), moment.isocalendar().week)


def some_changes(rng):
    return [rng.randrange(4), *rng.choices(range(7), [9, 2, 1, 2, 2, 0.2, 0.2], k=rng.randrange(30))]


def change_deque(_, changes):
    queue = collections.deque("ab", changes[0] * 4 if changes[0] else None)
    for number, change in enumerate(changes[1:]):
        try:
            match change:
                case 0:
                    queue.append(number)
                case 1:
                    queue.appendleft(str(number))
                case 2 | 3:
                    yield number, queue.pop() if change == 2 else queue.popleft()
                case 4:
                    queue.extend([queue[0], queue[-1]])
                case 5:
                    queue.clear()
                case _:
                    queue.extend(item for item in queue)
        except IndexError:
            yield number, "empty"
    yield len(queue), (list(queue), 3 in queue, bool(queue))


NETWORKS = [ipaddress.ip_network(text) for text in ("0.0.0.0/1", "255.0.0.0/8", "9.9.9.9/32")]


def some_address(rng):
    parts = [
        *["0", "9", "9", "10", "127", "128", "255", "255"] * 4,
        "256",
        "01",
        "",
        "٣",
        "1/8",
        "::1",
        " 1",
        "1000",
        "+1",
    ]
    return ".".join(rng.choices(parts, k=rng.choice([3, 4, 4, 4, 4, 4, 5])))


def read_address(_, text):
    try:
        yield int(ipaddress.IPv4Address(text)), [ipaddress.ip_address(text) in each for each in NETWORKS]
    except ipaddress.AddressValueError:
        try:
            ipaddress.ip_address(text)
        except ipaddress.AddressValueError:
            yield text, "it is a plain ValueError"
        except ValueError:
            yield text, None


def some_cut(rng):
    text = "".join(
        rng.choices(rng.choice(["ab", "水", "a é水😀"]), k=rng.choice([0, 1, 19, 20, 21, 60, 61, 200]))
    )
    places = [rng.randint(-len(text) - 2, len(text) + 2) for _ in range(6)] + [-1, 2**63 - 1, -(2**63)]
    return text, rng.choice(places), rng.choice(places)


def cut_text(_, given):
    text, start, stop = given
    yield text[start:stop], (text[start:], text[:stop])
    try:
        yield start, text[start]
    except IndexError:
        yield start, None


MAKERS = {
    read_address: some_address,
    cut_text: some_cut,
    calculate: some_decimals,
    round_decimals: some_decimals,
    divide: some_decimals,
    middles: some_numbers,
    spreads: some_numbers,
    split_url: some_url,
    decode_url: some_url,
    hash_integers: some_integers,
    count_integers: some_integers,
    read_timestamp: some_timestamp,
    change_deque: some_changes,
}


@pytest.mark.parametrize("function", MAKERS)
def test_library_function(function):
    rng = random.Random(seeds(1).start)
    values = [MAKERS[function](rng) for _ in seeds(600)]
    assert compare(function, values).count(None) > len(values) * 0.2


@pytest.mark.parametrize(
    ("settings", "is_compiled"),
    [
        ({"rounding": decimal.ROUND_UP}, True),
        ({"prec": 50}, True),
        ({"prec": 3}, False),
        ({"rounding": decimal.ROUND_FLOOR}, False),
    ],
)
def test_decimals_follow_the_context(settings, is_compiled):
    with decimal.localcontext(**settings):
        reasons = compare(lambda _, x: [(x - x, round(x * x, 1))], [Decimal("12.34"), Decimal("-0.11")])
    assert (reasons == [None, None]) == is_compiled


def test_each_copy_follows_the_context_that_its_setup_makes():
    class Square(Mapper):
        def setup(self):
            decimal.getcontext().prec = 2 if self.context.partition % 2 else 28

        def map(self, _, line):
            yield line, Decimal(line) * Decimal(line)

    def squares(**options):
        return Job(Square, reducers=0).collect(["1.25"] * 40, workers=1, split_size=50, **options)

    assert {square for _, square in squares(explain=True)} == {Decimal("1.5625"), Decimal("1.6")}
    assert squares(explain=True) == squares(vectorize=False)


def test_a_defaultdict_is_read_as_a_table():
    table = collections.defaultdict(list, a=[1, 2])
    assert compare(lambda _, key: [(key in table, table.get(key))], ["a", "b"]) == [None, None]


def test_a_defaultdict_that_gains_keys_is_left_to_the_interpreter():
    table = collections.defaultdict(int)
    job = Job(lambda _, key: [(key in table, table[key])], reducers=0)
    assert job.collect(["a", "a"], explain=True, workers=1) == [(False, 0), (True, 0)]


def test_sorting_is_stable_for_keys_that_agree_in_their_first_bytes():
    def mapper(_, pairs):
        yield sorted(pairs), sorted(pairs, reverse=True)
        yield sorted(pairs, key=lambda pair: pair[0], reverse=True), sorted(pairs, key=lambda pair: ())
        yield sorted(pairs, key=lambda pair: pair[1]), sorted(pairs, key=lambda pair: pair[1], reverse=True)

    rng = random.Random(seeds(1).start)
    texts = [start + end for start in ("", "abcdefg", "水水") for end in ("", "\0", "a", "b", "c", "ab", "é")]
    numbers = [0, -0.0, 0.0, 1, 1.0, -1, -2.5, 1e300, -math.inf]
    lists = [[(rng.choice(texts), rng.choice(numbers)) for _ in range(size)] for size in range(70)]
    assert not any(compare(mapper, lists))


def test_long_lists_are_sorted_stably():
    def mapper(_, rows):
        yield sorted(rows), sorted(rows, key=lambda row: (row[1], row[0]), reverse=True)
        yield sorted(rows, key=lambda row: row[2]), sorted(rows, key=lambda row: row[0], reverse=True)

    def some_rows(size):
        start, most = rng.choice(["", "abcdefg", "x" * 3000]), rng.choice([3, 1000, 2**63 - 1])
        texts = ("".join(rng.choices("a\0水", k=rng.randrange(12))) for _ in range(size))
        return [(start + text, rng.randint(-most, most), rng.gauss(0, 1) // 0.01) for text in texts]

    rng = random.Random(seeds(1).start)
    lists = [some_rows(rng.choice([21, 50, 700])) for _ in seeds(12)]
    assert not any(compare(mapper, lists, most_bytes=1 << 26))


def test_each_copy_translates_by_its_own_table():
    class Translate(Mapper):
        def setup(self):
            self.table = str.maketrans(
                {"a": self.context.conf["new"], "水": None, "b": "c" * 8, "d": 0x1F600}
            )

        def map(self, _, line):
            yield line.translate(self.table), 1

    lines = ["a水dé\0", "", "b"]
    for new in "x", "", "é", "\0":
        found = Job(Translate, reducers=0, conf={"new": new}).collect(lines, explain=True)
        assert found == [(f"{new}😀é\0", 1), ("", 1), ("c" * 8, 1)]


def set_bytes(_, given):
    size, index, byte = given
    try:
        bits = bytearray(size)
        bits[index] |= byte
        bits[0] = True
    except (IndexError, ValueError):
        yield isinstance(size, bytearray), "failed"
        return
    yield len(bits), (list(bits), sum(bits), bits[-1], isinstance(bits, list))


def test_bytearrays_are_set_by_index():
    assert not any(compare(set_bytes, [(3, 2, 7), (1, -1, 255), (9, 4, 0), (2, 2, 1), (-1, 0, 1)]))
    assert all(compare(set_bytes, [(3, 2, 256), (3, 0, -1)]))
    uses = "b", "b == [0, 0]", "300 in b", "b[:1]", "b + b", "str(b)", "np.array(b) - 1", "b.append(300)"
    for use in uses:
        source = f"import numpy as np\ndef mapper(_, n):\n    b = bytearray(n)\n    yield 1, {use}\n"
        assert all(compare(load(source)["mapper"], [2])), use


def test_the_keys_of_dicts_are_combined_as_sets():
    def mapper(_, pair):
        a, b = dict.fromkeys(pair[0]), dict.fromkeys(pair[1])
        own = held = set(pair[1])
        own -= a.keys()
        yield sorted(a.keys() & b.keys()), (sorted(own), sorted(held), sorted(a.keys() ^ held | b.keys()))

    assert not any(compare(mapper, [("abc", "cd"), ("", "a"), ("ab", "ba")]))
    assert all(compare(mapper, [([1, 2], [1.0])]))
