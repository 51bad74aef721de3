"""Every kind of words, compared with a definition that shares no code with mapmill."""

import os
import random
import re
import sys
import unicodedata
from collections import Counter

import pytest
from support import mapmill, python, write

from mapmill import InputError, UsageError
from mapmill.columns import CharacterRuns, Text, lowered
from mapmill.jobs.wordcount import wordcount
from mapmill.jobs.words import Words, read_stop_words

PIECES = [
    *"abZ19_'-#, \t\x0b\x1c\xa0\u3000\u2028éÉİẞΣςЖ中。²٣\U00010400😀",
    "e\u0301",
    "\ufe0f",
    "हिन्दी",
    "x" * 61,
]


def lines_of(seed, count=80):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.choice([0, 1, 4, 30]))) for _ in range(count)]


def by_category(pattern):
    def cut(line):
        categories = "".join(unicodedata.category(character)[0] for character in line)
        return [line[slice(*match.span())] for match in re.finditer(pattern, categories)]

    return cut


def matches(pattern):
    return {"pattern": pattern}, lambda line: [m[0] for m in re.finditer(pattern, line) if m[0]]


KINDS = [
    ({}, str.split),
    ({"tokens": "ascii"}, lambda line: [word.decode() for word in line.encode().split()]),
    ({"tokens": "letters"}, by_category("L[LM]*")),
    ({"tokens": "words"}, by_category("[LN][LNM]*")),
    *map(matches, [r"\w+", r"\b\w+\b", "[a-z']+", r"[A-Z#]\w*", r"[^\s\]]+", "[a-z][0-9]*"]),
    *map(matches, [r"\w*", r"(\w)(\d)?", r"^\S+|\w\w", r"\w+?", r"\w[\t ]\w"]),
    *map(matches, [r"(?u)\b\w\w+\b", r"(?i)[a-z]+(?:[-'][a-z]+)*", r"(?<=#)\w{1,3}(?!,)", r"\B-|a\b|\S$"]),
    *map(matches, [r"\B[-#]|a\b", r"[^]a]+", r"(?<![^a])\w", r"(?a)\w\b", r"\x61.|\#"]),
    *map(
        matches,
        [r"a ?b?\S", r"(x)xx\w* ?", r"xxx|a", r"(?i:z)1?", r"(?i)(?-i:a)?z", r"(?!ab)中.", "\ud800|é$"],
    ),
    *map(matches, [r"(?x) a \s  # b", r"(?:ab)?Z\ud800?", r"(?P<a>a)(?P=a)?[ b]"]),
    *map(matches, [r"(?i)[a-z]+", r"(?a)\b\w+\b", r"\b\d+\b", r"(?P<a>\w)\d++", r"(?>a|ab)\w", r"(?m)^a"]),
]


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize(("settings", "cut"), KINDS, ids=[str(settings) for settings, _ in KINDS])
def test_counts_and_queries_have_the_same_words(settings, cut, lower):
    lines, stop = lines_of(str(settings)), ["a", "b", "é"]
    expected = [cut(unicodedata.normalize("NFC", line.lower() if lower else line)) for line in lines]
    for stop_words in [], stop:
        words = Words(**settings, lower=lower, stop_words=stop_words)
        kept = [[word for word in line if word not in stop_words] for line in expected]
        assert list(map(words.cut, lines)) == kept
        assert wordcount(words).collect(lines) == sorted(Counter(w for line in kept for w in line).items())


@pytest.mark.xdist_group("kernels")
def test_character_kernels(every_kernel_mode):
    lines = lines_of(0)
    text = Text.from_list(lines)
    assert lowered(text).to_list() == [line.lower() for line in lines]
    for starts, continues in (r"\w", r"\w"), (r"[^\W\d]", r"\d"), (r"[\s\S]", "$^"):
        found = CharacterRuns(re.compile(starts).match, re.compile(continues).match).find(text)
        assert found.to_list() == [re.findall(f"{starts}(?:{continues})*", line) for line in lines]


def test_lower_case_of_every_character_that_has_one():
    cased = [chr(code) for code in range(sys.maxunicode + 1) if chr(code).lower() != chr(code)]
    assert lowered(Text.from_list(cased)).to_list() == [character.lower() for character in cased]


def test_composed_and_decomposed_accents_are_one_word():
    assert wordcount().collect(["café cafe\u0301", "한 \u1112\u1161\u11ab"]) == [("café", 2), ("한", 2)]
    assert wordcount(Words("letters", lower=True)).collect(["CAFE\u0301, café"]) == [("café", 2)]


@pytest.mark.parametrize(
    "job", ["wordcount --tokens letters --lower", "index --pattern [a-z]+", "friends --recommend 1"]
)
def test_a_tiny_job_compiles_and_links_nothing(job, tmp_path):
    text = write(tmp_path / "a.txt", "Ann:Zoé,张三😀\nBo:Zoé\n")
    imports = python("-X", "importtime", "-m", "mapmill", *job.split(), text, "-").stderr
    assert "numpy" in imports
    assert "llvmlite" not in imports


