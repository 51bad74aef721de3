import gzip
import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import MAPMILL, mapmill, output_text, parts, python, write

from mapmill import UsageError
from mapmill.cli.search import _lines
from mapmill.jobs.index import index
from mapmill.jobs.search import Index, search
from mapmill.jobs.search.query import Word, parse, wanted_words
from mapmill.jobs.words import Words

STORED = Path(__file__).parent / "index-version-1"
PAGES = {
    "mill.txt": "The mill grinds grain.\nA well-known wheel turns.\n",
    "river.txt": "The river turns the wheel, the wheel, the wheel.\n",
    "sub/50% rye.txt": "Grains make bread at the Café.\n",
    "empty.txt": "",
}
SETTINGS = Words("words", lower=True, stop_words=["the", "a"])


def indexed(folder, files, words=None, positions=False, **options):
    for name, text in files.items():
        write(folder / "in" / name, text)
    return index(words, positions=positions).run(folder / "in", folder / "index", quiet=True, **options).path


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("pages"), PAGES, SETTINGS)


def paths(folder, query):
    return [hit.path for hit in search(folder, query)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("wheel", ["river.txt", "mill.txt"]),
        ("WHEEL, grain!", ["mill.txt"]),
        ("wheel AND the grain", ["mill.txt"]),
        ("bread OR river", ["river.txt", "sub/50% rye.txt"]),
        ("turns bread OR river", ["river.txt"]),
        ("wheel -river", ["mill.txt"]),
        ("wheel -gr*", ["river.txt"]),
        ("grain*", ["sub/50% rye.txt", "mill.txt"]),
        ("well-kn*", ["mill.txt"]),
        ("turns -well-river", ["river.txt", "mill.txt"]),
        ("cafe\u0301", ["sub/50% rye.txt"]),
        ("(mill grain) OR bread", ["mill.txt", "sub/50% rye.txt"]),
        ("（mill grain） OR ( (bread) )", ["mill.txt", "sub/50% rye.txt"]),
        ("turns -(river wheel)", ["mill.txt"]),
        ("turns -(river OR mill)", []),
        ('(well-kn*) ("wheel" OR (the))', ["mill.txt"]),
        ("whee", []),
        ("wheel bread", []),
    ],
)
def test_queries(pages, query, expected):
    assert paths(pages, query) == expected


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "no word"),
        ("the", "stop words"),
        ("-wheel", "only leaves files out"),
        ("OR wheel", "each side"),
        ("mill OR OR wheel", "each side"),
        ("mill OR -wheel", "cannot join"),
        ("mill NOT wheel", "write -word"),
        ("(mill grain OR wheel", "do not pair up"),
        ("(mill OR grain)(wheel OR river)", "do not pair up"),
        ("mill(grain OR wheel)", "do not pair up"),
        ("(mill OR) wheel", "each side"),
        ("mill (-wheel)", "only leaves files out"),
        ("-(mill grain) OR wheel", "cannot join"),
        ("(" * 51 + "mill grain" + ")" * 51, "nested"),
        ("mill - wheel", "neither a word nor an option"),
        ("*", "neither a word nor an option"),
        ('"mill', "does not close"),
        ('"mill grinds"', "phrase.*--positions"),
    ],
)
def test_malformed_queries(pages, query, message):
    with pytest.raises(UsageError, match=message):
        search(pages, query)


def test_quotes_take_a_word_as_written(tmp_path):
    folder = indexed(tmp_path, {"a": 'char* -1 OR "hi"', "b": "chars 1 hi"})
    assert [paths(folder, query) for query in ('"char*"', '"-1"', '"OR"', '""hi""', '"-"*')] == [["a"]] * 5
    assert paths(folder, 'char* -"-1"') == ["b"]


def test_a_pattern_whose_words_hold_tabs_or_need_their_surroundings(tmp_path):
    folder = indexed(tmp_path, {"a": "<x\ty> <x>", "b": "<x> <x\x01>"}, Words(pattern="(?<=<)[^>]+"))
    assert [paths(folder, query) for query in ("x", '"x\ty"', "x\x01")] == [["a", "b"], ["a"], ["b"]]


def test_a_chinese_query_is_segmented(tmp_path):
    pytest.importorskip("rjieba")
    folder = indexed(tmp_path, {"甲": "我来到北京清华大学", "乙": "北京欢迎你"}, Words("chinese"))
    assert [paths(folder, query) for query in ("来到北京", "北京", "清华*")] == [["甲"], ["乙", "甲"], ["甲"]]


