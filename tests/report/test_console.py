import contextlib
import os
import re
import subprocess

import pytest
from support import MAPMILL, mapmill, write

SLOW_JOB = """
import time
from mapmill import Job, Mapper

class Slow(Mapper):
    def map(self, offset, line):
        time.sleep(0.2)
        self.context.count("Lines", "odd\\x1b[2J", 1000)
        yield line, "[bold]"

job = Job(mapper=Slow).then(Job())
"""


@pytest.fixture
def arguments(tmp_path):
    for name in "ab":
        write(tmp_path / "in" / name, name)
    return "run", write(tmp_path / "slow.py", SLOW_JOB), tmp_path / "in", "-", "--workers", "1"


def test_off_a_terminal_there_is_only_the_summary(arguments):
    summary, counter = mapmill(*arguments).stderr.splitlines()
    assert re.fullmatch(r"Read 2 records \(2 files, 2 B\) and wrote 2 in [\d.]+ s\.", summary)
    assert counter == r"  Lines: odd\x1b[2J = 2,000"
    assert mapmill(*arguments, "--quiet").stderr == ""


def test_a_terminal_gets_a_bar_that_makes_way_for_the_trace(arguments):
    ours, theirs = pytest.importorskip("pty").openpty()
    command, shown = [*MAPMILL, *arguments, "--trace"], b""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as job:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # Linux's end of file.
            while data := terminal.read(4096):
                shown += data
        assert job.stdout.read() == b"a\t[bold]\nb\t[bold]\n"
    text = shown.decode()
    assert "step 1/2 reduce" in text
    assert "\x1b" not in text[text.index("Step 1 of 2") : text.index("('b', '[bold]')\r\n+---")]
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l")  # The cursor is back.
