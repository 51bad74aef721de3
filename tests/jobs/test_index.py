import os
import random
import sys
from collections import Counter, defaultdict

import pytest
from support import mapmill, output_text, shared, write

from mapmill.jobs.index import index
from mapmill.jobs.words import Words


def test_the_classic_case(tmp_path):
    case = shared("cases/index-dashed")
    mapmill("index", case / "input", tmp_path / "out")
    assert output_text(tmp_path / "out") == (case / "expected.txt").read_text(encoding="utf-8")


def test_files_are_named_by_their_path_below_the_input(tmp_path):
    for name in "b/index.html", "a/index.html", "top.html":
        write(tmp_path / "site" / name, "word\n")
    result = index().run(tmp_path / "site", tmp_path / "out")
    assert list(result.pairs()) == [("word", "a/index.html-1 b/index.html-1 top.html-1")]


def test_two_inputs_with_the_same_names_stay_apart_and_sorted(tmp_path):
    write(tmp_path / "new/index.html", "word word\n")
    write(tmp_path / "old/index.html", "word\n")
    result = index().run([tmp_path / "old", tmp_path / "new"], tmp_path / "out")
    assert list(result.pairs()) == [("word", "new/index.html-2 old/index.html-1")]


def test_hyphens_are_safe_and_spaces_are_escaped():
    files = {"my-notes-2": [" well-known -1"], "50% off\u3000\t页.txt": ["well-known"]}
    assert index().collect(files) == [
        ("-1", "my-notes-2-1"),
        ("well-known", "50%25%20off%E3%80%80%09页.txt-1 my-notes-2-1"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_a_name_that_is_not_unicode_is_escaped(tmp_path):
    write(tmp_path / "in" / os.fsdecode(b"caf\xe9"), "word\n")
    assert list(index().run(tmp_path / "in", tmp_path / "out").pairs()) == [("word", "caf%E9-1")]


def test_accents_and_word_settings():
    files = {"a": ["Cafe\u0301, the café"], "b": ["the"], "c": ["<p>CAF&Eacute;</p>"]}
    words = Words("letters", lower=True, stop_words=["the"], html=True)
    assert index(words).collect(files) == [("café", "a-2 c-1")]


def expected_index(files):
    postings = defaultdict(list)
    for name in sorted(files):
        for word, count in Counter(" ".join(files[name]).split()).items():
            postings[word].append(f"{name}-{count}")
    return [(word, " ".join(postings[word])) for word in sorted(postings)]


@pytest.mark.parametrize("reducers", [1, 3, 50])
def test_against_a_model_with_spills(reducers, tiny_limits):
    rng = random.Random(reducers)
    files = {
        f"f{rng.randrange(999)}": [f"hot w{rng.randrange(40)}" for _ in range(rng.choice([0, 1, 30]))]
        for _ in range(90)
    }
    assert sorted(index().collect(files, reducers=reducers, split_size=100)) == expected_index(files)


def test_a_file_that_spans_batches_and_tasks_has_one_posting(tmp_path):
    files = {"a": ["x"], "big": [f"x w{n % 7} filler-filler-filler" for n in range(120_000)], "c": ["x w1"]}
    for name, lines in files.items():
        write(tmp_path / "in" / name, "\n".join(lines))
    outputs = []
    for workers in 1, 2:
        result = index().run(tmp_path / "in", tmp_path / f"out{workers}", workers=workers)
        assert list(result.pairs()) == expected_index(files)
        outputs.append({path.name: path.read_bytes() for path in result.path.iterdir()})
    assert outputs[0] == outputs[1]
    assert outputs[0]["_mapmill-index"].endswith(b"\na big c\n1 360000 2\n\n")
