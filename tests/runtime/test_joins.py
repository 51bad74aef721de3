"""Named inputs, and reducers that get each input's values apart."""

import datetime
import heapq
import json
import random
import sqlite3

import pytest
from support import write

from mapmill import Job, Reducer, Sum, UsageError
from mapmill.runtime.tasks.long_lists import LongList


def as_pair(number, row):
    yield row[0], row[1]


def as_lists(key, left, right):
    yield key, (left, right)


def outer(key, left, right):
    for one in left or [None]:
        for other in right or [None]:
            yield key, (one, other)


def join(reducer, **options):
    return Job(mapper={"left": as_pair, "right": as_pair}, reducer=reducer, cogroup=True, **options)


@pytest.mark.parametrize("way", ["interpreted", "compiled", "spilled"])
def test_an_outer_join_equals_sqlites(way, request, capsys):
    rng, database = random.Random(1), sqlite3.connect(":memory:")
    tables = {
        "right": [(rng.choice([7, rng.randrange(50, 300)]), rng.choice([1.5, n, None])) for n in range(300)],
        "left": [(rng.randrange(250), f"name {n}") for n in range(300)] + [(7, 2**62)],
    }
    for name, rows in tables.items():
        database.execute(f'create table "{name}" (key, {name}_value)')
        database.executemany(f'insert into "{name}" values (?, ?)', rows)
    query = 'select * from "left" left join "right" using (key) union all select key, null, right_value from "right" where key not in (select key from "left")'  # noqa: E501
    expected = database.execute(query).fetchall()
    database.close()
    if way == "spilled":
        request.getfixturevalue("tiny_limits")
    pairs = join(outer, reducers=2).collect(tables, explain=way == "compiled")
    assert sorted(((key, *both) for key, both in pairs), key=repr) == sorted(expected, key=repr)
    assert ("the reducer outer runs natively" in capsys.readouterr().err) == (way == "compiled")


def test_merging_two_rows_is_compiled(capsys):
    def merged(key, left, right):
        for row in right:
            yield key, {**left[0], **row}

    tables = {"left": [(1, {"name": "Ann"})], "right": [(1, {"n": 1}), (1, {"n": 2})]}
    pairs = join(merged).collect(tables, explain=True)
    assert pairs == [(1, {"name": "Ann", "n": 1}), (1, {"name": "Ann", "n": 2})]
    assert "the reducer merged runs natively on all" in capsys.readouterr().err


def test_names_count_for_more_than_paths(tmp_path):
    left, right = write(tmp_path / "right", "k,v\na,1\n"), write(tmp_path / "left", '["a", 2]\n["b", 3]\n')
    job = Job(
        mapper={"left": lambda _, row: [(row["k"], row["v"])], "right": as_pair, "totals": None},
        reducer=lambda key, *lists: [(key, lists)],
        cogroup=True,
        input_format={"left": "csv", "right": "jsonl"},
    )
    totals = Job(mapper=as_pair, reducer=Sum).run([("b", 4), ("b", 5)])
    found = job.run({"totals": totals, "right": right, "left": left})
    assert list(found.pairs()) == [("a", (["1"], [2], [])), ("b", ([], [3], [9]))]


@pytest.mark.parametrize("sort_values", [False, True])
def test_a_long_list_acts_as_a_short_one(sort_values, request):
    class Everything(Reducer):
        def reduce(self, key, left, right):
            for value in right:
                value.append(len(right))
                if value[0] == 20:
                    break
            nested = sum(one[0] < other[0] for one in right if one[0] < 2 for other in right)
            yield key, (left, nested, isinstance(right, list), [3] in right, list(right))
            right.reverse()
            yield key, (right[0], right[-2:] + left, right)

    tables = {"left": [(0, 2), (0, 1)], "right": [(0, [n * 7 % 100]) for n in range(100)]}
    job = join(Everything, sort_values=sort_values)
    short = job.collect(tables)
    assert short[0][1][:3] == ([1, 2] if sort_values else [2, 1], 197, True)
    request.getfixturevalue("tiny_limits")
    assert job.collect(tables) == short


def only_looping(key, left, right):
    for row in right:
        row.append(len(right))
    yield key, (sum(row[1] for row in right), [3, 100] in right, max(right), bool(right))


def needing_a_list(key, left, right):
    heapq.heapify(right)
    yield key, json.dumps(right)


@pytest.mark.parametrize(("reducer", "streams"), [(only_looping, True), (needing_a_list, False)])
def test_a_long_list_streams_only_if_the_reducer_cannot_tell(reducer, streams, tiny_limits, monkeypatch):
    rows, loads, to_list = [[n * 7 % 100] for n in range(100)], [], LongList.to_list
    monkeypatch.setattr(LongList, "to_list", lambda self: loads.append(1) or to_list(self))
    found = join(reducer).collect({"left": [], "right": [(0, row) for row in rows]}, workers=1)
    assert (found, not loads) == (list(reducer(0, [], rows)), streams)


def test_group_by_orders_each_list():
    tables = {"left": [(("a", 2), "late"), (("a", 0), "early")], "right": [(("a", 1), "middle")]}
    assert join(as_lists, group_by=1).collect(tables) == [(("a", 0), (["early", "late"], ["middle"]))]


def test_a_loop_may_change_the_long_list_that_it_reads(tiny_limits, monkeypatch):
    monkeypatch.setattr("mapmill.runtime.tasks.long_lists._BYTES_AT_ONCE", 200)

    def changing(key, left, right):
        for row in right:
            row.append(right[0][0])
            if row[0] == 50:
                right.append([-1])
        yield key, list(right)

    found = join(changing).collect({"left": [], "right": [(0, [n]) for n in range(100)]}, workers=1)
    assert found == list(changing(0, [], [[n] for n in range(100)]))


@pytest.mark.parametrize(
    ("left", "right", "kinds"),
    [
        (["1", None], [1, 2.5, None], "text in left, and number in right"),
        ([("a", 1)], [("a", "1")], "(text, number) in left, and (text, text) in right"),
        ([datetime.date(2026, 1, 1)], [datetime.datetime(2026, 1, 1)], "date in left, and datetime in right"),
        (["1", "2", "3"], [1, 2, "n/a"], "text in left, and number in right"),
        ([1.0], [2**70], None),
        (["1", "3", 2], [1, 2], None),
        ([], [1], None),
    ],
)
def test_keys_of_unlike_kinds_are_pointed_out(left, right, kinds, capsys):
    join(as_lists).collect({"left": [(key, 0) for key in left], "right": [(key, 0) for key in right]})
    said = capsys.readouterr().err
    assert kinds in said if kinds else not said


def test_unlike_keys_are_pointed_out_without_cogroup_too(capsys):
    Job(mapper={"left": as_pair, "right": as_pair}).collect({"left": [("1", 0)], "right": [(1, 0)]})
    assert "text in left, and number in right" in capsys.readouterr().err


def test_mistakes_are_named():
    for call, message in [
        (lambda: Job(mapper=as_pair, reducer=as_lists, cogroup=True), "needs mapper="),
        (lambda: Job(mapper={"a": None, "b": None}, reducer=as_lists), "pass cogroup=True"),
        (lambda: join(lambda key, values: []), r"3 arguments: \(key, left, right\)"),
        (lambda: join(Sum), "a reducer of your own"),
        (lambda: join(as_lists, combiner=Sum), "no combiner"),
        (lambda: join(as_lists).run({"left": []}), "no input is given for the mapper 'right'"),
        (lambda: join(as_lists).run({"left": [], "rihgt": []}), "no mapper is given for rihgt"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
