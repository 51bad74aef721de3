import random
from collections import Counter

import pytest
from support import mapmill, output_text, shared, write

from mapmill.jobs.wordcount import wordcount


def test_the_classic_case(tmp_path):
    case = shared("cases/wordcount")
    mapmill("wordcount", case / "input", tmp_path / "out")
    assert output_text(tmp_path / "out") == (case / "expected.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("top", [1, 7, 60, 10**30])
def test_top_is_most_frequent_first_and_ties_by_word(top, tiny_limits):
    rng = random.Random(1)
    lines = [f"w{int(rng.paretovariate(0.5)) % 300}" for _ in range(1500)]
    expected = sorted(Counter(lines).items(), key=lambda pair: (-pair[1], pair[0]))[:top]
    assert wordcount(top=top).collect(lines, split_size=2000) == expected


def test_top_from_the_command_line(tmp_path):
    text = write(tmp_path / "a.txt", "The mill, the MILL and the wheel's wheel.\n")
    stop = write(tmp_path / "stop.txt", "The\n")
    flags = "--tokens", "letters", "--lower", "--stop-words", stop, "--top", 3, "--reducers", 4
    assert mapmill("wordcount", *flags, text, "-").stdout == "mill\t2\nwheel\t2\nand\t1\n"
