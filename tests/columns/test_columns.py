import pickle
import random
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import cloudpickle
import numpy as np
import pyarrow as pa
import pytest
from model import key_maker, order

from mapmill.columns import Lists, Text, as_text, column, concat, group, runs
from mapmill.columns.ops.key_encoding import encode_key, encode_keys
from mapmill.shuffle.partition import hash_keys


@pytest.mark.parametrize("seed", range(60))
def test_encoded_keys_are_equal_and_ordered_as_in_python(seed):
    draw = key_maker(random.Random(seed))
    keys = [draw() for _ in range(40)]
    encoded = list(map(encode_key, keys))
    assert encode_keys(column(keys)).to_list() == encoded
    hashes = hash_keys(column(keys)).tolist()
    assert hashes == [hash_keys(column([key]))[0] for key in keys]
    for i, left in enumerate(keys):
        for j, right in enumerate(keys):
            assert (encoded[i] < encoded[j]) == (order(left) < order(right)), (left, right)
            assert encoded[i] != encoded[j] or hashes[i] == hashes[j]


def test_decimals_sort_exactly_among_floats():
    keys = [Decimal("-0.1"), 0, Decimal("0.1"), 0.1, Decimal("0.10000000000000001"), Decimal("1E+400")]
    assert all(encode_key(left) < encode_key(right) for left, right in pairwise(keys))
    assert encode_key(Decimal("2.50")) == encode_key(2.5)


@pytest.mark.parametrize("seed", range(40))
def test_values_keep_their_types_through_every_operation(seed):
    rng = random.Random(seed)
    lists = [[draw() for _ in range(rng.choice([0, 3, 50]))] for draw in (key_maker(rng), key_maker(rng))]
    values, joined = lists[0] + lists[1], concat([column(values) for values in lists])
    rows = rng.choices(range(len(values)), k=len(values))
    moved = pickle.loads(cloudpickle.dumps(joined.take(np.array(rows, np.int64))[1:].pack()))
    assert repr(moved.to_list()) == repr([values[row] for row in rows][1:])
    assert moved.sizes().sum() == moved.nbytes


@pytest.mark.parametrize(
    "array",
    [
        pa.array([1, 2, 3]),
        pa.array([1.5, 2.5, 3.5]),
        pa.array(["a", "", "中文"], pa.large_string()),
        pa.array([b"a", b"", b"\xff"], pa.large_binary()),
    ],
)
def test_arrow_arrays_share_their_buffers(array):
    back = column(array).to_arrow()
    assert back.equals(array)
    assert back.buffers()[-1].address == array.buffers()[-1].address


@pytest.mark.parametrize(
    "array",
    [
        pa.array(["x", "a", None]).slice(1),
        pa.array(["x", "a", "b"]).slice(1),
        pa.array([[0], [1, 2], [], [3]]).slice(1),
        pa.array([{"a": 1, "b": "x"}, None]),
        pa.array([True, False]),
        pa.array([2**64 - 1], pa.uint64()),
        pa.array(["a", "b", "a"]).dictionary_encode(),
        pa.chunked_array([[1], [2, 3]]),
    ],
)
def test_arrow_arrays_keep_their_values(array):
    assert repr(column(array).to_list()) == repr(array.to_pylist())


def test_tuples_come_back_from_arrow_as_tuples():
    rows = [("a", 1, True), ("b", 2, False)]
    assert repr(column(column(rows).to_arrow()).to_list()) == repr(rows)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda text: Text(text.data, text.starts + 1, text.ends - 1),
        lambda text: Text(text.data, text.starts, text.ends + 9),
        lambda text: Lists(np.array([0, 9, 3]), text),
        lambda text: text.filter(text == "ab"),
        lambda text: text.filter(np.array([True])),
        lambda text: text.take(np.array([True, False, True])),
        lambda text: group(text, column(range(4))),
    ],
)
def test_mistakes_are_refused(mistake):
    with pytest.raises((TypeError, ValueError)):
        mistake(column(["ab", "", "cd"]))


def test_runs_of_a_column_and_numpy_dates():
    assert runs(column([1, 1, 2])).tolist() == [0, 2, 3]
    moments = np.array(["2020-01-02"], "datetime64[ns]")
    assert repr(column(moments).to_list()) == repr(list(moments))


@pytest.mark.parametrize("bits", [7, 8, 15, 16, 31, 32, 62])
def test_pickles_keep_integers_and_lengths_at_the_edge_of_a_smaller_type(bits):
    edge = 1 << bits
    lengths = [edge - 1, edge] if bits <= 16 else []
    for values in (
        *([0, number] for number in (edge - 1, edge, -edge, -edge - 1, -(2**63))),
        *(["x" * length, "y"] for length in lengths),
        *([[1] * length, [2]] for length in lengths),
    ):
        assert pickle.loads(pickle.dumps(column(values))).to_list() == values


def test_a_pickle_of_short_words_with_small_counts_is_little_more_than_their_bytes():
    words, counts = column(["mill"] * 10_000), column([[1]] * 10_000)
    assert len(pickle.dumps((words, counts))) < 10_000 * (4 + 1 + 1 + 1) + 1000


def test_floats_are_written_as_repr_writes_them():
    rng = random.Random(1)
    edges = [0.0, -0.0, 1e-4, 9.999999999999999e-5, 1e16, 9999999999999998.0, float("nan"), float("-inf")]
    floats = edges + [
        round(rng.uniform(-1, 1), rng.randrange(18)) * 10.0 ** rng.randrange(-6, 19) for _ in range(5000)
    ]
    assert as_text(column(floats)).to_list() == list(map(repr, floats))


def test_numbers_of_every_size_are_encoded_in_their_order():
    rng = random.Random(2)
    integers = [
        rng.choice([1, -1]) * (rng.getrandbits(bits) >> 3 << rng.randrange(4))
        for bits in range(64)
        for _ in range(9)
    ]
    floats = [*map(float, integers), *(1 / number for number in integers if number), 5e-324, -5e-324]
    for numbers in (integers, floats):
        assert encode_keys(column(numbers)).to_list() == list(map(encode_key, numbers))
    exact = [
        Fraction(number) + Fraction(step, 10**400) for number in integers + floats[-9:] for step in (-1, 1)
    ]
    assert sorted(integers + floats + exact, key=encode_key) == sorted(integers + floats + exact)
