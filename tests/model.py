"""MapReduce too simple to be wrong, and awkward values to feed it. It shares no code with the engine."""

import datetime
from decimal import Decimal
from fractions import Fraction


def order(key):
    if key is None:
        return (0,)
    if isinstance(key, int | float | Fraction | Decimal):
        return (1, key) if key == key else (2,)
    if isinstance(key, tuple):
        return 8, tuple(map(order, key))
    if isinstance(key, datetime.datetime):
        return 6 + (key.tzinfo is not None), key
    return {str: 3, bytes: 4, datetime.date: 5}[type(key)], key


def sequential(records, mapper, reducer, sort_values=False):
    groups = {}
    for record in records:
        for key, value in mapper(*record) or ():
            groups.setdefault(order(key), (key, []))[1].append(value)
    return [
        pair
        for key, values in (groups[place] for place in sorted(groups))
        for pair in reducer(key, iter(sorted(values, key=order) if sort_values else values)) or ()
    ]


ZONE = datetime.timezone(datetime.timedelta(hours=8))
KINDS = {
    "str": ["", "a", "ab", "b", "é", "中文", "😀", "\uffff", "a" * 40, "a" * 40 + "b", "a" * 200, "a" * 201],
    "control": ["", "\0", "\0\0", "\1", "\2", "a", "a\0", "a\0b", "a\1", "\ud800"],
    "bytes": [b"", b"\0", b"\1", b"a", b"a\0", b"\xff", b"\xff\xff"],
    "int": [0, 1, -1, 2, 255, 256, -256, 10**9, -(10**9)],
    "large": [2**53, 2**53 + 1, 2**63 - 1, -(2**63), 2**63, 2**64 + 1, 10**400, 10**400 + 1, -(10**400)],
    "float": [0.0, -0.0, 1.0, 0.1, -2.5, 1e308, 5e-324, 2.0**53, float("inf"), float("-inf")],
    "odd": [None, True, False, float("nan"), Fraction(1, 3), Fraction(1, 10), Fraction(-1, 3), Fraction(2)],
    "date": [
        datetime.date(2020, 1, 2),
        datetime.date(1, 1, 1),
        datetime.datetime(2020, 1, 2),
        datetime.datetime(2020, 1, 2, 8, tzinfo=ZONE),
        datetime.datetime(2020, 1, 2, 0, tzinfo=datetime.UTC),
        datetime.datetime(2020, 1, 2, 1, tzinfo=datetime.UTC),
    ],
}


def key_maker(rng):
    """A function that draws keys: of one kind, of several, or tuples of them."""

    def scalars():
        pool = [
            value for kind in rng.sample(sorted(KINDS), rng.choice([1, 1, 2, 8])) for value in KINDS[kind]
        ]
        return lambda: rng.choice(pool)

    first, second, shape = scalars(), scalars(), rng.randrange(4)
    if shape == 0:
        return lambda: (first(), second())
    if shape == 1:
        return lambda: rng.choice([first(), (), (first(),), (first(), second()), ((first(),), second())])
    return first
