"""The smaller forms that values take in the shuffle must be indistinguishable from the plain ones."""

import pickle
import random
from collections import Counter
from itertools import chain

import numpy as np
import pytest
from support import write

from mapmill import Job, Reducer, Sum
from mapmill.columns import Lists, Numbers, Text, column, concat
from mapmill.columns.building import lists_in_order
from mapmill.columns.compact import FEWEST_ROWS, CodedText, NarrowIntegers, compacted, few_distinct

WORDS = ["", "\0", "a", "a\0", "水", "12345678", "12345678\0", "123456789", "x" * 14 + "y", "x" * 15]


@pytest.mark.parametrize(
    ("choices", "form"),
    [
        ([-128, 127], NarrowIntegers),
        ([-(2**63), 2**63 - 1], NarrowIntegers),
        (WORDS, CodedText),
        (list(map(str, range(256))), CodedText),
        (list(map(str, range(257))), None),
        (["a", "x" * 16], None),
    ],
)
def test_a_compact_column_holds_the_same_rows(choices, form):
    rng = random.Random(1)
    values = rng.choices(choices, k=2 * FEWEST_ROWS)
    small = compacted(column(values))
    assert type(small) is (form or type(column(values)))
    rows = np.array(rng.choices(range(len(values)), k=99))
    assert small.take(rows).pack().to_list() == [values[row] for row in rows]
    assert pickle.loads(pickle.dumps(small[5:50])).to_list() == values[5:50]
    assert small[7] == values[7] and small.nbytes == small.sizes().sum()
    others = [40_000, -129] if form is NarrowIntegers else ["new", "b" * 15]
    for extra in others, others * FEWEST_ROWS, ["too long to be an entry"], [None]:
        assert concat([small, compacted(column(extra)), small[:3]]).to_list() == values + extra + values[:3]
        assert concat([column(extra), small]).to_list() == extra + values


def test_lists_of_unlike_items_keep_their_order():
    lists = [[[1, 2], []], [["a"], ["b", "c"]], [[(1, "x")]], [[3]], [[(None, "y"), (None, "z")]]]
    parts, rows = (
        [Lists.from_lengths(np.array(list(map(len, each))), column([*chain(*each)])) for each in lists],
        [6, 2, 0, 1, 4, 5, 3],
    )
    assert lists_in_order(parts, np.array(rows)).to_list() == [[*chain(*lists)][row] for row in rows]


@pytest.mark.parametrize("vectorize", [True, False])
def test_compact_values_reach_the_reducer_and_the_output(vectorize, tmp_path):
    def mapper(_, line):
        yield int(line) % 7, (WORDS[int(line) % 10], int(line) - 300)

    def reducer(key, values):
        yield key, list(values)

    numbers = range(10 * FEWEST_ROWS)
    lines, settings = list(map(str, numbers)), {"vectorize": vectorize, "explain": True}
    expected = [(key, [(WORDS[n % 10], n - 300) for n in numbers[key::7]]) for key in range(7)]
    assert Job(mapper, reducer=reducer).collect(lines, **settings) == expected
    source = write(tmp_path / "in.txt", "\n".join(lines))
    result = Job(mapper, output_format="parquet").run(source, tmp_path / "out", **settings)
    found = [
        (key, tuple(value.values()) if type(value) is dict else tuple(value)) for key, value in result.pairs()
    ]
    assert found == [(key, value) for key, values in expected for value in values]


@pytest.mark.parametrize("extra", [("new", -3), ("a", 2**63 - 1), ("b" * 16, 0), ("a", 0.0)])
def test_keys_that_repeat_are_grouped_as_any_others(extra):
    rng = random.Random(1)
    keys = [(rng.choice(WORDS), rng.randrange(-3, 4)) for _ in range(3 * FEWEST_ROWS)] + [extra]
    found = few_distinct(column(keys))
    assert (found is not None) == (extra[0] == "new")
    if found:
        assert [keys[row] for row in found[0].take(found[1])] == keys and len(found[0]) == len(set(keys))
    job = Job(lambda _, key: [(key, 1)], reducers=0).then(Job(reducer=Sum))
    assert job.collect(keys, explain=True) == sorted(Counter(keys).items())


def test_a_batch_reducer_gets_plain_columns():
    def mapper(_, line):
        for n in range(int(line)):
            yield n % 2, (n % 100 + 1, "ab"[n % 2])

    class Clip(Reducer):
        def reduce_batch(self, keys, groups):
            numbers, words = groups.items.fields
            assert (type(numbers), type(words)) == (Numbers, Text)
            np.minimum(numbers.array, 3, out=numbers.array)
            last_rows = groups.offsets[1:] - 1
            yield words.take(last_rows), numbers.take(last_rows)

    assert Job(mapper, reducer=Clip).collect(["9000"], explain=True) == [("a", 3), ("b", 3)]


@pytest.mark.parametrize(
    ("choices", "is_few"),
    [([-3, 0, 900], True), ([2**63 - 1, 2**63 - 9], True), (WORDS, True), ([-(2**63), 2**63 - 1], False)],
)
def test_single_keys_that_repeat_are_numbered(choices, is_few):
    keys = random.Random(1).choices(choices, k=FEWEST_ROWS)
    found = few_distinct(column(keys))
    assert (found is not None) == is_few
    if found:
        assert [keys[row] for row in found[0].take(found[1])] == keys and len(found[0]) == len(choices)