def test_brackets_that_form_no_group_belong_to_their_word(tmp_path):
    folder = indexed(tmp_path, {"a": "f(void) (void) g(x, (int)y :)", "b": "void f"})
    for query in "(void)", "f(void)", "g(x,", "(int)y", ":)", "((void) OR nothing)", "((int)y f(void))":
        assert paths(folder, query) == ["a"]


def test_a_chinese_word_is_found_inside_a_longer_one(tmp_path):
    pytest.importorskip("rjieba")
    files = {
        "甲": "我来到清华大学图书馆 part",
        "乙": "大学很大",
        "丙": "大学生在图书馆 art",
        "丁": "很大 学习",
    }
    folder = indexed(tmp_path, files, Words("chinese"), positions=True, reducers=7)
    assert sorted(paths(folder, "大学")) == sorted(paths(folder, '"大学"')) == sorted("甲乙丙")
    assert [paths(folder, query) for query in ('"大学图书馆"', '"来到清华"', "art", "很大 -大学")] == [
        ["甲"],
        ["甲"],
        ["丙"],
        ["丁"],
    ]
    assert paths(folder, '"来到 大学"') == paths(folder, '"清华 图书馆"') == []
    assert "大学\t乙-1\n" in output_text(folder)
    assert on_a_terminal(folder, "清华") == ["[甲]", "    我来到[清华大学]图书馆 part"]


def test_an_index_remembers_its_stems_and_accents(tmp_path):
    files = {"a": "Happy dogs were running to the Café", "b": "A dog runs", "c": "happen"}
    words = Words("words", lower=True, stem="english", fold_accents=True, stop_words=["the"])
    folder = indexed(tmp_path, files, words, positions=True)
    expected = {"RUN": "ab", "cafes": "a", "café": "a", "happy*": "a", "happ*": "ac", '"dogs running"': "b"}
    assert {query: "".join(sorted(paths(folder, query))) for query in expected} == expected
    assert on_a_terminal(folder, "happiness cafe") == ["[a]", "    [Happy] dogs were running to the [Café]"]


@pytest.mark.parametrize("seed", range(4))
def test_phrases_against_a_scan(seed, tmp_path, request):
    if seed % 2:
        request.getfixturevalue("tiny_limits")
    rng, vocabulary = random.Random(seed), ["a", "ab", "b", "c", "é", "the", *(f"w{n}" for n in range(9))]
    texts = {
        f"f {number}": rng.choices(vocabulary, range(15, 0, -1), k=rng.choice([0, 1, 9, 130, 400]))
        for number in range(25)
    }
    for name, text in texts.items():
        write(
            tmp_path / "in" / name, "".join(word + rng.choice([" ", " ", "\n", "\r\n\n "]) for word in text)
        )
    inputs = [tmp_path / "in" / name for name in rng.sample(sorted(texts), len(texts))]
    words, options = Words(stop_words=["the"]), {"reducers": seed + 1, "split_size": 100, "quiet": True}
    found = Index(index(words, positions=True).run(inputs, tmp_path / "index", **options).path)
    assert parts(tmp_path / "index") == parts(index(words).run(inputs, tmp_path / "plain", **options).path)
    longest = max(texts.values(), key=len)
    phrases = [rng.choices(vocabulary, k=rng.choice([2, 2, 3, 4])) for _ in range(150)]
    for phrase in [*phrases, longest, longest[100:]]:
        if "the" in (phrase[0], phrase[-1]):
            continue
        star = rng.choice(["", "", "*"])
        pattern = " ".join(r"\S+" if word == "the" else word for word in phrase) + r"\S*" * len(star)
        expected = {name for name, text in texts.items() if re.search(f" {pattern} ", f" {' '.join(text)} ")}
        assert {hit.path for hit in found.search(f'"{" ".join(phrase)}"{star}')} == expected


@pytest.mark.parametrize("workers", [1, 2])
def test_a_phrase_is_found_across_the_batches_of_a_large_file(workers, tmp_path):
    files = {"a": "w1 w0", "large": "".join(f"w{n}{' ' * 50}\n" for n in range(50_000)), "z": "w49999 w0"}
    found = Index(indexed(tmp_path, files, positions=True, workers=workers, split_size=1 << 18))
    for start in range(0, 50_000, 1000):
        phrase = " ".join(f"w{n}" for n in range(max(start - 1, 0), start + 1000))
        assert [hit.path for hit in found.search(f'"{phrase}"')] == ["large"]
    assert [hit.path for hit in found.search('"w49999 w0"')] == ["z"]


