import datetime
import json
import random

import numpy as np
import pytest
from reading import batches, places, read_back, values, with_rejections, written
from support import write

from mapmill import Job
from mapmill.columns import Dicts, Lists, Nulls, Text, Tuples, column
from mapmill.formats import JsonLinesOutput
from mapmill.formats.json.columns import doubtful_rows
from mapmill.model.errors import JobError

ODD_LINES = [
    '{"a": 1, "a": 2.0, "id": "007"}',
    "123456789012345678901234567890",
    "[-0, -0.0, 1E2, 1e999, 2.2250738585072011e-308]",
    "[NaN, -Infinity]",
    '"\\ud800 \\ud83d\\ude00 \u2028 中"',
    " null\t",
    '{"n": [1, 2.5, "2024-01-01", {}]}',
]


def test_a_record_is_what_json_loads_gives(tmp_path):
    path = write(tmp_path / "a", "\ufeff" + "\r\n \r\n".join(ODD_LINES) + "\n\n")
    for size in 1, 1000:
        assert repr(values(path, "jsonl", size)) == repr(list(map(json.loads, ODD_LINES)))
        assert places(path, "jsonl", size) == list(range(1, 2 * len(ODD_LINES), 2))


def test_bad_lines_are_rejected_with_their_places(tmp_path):
    path = write(tmp_path / "a", b'1\n{"a":\n2}\n3 4\n"\xff"\n' + b"[" * 100_000 + b"\n5")
    good, rejected = with_rejections(path, "jsonl")
    assert (good, sorted(line for line, _ in rejected)) == ([1, 5], [2, 3, 4, 5, 6])


MEMBERS = [
    ['"plain 中"', '""', r'"a\"b\\"', r'"\\\"},\u00e9\n"', f'"{"long " * 30}"'],
    ["1", "-0", "12345678901234567890123", "2.5e-3", "1e999", "true", "null", '"7"'],
    ['{"x": "]}", "y": [1, {}]}', '{"x": "", "y": []}'],
    ["[]", '[[1], {"a" : "b,"} ]', "{}"],
]
NEAR_MISSES = [
    "NaN",
    r'"\ud800"',
    "9" * 5000,
    "[" * 70 + "]" * 70,
    "01",
    "1.",
    r'"\x"',
    '"\t"',
    "[}",
    "",
    '1, "e": 2',
]


def members_line(members):
    return ' {"a": %s,"b":%s, "中\\"" : %s, "d": %s } ' % tuple(members)  # noqa: UP031


def test_objects_of_one_layout_are_columns_of_what_json_loads_gives(tmp_path, every_kernel_mode):
    rng = random.Random(1)
    lines = [members_line(map(rng.choice, MEMBERS)) for _ in range(60)]
    [records] = batches(write(tmp_path / "a", "\n\n".join(lines)), "jsonl")
    rows, expected = records.values, list(map(json.loads, lines))
    assert rows.field('中"').field("x").to_list() == [row['中"']["x"] for row in expected]
    assert repr(rows.to_list()) == repr(rows.pack().to_list()) == repr(expected)
    assert repr(rows[5:20].take(np.array([3, 0])).pack().to_list()) == repr([expected[8], expected[5]])
    assert rows[:0].pack().to_list() == []


def test_one_damaged_line_among_objects_is_judged_as_json_loads_does(tmp_path, every_kernel_mode):
    rng = random.Random(2)
    good = members_line(choices[0] for choices in MEMBERS)
    odd = [members_line([member, 1, 2, 3]) for member in NEAR_MISSES] + [good + good, good[:-2], good + "x"]
    for _ in range(300):
        line = members_line(map(rng.choice, MEMBERS))
        at = rng.randrange(len(line))
        odd.append(
            line[:at]
            + rng.choice(['"', "\\", ",", "]", "}", "{", " ", "", "0"])
            + line[at + rng.randrange(2) :]
        )
    for line in odd:
        rejected, path = [], write(tmp_path / "a", f"{good}\n{line}\n{good}")
        [records] = batches(path, "jsonl", reject=lambda place, *_: rejected.append(place))  # noqa: B023
        try:
            expected, places = list(map(json.loads, [good, line, good])), []
        except ValueError:
            expected, places = [json.loads(good)] * 2, [f"{path}:2"]
        assert (repr(records.values.pack().to_list()), rejected) == (repr(expected), places)


def test_the_kernel_doubts_every_line_that_json_refuses(every_kernel_mode):
    rng = random.Random(3)
    tokens = [*'[]{}:,"\\ \t-+.eE01', '"a"', '"a":', "null", "true", "false", "\\u00e9", "\\n", "7" * 70]
    lines = ["".join(rng.choices(tokens, k=rng.randint(1, 6))) for _ in range(5000)]
    lines += ['{"a":[1,{"b":-0.5e+3}, []] ,"c":{}}', "[1,]", '{"a":1,}', '{"a" 1}', "[1}", "1e", '"\\u12"']

    def is_refused(line):
        try:
            json.loads(line)
        except ValueError:
            return True
        return False

    assert doubtful_rows(Text.from_list(lines)) == [row for row, line in enumerate(lines) if is_refused(line)]


def test_a_mapper_that_changes_a_record_does_not_change_the_column(tmp_path):
    [records] = batches(write(tmp_path / "a", '{"a": [1]}'), "jsonl")
    records.values.to_list()[0]["a"].clear()
    assert records.values.to_list() == [{"a": [1]}]


def test_records_pass_through_a_job_with_no_mapper(tmp_path):
    job = Job(input_format="jsonl", output_format="jsonl")
    result = job.run(write(tmp_path / "a", '{"a": 1}\nnull\n[2]'), tmp_path / "out", split_size=4)
    assert list(result.pairs()) == [(0, {"a": 1}), (9, None), (14, [2])]


def test_columns_and_objects_give_the_same_text():
    texts = ["", 'q"\\', "\n\0\x1f\x7f", "中\u2028", "plain"]
    inner = Dicts(['a"', "b"], Tuples(column(texts), column([1.0, -2.5e-30, float("inf"), 0.1, 3.0])))
    lists = Lists(np.array([0, 0, 2, 5]), inner)
    fields = lists, column([(True, None), (False, None), (True, None)]), column([-(2**63), 0, 7])
    rows = Dicts(["list", "tuple", "n"], Tuples(*fields))
    expected = "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
    assert JsonLinesOutput().encode(Nulls(3), rows).chunk.tobytes().decode() == expected
    for size in 1, 3:
        assert written("jsonl", [(None, row) for row in rows], size).decode() == expected


def test_pairs_come_back(tmp_path):
    rows = [(None, {"a": [1]}), (("x", (1, 2)), 2**70), (None, 1.5), ("\udc80", {"k": None}), (None, {})]
    for size in 1, 9:
        assert read_back("jsonl", rows, tmp_path, chunk_rows=size) == rows
    assert read_back("jsonl", [(datetime.date(2024, 1, 2), b"raw")], tmp_path) == [("2024-01-02", "raw")]


@pytest.mark.parametrize("value", [{1}, b"\xff", {(1, 2): 3}])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(JobError, match="the key 'k': JSON"):
        written("jsonl", [("k", value)])
