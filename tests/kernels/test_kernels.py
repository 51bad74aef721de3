"""Every kernel against plain Python: uncompiled, compiled, and with bounds checks."""

import datetime
import random
import re
import sys

import numpy as np
import pytest

from mapmill.columns import Bytes, Lists, Numbers, Text, column, distinct, group, join, join_lists, sort_order
from mapmill.columns.ops.grouping import ADD, GREATEST, LEAST
from mapmill.columns.ops.integer_sorting import sort_integers
from mapmill.columns.ops.interning import StringTable
from mapmill.columns.ops.iso_times import iso_text
from mapmill.columns.ops.sorting import sort_strings
from mapmill.kernels import kernel
from mapmill.shuffle.folding import fold_integers
from mapmill.shuffle.partition import hash_keys

pytestmark = [pytest.mark.usefixtures("every_kernel_mode"), pytest.mark.xdist_group("kernels")]
SPACES = [chr(code) for code in range(sys.maxunicode + 1) if chr(code).isspace()]
PIECES = [*SPACES, *"ab,é中、\u200b\u2010\xa1\u1681\0😀", "ab" * 9, "x" * 59, "  ", "::", ":"]


def texts(seed, rows=60):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.choice([0, 1, 3, 12, 70]))) for _ in range(rows)]


@pytest.mark.parametrize("seed", range(4))
def test_split_is_pythons(seed):
    rows = texts(seed)
    raw = [row.encode() for row in rows]
    assert column(rows).split().to_list() == [row.split() for row in rows]
    assert column(raw).split().to_list() == [row.split() for row in raw]
    for separator, most in (",", -1), ("::", -1), ("、", 1), ("ab", 2), (" ", 0):
        assert column(rows).split(separator, most).to_list() == [row.split(separator, most) for row in rows]


def test_a_wide_space_splits_at_every_place_in_a_window():
    rows = ["x" * before + space + "y" for before in range(55, 125) for space in "\xa0\u3000"]
    assert column(rows).split().to_list() == [row.split() for row in rows]


@pytest.mark.parametrize("seed", range(4))
def test_lines_end_at_lf_crlf_and_cr_only(seed):
    text = "".join(texts(seed)) + "\r\n" * seed
    expected = re.split("\r\n|\r|\n", text)
    assert Text.lines(text.encode()).to_list() == (expected if expected[-1] else expected[:-1])


@pytest.mark.parametrize("count", [1, 8, 9, 300, 2100])
def test_sort_is_stable_and_bytewise(count):
    rng = random.Random(count)
    stems = [b"", b"common prefix, longer than thirty-two bytes ", b"\xff", b"\0"]
    rows = [rng.choice(stems) + bytes(rng.choices(b"\0\1a\xff", k=rng.randrange(12))) for _ in range(count)]
    assert sort_order(column(rows)).tolist() == sorted(range(count), key=rows.__getitem__)
    shared = [b"same start " * 4 + row for row in rows]
    assert sort_order(column(shared)).tolist() == sorted(range(count), key=rows.__getitem__)


@pytest.mark.parametrize("seed", range(6))
def test_sorted_stretches_merge_as_they_would_be_sorted(seed):
    rng = random.Random(seed)

    def stretch(number):
        stems = [b"shared by all ", b"only in stretch %d " % number, b""]
        return sorted(
            {rng.choice(stems) + bytes(rng.choices(b"\0ab", k=rng.randrange(5))) for _ in range(80)}
        )

    stretches = list(map(stretch, range(seed + 1)))
    rows = [row for stretch in stretches for row in stretch]
    order, bounds = sort_strings(column(rows), list(map(len, stretches)))
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)
    assert [rows[order[start]] for start in bounds[:-1]] == sorted(set(rows))