def test_an_excerpt_shows_a_phrase_across_a_line_end(tmp_path):
    text = "memory and barrier\n" * 300 + "x " * 50 + "a Memory\n\n   barrier, then\nmore\n"
    folder = indexed(tmp_path, {"a": text}, Words("words", lower=True), positions=True)
    assert on_a_terminal(folder, '"memory barrier"') == [
        "[a]",
        "    …" + "x " * 14 + "a [Memory] [barrier], then",
    ]


def test_positions_refuse_a_table_and_a_file_that_is_given_twice(tmp_path):
    path = write(tmp_path / "a.txt", "mill")
    assert "twice" in mapmill("index", "--positions", path, path, tmp_path / "out", expect=1).stderr
    with pytest.raises(UsageError, match="text format"):
        index(positions=True, output_format="csv")


@pytest.mark.parametrize("reducers", [1, 40])
def test_scores_are_those_of_an_independent_bm25(reducers, tmp_path):
    bm25s = pytest.importorskip("bm25s")
    rng = random.Random(reducers)
    texts = [[f"w{int(rng.paretovariate(0.7))}" for _ in range(rng.randrange(60))] for _ in range(50)]
    files = {f"d {number}": " ".join(text) for number, text in enumerate(texts)}
    ours = Index(indexed(tmp_path, files, reducers=reducers))
    theirs = bm25s.BM25(k1=1.2, b=0.75, method="lucene", dtype="float64")
    theirs.index(texts, show_progress=False)
    vocabulary = sorted({word for text in texts for word in text})
    for words in [*([word] for word in vocabulary), *(rng.sample(vocabulary, 3) for _ in range(20))]:
        expected = {name: score for name, score in zip(files, theirs.get_scores(words)) if score}
        hits = ours.search(" OR ".join(words))
        assert dict(hits) == pytest.approx(expected)
        assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.path))
        assert {hit.path for hit in ours.search(" ".join(words))} == {
            name for name, text in zip(files, texts) if set(words) <= set(text)
        }


@pytest.mark.filterwarnings("ignore:the index is stale")
def test_a_stored_index_of_version_1_opens(pages):
    assert search(STORED, "The WHEEL") == [
        ("river.txt", pytest.approx(0.477065, abs=1e-6)),
        ("mill.txt", pytest.approx(0.249123, abs=1e-6)),
    ]
    assert search(STORED, "grain* OR café") == search(pages, "grain* OR café")


def test_the_parts_are_written_as_version_1_wrote_them(pages):
    assert (pages / "part-r-00000").read_bytes() == (STORED / "part-r-00000").read_bytes()


def test_a_missing_last_part_is_noticed(tmp_path):
    folder = indexed(tmp_path, PAGES, reducers=2)
    (folder / "part-r-00001").unlink()
    with pytest.raises(UsageError, match="part-r-00001 is missing"):
        Index(folder)


def test_an_open_index_follows_a_rebuild(tmp_path):
    opened = Index(indexed(tmp_path, {"a": "mill", "b": "mill wheel"}))
    folder = indexed(tmp_path, {"a": "The long old Mill"}, SETTINGS, overwrite=True, reducers=3)
    assert opened.search("MILL") == search(folder, "mill")
    assert paths(folder, "mill") == ["b", "a"]


def test_an_index_of_empty_files_matches_nothing(tmp_path):
    assert search(indexed(tmp_path, {"a": ""}), "word") == []


def test_an_index_at_a_url_is_told_to_come_here():
    assert "copy its folder here" in mapmill("search", "memory://index", "mill", expect=2).stderr


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("_mapmill-index", None, "is not an index"),
        ("_mapmill-index", lambda data: data.replace(b'"version": 1', b'"version": 9'), "version 9"),
        ("_mapmill-index", lambda data: b'{"version": 3}\n\xff', "version 3"),
        ("_mapmill-index", lambda data: data[:-2], "damaged"),
        ("_mapmill-index", lambda data: b"", "damaged"),
        ("part-r-00000", None, "all its parts"),
        ("part-r-00000", lambda data: data[:-3], "damaged"),
        ("part-r-00000", lambda data: data.replace(b"\n", b"\r\n"), "damaged"),
        ("part-r-00000", lambda data: data.replace(b"mill.txt", b"other"), "damaged"),
    ],
)
def test_a_folder_that_is_no_whole_index(name, change, message, tmp_path):
    path = shutil.copytree(STORED, tmp_path / "index") / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(UsageError, match=message):
        search(path.parent, "wheel")