def test_chinese_words_have_no_punctuation():
    pytest.importorskip("rjieba")
    words, lines = (
        Words("chinese", lower=True, stop_words=["我"]),
        ["我来到北京清华大学。", "", "北京 Hadoop，来到！"],
    )
    assert wordcount(words).collect(lines) == [("hadoop", 1), ("北京", 2), ("来到", 2), ("清华大学", 1)]
    assert list(map(words.cut, lines)) == [["来到", "北京", "清华大学"], [], ["北京", "hadoop", "来到"]]


@pytest.mark.parametrize("form", ["text", "wholefile"])
def test_chinese_lines_are_segmented_each_by_itself(form, tmp_path):
    pytest.importorskip("rjieba")
    rng, words = random.Random(0), Words("chinese")
    pieces = [*PIECES, *"清华大学生活动北京人民", "1.5%", "C++", "\0", "𠀀"]
    lines = ["".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(800)]
    text = write(tmp_path / "a.txt", "\r\n".join(lines))
    counts = wordcount(words).run(text, tmp_path / "out", input_format=form, quiet=True).pairs()
    assert {word: int(n) for word, n in counts} == Counter(w for line in lines for w in words.cut(line))


def test_a_missing_segmenter_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    with pytest.raises(UsageError, match=re.escape('pip install ".[chinese]"')):
        Words("chinese")


@pytest.mark.parametrize(
    "typed",
    [
        "the\nof\ndon't\n",
        "\ufeffThe\r\n\r\n  of \r\nDON'T",
        "# my own\n#list\nthe, of,don't  # not mill\n",
        '"the";"of";"don\'t"\n',
    ],
)
@pytest.mark.parametrize("tokens", ["whitespace", "letters"])
def test_stop_word_files_as_typed(typed, tokens, tmp_path):
    words = Words(tokens, lower=True, stop_words=read_stop_words(write(tmp_path / "stop.txt", typed)))
    assert words.cut("The list of my own mill don't") == ["list", "my", "own", "mill"]


def test_punctuation_can_be_a_stop_word(tmp_path):
    stop_words = read_stop_words(write(tmp_path / "stop.txt", "#\n,\n，\n"))
    assert Words(stop_words=stop_words).cut("a # b , c ，") == ["a", "b", "c"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_an_error_does_not_pass_a_name_to_the_terminal_as_a_command(tmp_path):
    write(tmp_path / "in/页\x1b[2J\x9b.txt", b"\xff")
    assert "页\\x1b[2J\\x9b.txt:1: " in mapmill("wordcount", tmp_path / "in", "-", expect=1).stderr


def test_unreadable_stop_words_are_named(tmp_path):
    with pytest.raises(InputError, match=r"stop\.txt is not UTF-8"):
        read_stop_words(write(tmp_path / "stop.txt", "的".encode("gbk")))
    with pytest.raises(InputError, match=r"stop words in .*absent"):
        read_stop_words(tmp_path / "absent")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--pattern", "(a"], "not a regular expression"),
        (["--pattern", "a{99999999999999}"], "not a regular expression"),
        (["--pattern", "[_[:alpha:]]+"], "have no [:alpha:]"),
        (["--pattern", "a", "--tokens", "letters"], "not both"),
        (["--top", "0"], "1 or more"),
        (["--reducers", "0"], "map-only"),
    ],
)
def test_wrong_usage(flags, message, tmp_path):
    assert message in mapmill("wordcount", *flags, write(tmp_path / "a.txt", "a\n"), "-", expect=2).stderr


@pytest.mark.parametrize(
    ("settings", "text", "expected"),
    [
        ({"stem": "english"}, "runs running run ran", "ran run run run"),
        ({"stem": "porter"}, "s cats", "cat s"),
        ({"stem": "english", "stop_words": ["does"]}, "does doing", "do"),
        ({"fold_accents": True}, "café cafe\u0301 Łódź Việt ά ёж", "Lodz Viet cafe cafe α еж"),
        ({"fold_accents": True}, "≠ мой हिंदी が 한국", "≠ мой हिंदी が 한국"),
        ({"fold_accents": True, "stop_words": ["où"]}, "ou où là", "la"),
        ({"fold_accents": True, "stem": "french"}, "élèves eleves", "elev elev"),
    ],
)
def test_stems_and_accents(settings, text, expected):
    words = Words(**settings)
    assert sorted(words.cut(text)) == sorted(expected.split())
    assert dict(wordcount(words).collect([text, ""])) == Counter(expected.split())


def test_an_unknown_language_is_refused_with_the_choices():
    with pytest.raises(UsageError, match="english"):
        Words(stem="elvish")