def test_a_growing_table_numbers_strings_by_first_appearance():
    table, numbers = StringTable(), {}
    for seed in range(6):
        rows = texts(seed // 2, 20 * 2**seed)
        codes, _ = table.add(column(rows))
        assert codes.tolist() == [numbers.setdefault(row, len(numbers)) for row in rows]
    assert table.strings(Text).to_list() == list(numbers)


def test_equal_strings_are_one_wherever_they_lie_and_however_the_table_was_filled(monkeypatch):
    rng = random.Random(0)
    for length in range(70):
        row, table = bytes(rng.choices(range(0x80, 0x100), k=length)), StringTable()
        assert table.add(column([row, b"x" * 64, row]))[0].tolist() == [0, 1, 0]
        with monkeypatch.context() as patch:
            patch.setattr(kernel, "mode", "python")
            assert table.add(column([row, b"x" * 64, row]))[0].tolist() == [0, 1, 0]


def test_distinct_and_group():
    keys = column(["b", "a", "b", "", "a", "b"])
    unique, codes = distinct(keys)
    assert (unique.to_list(), codes.tolist()) == (["b", "a", ""], [0, 1, 0, 2, 1, 0])
    ordered, groups = group(keys, column(range(6)))
    assert list(zip(ordered, groups)) == [("", [3]), ("a", [1, 4]), ("b", [0, 2, 5])]
    folds = [fold_integers(groups, operation).to_list() for operation in (ADD, LEAST, GREATEST)]
    assert folds == [[3, 5, 7], [3, 1, 0], [3, 4, 5]]


def test_join_writes_values_as_str_does():
    numbers = [0, 7, -7, 10, 99, 2**63 - 1, -(2**63) + 1] * 9
    rows = texts(0, len(numbers))
    joined = join(column(rows), column(numbers), column(rows), separator="→", suffix="\n")
    assert joined.to_list() == [f"{row}→{number}→{row}\n" for row, number in zip(rows, numbers)]
    assert join(column([-(2**63)])).to_list() == [str(-(2**63))]


def test_lists_with_empty_rows():
    lists = Lists(np.array([0, 0, 2, 2, 2, 3, 3]), column(["a", "b", "c"]))
    assert lists.parents().tolist() == [1, 1, 4]
    assert join_lists(lists, ", ").to_list() == ["", "a, b", "", "", "c", ""]
    assert lists.take(np.array([4, 0, 1, 1])).to_list() == [["c"], [], ["a", "b"], ["a", "b"]]


def test_rows_with_bytes():
    rows = texts(1)
    found = column(rows).rows_with_bytes(0x80, 0xFF).tolist()
    assert found == [i for i, row in enumerate(rows) if not row.isascii()]


def test_hashes_are_hadoops():
    assert hash_keys(column(["hello", "é"])).tolist() == [127791473, -1017 & 0xFFFFFFFF]
    assert hash_keys(Bytes.from_encoded([b"hello"])).tolist() == [127791473]
    assert hash_keys(Numbers(np.array([5, -1, 2**32 + 7]))).tolist() == [5, 2**32 - 1, 7]


def test_times_are_written_as_isoformat_writes_them():
    rng, span = random.Random(0), datetime.datetime.max - datetime.datetime.min
    naive = [datetime.datetime.min + span * rng.random() for _ in range(200)]
    naive += [datetime.datetime.min, datetime.datetime.max, datetime.datetime(2024, 2, 29, 0, 0, 0, 1)]
    naive += [time.replace(microsecond=0) for time in naive]
    zones = [datetime.timezone(datetime.timedelta(seconds=s)) for s in (0, 19_800, -3600, -1, 0.5)]
    aware = [time.replace(tzinfo=rng.choice(zones)) for time in naive[:200] + naive[203:400]]
    for times in naive, aware, [time.date() for time in naive]:
        assert iso_text(column(times)).to_list() == [time.isoformat() for time in times]


@pytest.mark.parametrize("bits", [0, 1, 11, 12, 23, 44, 45])
def test_integers_of_every_width_are_sorted_stably(bits):
    keys = np.random.default_rng(bits).integers(2**bits, size=5000) - 7
    order, bounds = sort_integers([keys])
    assert order.tolist() == np.argsort(keys, kind="stable").tolist()
    assert keys[order[bounds[:-1]]].tolist() == np.unique(keys).tolist()


@pytest.mark.parametrize(
    "values", [[0.5, 1.5, 2.5], [1, "two", 3], [datetime.date(2026, 1, day) for day in (1, 2, 3)]]
)
def test_take_counts_from_the_end_and_refuses_other_rows(values, monkeypatch):
    monkeypatch.setattr("mapmill.columns.base._CACHED_WORDS", 0)
    for rows in [2, 0, 0, 1], [-1, 1]:
        assert column(values).take(np.array(rows)).to_list() == [values[row] for row in rows]
    with pytest.raises(IndexError):
        column(values).take(np.array([0, 3]))