@pytest.mark.parametrize(
    "options", [{"output_format": "sequencefile"}, {"output_format": "csv"}, {"compress": "gz"}]
)
def test_only_plain_text_parts_are_searched(options, tmp_path):
    with pytest.raises(UsageError, match=r"text format|uncompressed"):
        search(indexed(tmp_path, PAGES, **options), "wheel")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_name_cannot_break_its_line(tmp_path):
    folder = indexed(tmp_path, {"a\tb\n页": "word"})
    assert mapmill("search", folder, "word", env={"LC_ALL": "C"}).stdout.split("\t")[0] == "a%09b%0A页"
    assert json.loads(mapmill("search", "--json", folder, "word").stdout)["path"] == "a\tb\n页"


def test_the_command(pages):
    assert mapmill("search", pages, "wheel").stdout == "river.txt\t0.4771\nmill.txt\t0.2491\n"
    assert mapmill("search", pages, "wheel", "-river", "-hill").stdout == "mill.txt\t0.2491\n"
    best = json.loads(mapmill("search", "--top", 1, "--json", pages, "wheel").stdout)
    assert best == {"path": "river.txt", "score": search(pages, "wheel")[0].score}
    nothing = mapmill("search", pages, "absent", expect=1)
    assert nothing.stdout + nothing.stderr == ""
    assert "no such folder" in mapmill("search", pages / "absent", "wheel", expect=2).stderr
    assert "give its folder" in mapmill("search", pages / "part-r-00000", "wheel", expect=2).stderr
    assert (
        "--tpo is neither a word nor an option" in mapmill("search", pages, "wheel", "--tpo", expect=2).stderr
    )


def test_a_closed_pipe_ends_a_search_quietly_as_windows_reports_it(pages):
    program = """if True:
        import errno, sys
        from mapmill.cli import main, search
        import mapmill.jobs.search

        def closed_pipe(*arguments, **options):
            sys.platform = "win32"
            raise OSError(errno.EINVAL, "Invalid argument")

        search.open = closed_pipe
        main()
    """
    assert python("-c", program, "search", pages, "wheel", expect=1).stderr == ""


def test_a_search_imports_nothing_heavy(pages):
    imports = python("-X", "importtime", "-m", "mapmill", "search", pages, "wheel").stderr
    assert "mapmill.jobs.search.catalog" in imports
    assert not any(name in imports for name in ("numpy", "rich", "mapmill.runtime"))


