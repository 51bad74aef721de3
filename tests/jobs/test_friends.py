import lzma
import random
from collections import Counter, defaultdict
from itertools import chain, combinations

import numpy as np
import pytest
from support import mapmill, output_text, shared, write

from mapmill import InputError, JobError, UsageError
from mapmill.columns import Lists, Numbers, Text
from mapmill.jobs.friends import friends
from mapmill.jobs.friends.counting import are_among, most_frequent, numbered, ranked

NAMES = [
    *map(str, [0, 1, 2, 9, 10, 11, 100, 10**70]),
    "007",
    "7",
    "٣",
    "1a",
    "Ann",
    "Ann Lee",
    "ann",
    "张三",
    "~",
]


def order(name):
    return (0, int(name), name != str(int(name)), name) if name.isdecimal() else (1, name)


def graph(seed):
    rng = random.Random(seed)
    names = [name for name in NAMES if seed % 2 or len(name) < 8]  # Short names have a way of their own.
    return {user: set(rng.sample(names, rng.choice([0, 1, 5, 12]))) for user in rng.sample(names, 14)}


def as_lines(lists):
    return [f"{user}:{','.join(sorted(listed))}" for user, listed in lists.items()]


def common(lists, only_friends=False):
    return [
        (f"{a},{b}", ",".join(sorted(lists[a] & lists[b], key=order)))
        for a, b in combinations(sorted(lists, key=order), 2)
        if lists[a] & lists[b] and (not only_friends or (a in lists[b] and b in lists[a]))
    ]


def suggestions(lists, most):
    def best(user):
        others = [o for o in lists if o != user and o not in lists[user] and lists[o] & lists[user]]
        return sorted(others, key=lambda other: (-len(lists[other] & lists[user]), order(other)))[:most]

    return [(user, ",".join(best(user))) for user in sorted(lists, key=order)]