def on_a_terminal(*arguments):
    pytest.importorskip("termios")
    screen, terminal = os.openpty()
    environment = os.environ | {"NO_COLOR": ""}
    subprocess.run([*MAPMILL, "search", *arguments], stdout=terminal, env=environment, check=True)
    os.write(terminal, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    text = (
        shown[:-1].decode().replace("\x1b[31m\x1b[1m", "[").replace("\x1b[35m", "[").replace("\x1b[0m", "]")
    )
    return [line.split("\t")[0] for line in text.splitlines()]


def test_an_index_and_its_input_move_together(tmp_path):
    indexed(tmp_path / "old", {"a": "the mill"})
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert on_a_terminal(moved / "index", "mill") == ["[a]", "    the [mill]"]
    assert on_a_terminal((moved / "index").rename(tmp_path / "alone"), "mill") == ["[a]"]


def test_a_line_never_comes_from_another_file_of_that_name(tmp_path):
    write(tmp_path / "a/y", "mill not indexed")
    files = [write(tmp_path / "a/x", "mill one"), write(tmp_path / "b/y", "mill two")]
    folder = index().run(files, tmp_path / "index", quiet=True).path
    assert on_a_terminal(folder, "mill") == ["[x]", "    [mill] one", "[y]", "    [mill] two"]
    files[1].unlink()
    assert "stale: y has been deleted" in mapmill("search", folder, "mill").stderr


@pytest.mark.parametrize("packed", [None, "zip", "gztar"])
def test_an_excerpt_is_decoded_as_its_file_was(packed, tmp_path):
    line = "我来到北京清华大学，今天天气很好。 mill"
    write(tmp_path / "in/a.txt", f"我们一起去图书馆看书，学习计算机科学。\r\n{line} a<b".encode("gbk"))
    write(tmp_path / "in/sub/b.gz", gzip.compress(f"<p>{line}".encode("utf-16")))
    write(tmp_path / "in/sub/c.html", '<meta charset="koi8-r"><p>мир <b>mill</b>'.encode("koi8-r"))
    source = shutil.make_archive(tmp_path / "data", packed, tmp_path / "in") if packed else tmp_path / "in"
    folder = index(Words(html=True)).run(source, tmp_path / "index", encoding="auto", quiet=True).path
    shown, marked = on_a_terminal(folder, "mill"), line.replace("mill", "[mill]")
    assert dict(zip(shown[::2], map(str.strip, shown[1::2]))) == {
        "[a.txt]": f"{marked} a<b",
        "[sub/b.gz]": marked,
        "[sub/c.html]": "мир [mill]",
    }


def test_a_terminal_shows_the_best_line_of_each_file(tmp_path):
    files = {
        "a.html": "<p>mill millstone</p><p>  The <b>Mi</b>ll \x1b[2J wheels</p>".encode("utf-16"),
        "b.GZ": gzip.compress(("x " * 99 + "wheel mill" + " y" * 99).encode("utf-16")),
        "gone": ("mill wheel" + " z" * 999).encode("utf-16"),
    }
    folder = indexed(tmp_path, files, Words("words", lower=True, html=True), encoding="utf-16")
    (tmp_path / "in/gone").unlink()
    assert on_a_terminal(folder, "mill wheel*") == [
        "[a.html]",
        "    The [Mill]  [2J [wheels]",
        "[b.GZ]",
        "    …" + "x " * 15 + "[wheel] [mill]" + " y" * 17 + "…",
        "[gone]",
    ]


@pytest.mark.parametrize("query", ["a !b", "a －b", "a –b", "a|b", "a || b", "a*b", "*b", "“a b”"])
def test_a_mark_that_looks_like_an_operator_is_not_dropped(query):
    with pytest.raises(UsageError, match="as it is, write"):
        parse(query, Words("words"))
    assert [word.text for word in wanted_words(parse(query, Words()))] == sorted(query.split())
    assert wanted_words(parse('"a|b" “b”', Words("words"))) == [Word("a"), Word("b")]


def test_damage_to_an_index_is_told_or_does_not_change_the_answer(tmp_path):
    rng = random.Random(0)
    words = [f"word{number}" for number in range(3000)]
    files = {f"{number}.txt": " ".join(rng.choices(words, k=1500)) for number in range(8)}
    folder = indexed(tmp_path, files, reducers=2)
    queries = ["a", "word0", "word1*", "word999", "z", *rng.sample(words, 30)]
    right = {query: search(folder, query) for query in queries}
    changes = {
        "a count": lambda data, at: (
            data[:at] + data[at:].replace(b"-1", b"-2", 1).replace(b"1500", b"1501", 1)
        ),
        "a sector": lambda data, at: data[:at] + bytes(len(data[at : at + 512])) + data[at + 512 :],
        "the last lines": lambda data, at: data[: data.rfind(b"\n", 0, at) + 1],
        "everything": lambda data, at: b"",
    }
    for name in "part-r-00000", "part-r-00001", "_mapmill-index":
        whole = (folder / name).read_bytes()
        for change in changes.values():
            write(folder / name, change(whole, rng.randrange(len(whole) - 20)))
            refused = 0
            for query in queries:
                try:
                    assert search(folder, query) == right[query]
                except UsageError as error:
                    refused += "is damaged" in str(error)
            assert refused
        write(folder / name, whole)


@pytest.mark.parametrize("spread", [0.001, 10])
def test_a_long_list_of_hits_shows_each_score_rounded_as_a_short_one_does(spread):
    chance = random.Random(1)
    ties = [n / 100_000 + slip for n in range(0, 100, 5) for slip in (-1e-7, -1e-19, 0, 1e-19, 1e-7)]
    scores = sorted([*map(abs, ties), *(chance.random() * spread for _ in range(500))], reverse=True)
    names = list(map(str, range(len(scores))))
    assert _lines(names, scores) == "".join(f"{name}\t{score:.4f}\n" for name, score in zip(names, scores))