@pytest.mark.parametrize("spills", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_every_option_against_a_model(seed, spills, request):
    if spills:
        request.getfixturevalue("tiny_limits")
    lists = graph(seed)
    lines = as_lines(lists)
    assert friends().collect(lines, split_size=200) == common(lists)
    assert sorted(friends().collect(lines, reducers=20)) == sorted(common(lists))
    assert friends(only_friends=True).collect(lines) == common(lists, only_friends=True)
    assert friends(counts=True).collect(lines) == [(k, v.count(",") + 1) for k, v in common(lists)]
    for most in 2, 10**30:
        assert friends(recommend=most).collect(lines) == suggestions(lists, most)
    key, value = common(lists)[seed]
    assert friends(pair=key.split(",")[::-1]).collect(lines, split_size=200) == [(key, value)]


@pytest.mark.parametrize("seed", range(3))
def test_edges_are_mutual(seed):
    edges, lists = [(a, b) for a, listed in graph(seed).items() for b in sorted(listed)], defaultdict(set)
    for a, b in edges:
        lists[a].add(b)
        lists[b].add(a)
    lines = [f"{a},{b}" if " " in a + b else f"{a} {b}" for a, b in edges]
    assert friends(edges=True).collect(lines) == common(lists)
    assert friends(edges=True, only_friends=True).collect(lines) == common(lists, only_friends=True)
    assert friends(edges=True, recommend=3).collect(lines) == suggestions(lists, 3)


@pytest.mark.xdist_group("kernels")
def test_tally_kernels(every_kernel_mode):
    def lists(rows):
        return Lists(np.cumsum([0, *map(len, rows)]), Numbers(np.array([*chain(*rows)], np.int64)))

    rng = random.Random(0)
    met, known = ([rng.choices(range(40), k=rng.choice([0, 1, most])) for _ in range(30)] for most in (99, 9))
    assert are_among(lists(met), lists(known)).tolist() == [p in k for m, k in zip(met, known) for p in m]
    rows, counts = most_frequent(np.arange(30), lists(met), lists(known), 3)
    found = zip(rows.parents().tolist(), lists(met).items.take(rows.items.array), counts.tolist())
    strangers = [Counter(p for p in met[user] if p not in (user, *known[user])) for user in range(30)]
    assert list(found) == [
        (user, person, count)
        for user, tally in enumerate(strangers)
        for person, count in tally.items()
        if count >= tally.most_common(3)[-1][1]
    ]
    for long in "12345678", "123456789":
        left, right = numbered(Text.from_list(["", "~é", long]), Text.from_list([long, long[:-1], "~é"]))
        assert np.argwhere(left[:, None] == right).tolist() == [[1, 2], [2, 0]]
        forms, places = ranked(Text.from_list(["~é", long, "~z", "2", long, "~é"]))
        assert (forms.to_list(), places.tolist()) == ([long, "2", "~z", "~é"], [3, 0, 2, 1, 0, 3])


def test_the_classic_case(tmp_path):
    case = shared("cases/friends")
    mapmill("friends", case / "input", tmp_path / "out")
    assert output_text(tmp_path / "out") == (case / "expected.txt").read_text(encoding="utf-8")


def test_the_published_suggestions_for_livejournal():
    lines = mapmill("friends", "--recommend", 10, shared("data/livejournal.txt.xz"), "-").stdout.splitlines()
    assert len(lines) == 49_995
    assert lines[11] == "11\t27552,7785,27573,27574,27589,27590,27600,27617,27620,27667"


def test_facebooks_published_number_of_triangles():
    path = shared("data/facebook-edges.txt.xz")
    with lzma.open(path) as file:
        assert sum(not line.startswith(b"#") for line in file) == 88_234
    lines = mapmill("friends", "--edges", "--only-friends", "--counts", path, "-").stdout.splitlines()
    assert sum(int(line.split("\t")[1]) for line in lines) == 3 * 1_612_010


def test_numbers_sort_as_numbers():
    assert friends().collect(["10:20,3", "9:3,20", "b:3"]) == [("9,10", "3,20"), ("9,b", "3"), ("10,b", "3")]


@pytest.mark.parametrize(
    "typed",
    [
        ["A\tC,É", "B\tÉ,C"],
        ["  A : C , É ", "B:\tÉ,\xa0C"],
        ["A:C,É,", "B:,É,,C,,"],
        ["A：C，É", "B：É、C；"],
        ["A:C,É,C,C", "B:É", "B:C"],
        ["A:C,É", "Z:", "Y\t", "B:C,E\u0301"],
        ["# who: lists, whom", "", "  ", ",,,", "A:C,É # close ones", "  # more", "B:C,É"],
        ['A\t"C,É"', '"B:C,É"'],
        ["A：“C”，É。", "B：É，C。"],
        ["A:[C,É]", "B\t{'É', 'C'}", "Z:[]"],
        ["A: ('C', 'É',),", '"B": ["É", "C"]'],
        ["'A': ['C', 'É', '[x] y'],", "B:('É (work)', 'C', 'É')", "Y: set()", "Z: set()"],
        ["Z,", 'A,"C,É"', "B,C", "B,É", ","],
        ['"A","C, É"', '"B","É,C",,', '"Z",""'],
        ["sep=;", "A;C,É", "B;É", "B;C"],
        ["A:C;É", "\ufeffB:C; É"],
        ["sep=\t", 'A\t"C, É"', 'B:"C,É" # "close, dear"'],
        ['A\t"[""C"", ""É""]"', "B\t\"['C', 'É', '[deleted]']\"", "Z:'t Hooft,O'Neil"],
    ],
)
def test_friend_lists_as_typed(typed):
    assert friends().collect(typed) == [("A,B", "C,É")]


@pytest.mark.parametrize(
    "typed",
    [
        ["1 2", "3 2"],
        ["1,2", "2, 3,"],
        ["# a comment", "% another", "", "  1\t\t2 ", "2   3 # and one more"],
        ["(1,2)", "['3', '2'],"],
        ["sep=;", "1;2", "3;2"],
        ['"1";"2"', "2，3", "3 2", ",,"],
    ],
)
def test_edge_lists_as_typed(typed):
    assert friends(edges=True).collect(typed) == [("1,3", "2")]


@pytest.mark.parametrize(
    ("edges", "line", "message"),
    [
        (False, "A B,C", "no ':' or tab"),
        (False, "A", "no ':' or tab"),
        (False, ":B,C", "no user"),
        (False, "{'A': ['B'],", "outer braces"),
        (True, "( )", "two names"),
        (False, "B:[deleted],C", "--bracketed-names"),
        (False, "[deleted]:C", "--bracketed-names"),
        (False, "1:[(2, 0.5), (3, 1)]", "brackets of '.2'"),
        (False, "A:[B, C,", "brackets of '.B'"),
        (False, 'A:"Lee, Ann",B', "cannot hold a comma"),
        (False, 'A:"Lee, Ann"', "cannot hold a comma"),
        (False, 'A\t"Lee,Ann","Bo"', "cannot hold a comma"),
        (False, '"A:""Lee, Ann"",B"', "cannot hold a comma"),
        (False, "A:['Lee, Ann', 'B']", "cannot hold a comma"),
        (False, "A:'Lee,Ann',B", "cannot hold a comma"),
        (False, "A：B，“李，安”", "cannot hold a comma"),
        (False, "A:B C", "commas between"),
        (False, "1:2|3", "commas between"),
        (False, "A:B:C", "holds a ':'"),
        (False, "A,B:C", "holds a ','"),
        (False, "1:2 3 4", "commas between"),
        (False, "A:B C D", "commas between"),
        (False, "u0\tu1 u2 u3", "commas between"),
        (False, "张三：李四　王五 赵六", "commas between"),
        (False, "A,B", "--edges"),
        (True, "1 2 0.5", "--columns 1,2"),
        (True, "1", "two names"),
        (True, "Mary Ann,", "two names"),
        (True, "A:B,C", "two names"),
    ],
)
def test_a_bad_line_is_an_error_with_its_place(edges, line, message):
    good = "x y" if edges else "x:y"
    with pytest.raises(JobError, match=rf"(?s)f\.txt:3\b.*{message}"):
        friends(edges=edges).collect({"f.txt": [good, "", line, good]})


@pytest.mark.parametrize(
    ("edges", "header"),
    [
        (True, "Source,Target"),
        (True, '"node_1","node_2"'),
        (False, "user_id\tfriends"),
        (True, "用户ID，好友ID"),
        (False, "姓名：好友列表"),
    ],
)
def test_a_header_is_not_taken_for_people(edges, header):
    lines = [header, "1\t2", "3\t2"]
    with pytest.raises(JobError, match="--skip-header"):
        friends(edges=edges).collect(lines)
    assert friends(edges=edges).collect(lines, skip_header=True) == [("1,3", "2")]


def test_brackets_quotes_and_spaces_within_a_name_are_kept():
    listed = "(x) y,J R Ewing,O'Neil,[a]b,山田 太郎"
    assert friends().collect([f"A:{listed}", f"B:{listed}", "C:[a]b,c"])[:2] == [
        ("A,B", listed),
        ("A,C", "[a]b"),
    ]


def test_brackets_can_belong_to_names(tmp_path):
    lists = write(tmp_path / "f", "A:[deleted]\nB:[deleted],C\nD:deleted\n")
    assert mapmill("friends", "--bracketed-names", lists, "-").stdout == "A,B\t[deleted]\n"


def test_a_whole_file_is_not_taken_for_one_comment():
    with pytest.raises(JobError, match="several lines"):
        friends().collect({"f": ["# lists", "A:C", "B:C"]}, input_format="wholefile")


def test_one_pair(tmp_path):
    lines = ["A:B,C", "B:C", "D:"]
    assert (
        mapmill("friends", "--pair", "B", "A", write(tmp_path / "f", "\n".join(lines)), "-").stdout
        == "A,B\tC\n"
    )
    assert friends(pair=("A", "D")).collect(lines) == [("A,D", "")]
    assert friends(pair=("A", "D"), counts=True).collect(lines) == [("A,D", 0)]
    assert friends(pair=("A", "B"), only_friends=True).collect(lines) == []
    assert friends(pair=("A", "B"), only_friends=True).collect([*lines, "B:A"]) == [("A,B", "C")]
    with pytest.raises(InputError, match="no line for the user X"):
        friends(pair=("X", "Y")).collect(lines)


@pytest.mark.parametrize("options", [{}, {"edges": True}, {"only_friends": True}, {"recommend": 1}])
def test_an_input_with_nobody(options):
    assert friends(**options).collect(["# nobody yet"]) == []


@pytest.mark.parametrize(
    "options",
    [
        {"pair": ("A", "A")},
        {"pair": "AB"},
        {"recommend": 0},
        {"recommend": 1, "only_friends": True},
        {"columns": (0, 1)},
        {"columns": (2, 2)},
        {"columns": "12"},
    ],
)
def test_wrong_usage(options):
    with pytest.raises(UsageError):
        friends(**options)


@pytest.mark.parametrize(
    ("columns", "typed"),
    [
        ((1, 2), ["% sym positive", "% 2 3 3", "1 2 0.5 1082040961 ", "3 2 -1 1082155839"]),
        ((1, 2), ["1 2  1\t1082040961", "3\t2 1e-3 7"]),
        ((1, 2), ["# FromNodeId\tToNodeId\tSign", "1\t2\t-1", "3\t2\ta, b; c"]),
        ((2, 1), ["1,2,4,1289241911.7", "3,2,,2016-01-01 10:00"]),
        ((2, 3), ['"a, b",1,2', ",3,2"]),
        ((2, 3), ["0,5;1;2", "\t3\t2"]),
        ((2, 3), ["one two three,1,2", "x  3  2 # a comment, too"]),
    ],
)
def test_edge_lists_with_further_columns(columns, typed):
    assert friends(columns=columns).collect(typed) == [("1,3", "2")]


def test_columns_on_the_command_line(tmp_path):
    path = write(tmp_path / "f", "source,target,weight\n1,2,5\n3,2,1\n")
    flags = "friends", "--edges", "--columns"
    assert "--skip-header" in mapmill(*flags, "1,2", path, "-", expect=1).stderr
    assert mapmill(*flags, "1,2", "--skip-header", path, "-").stdout == "1,3\t2\n"
    assert "no name in column 4" in mapmill(*flags, "1,4", "--skip-header", path, "-", expect=1).stderr
    assert "as in 1,2" in mapmill(*flags, "a,b", path, "-", expect=2).stderr


def test_a_spreadsheet_is_known_in_every_piece_and_only_in_its_own_file():
    sheet = ['A,"C,D"', *(f"u{n}," for n in range(50)), "B,C"]
    assert friends().collect(sheet, split_size=40) == [("A,B", "C")]
    with pytest.raises(JobError, match=r"(?s)edges:1.*--edges"):
        friends().collect({"sheet": sheet, "edges": ["E,C"]})


def test_suggestions_with_their_counts(tmp_path):
    lines = ["A:x,y", "B:x,y", "C:y", "D:"]
    expected = [("A", "B:2,C:1"), ("B", "A:2,C:1"), ("C", "A:1,B:1"), ("D", "")]
    assert friends(recommend=2, counts=True).collect(lines) == expected
    flags = "friends", "--recommend", 2, "--counts", write(tmp_path / "f", "\n".join(lines)), "-"
    first = mapmill(*flags, "--output-format", "jsonl").stdout.splitlines()[0]
    assert first == '{"user":"A","suggestions":["B","C"],"counts":[2,1]}'
    assert mapmill(*flags, "--output-format", "csv").stdout.splitlines()[1] == 'A,"B,C","2,1"'
