"""Ctrl-C and SIGTERM end a job that would never end by itself, and it leaves nothing behind."""

import os
import re
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from support import MAPMILL, python, write

from mapmill import Job, JobError, Mapper
from mapmill.columns import Text, patterns
from mapmill.kernels import kernel

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
BACKTRACKING = r"(?:\w+ ?)+;"
HARD_LINE = "a" * 45 + " " + "b" * 20 + "!;"
HEAD = f"""
import re, time
from mapmill import Job, Mapper, Sum
from mapmill.jobs.wordcount import Words, wordcount
PATTERN = re.compile({BACKTRACKING!r})
"""
BATCH_STEP = """
class Stuck(Mapper):
    def map_batch(self, keys, lines):
        {}
        yield lines, keys
job = Job(Stuck)
"""
STUCK = {
    "built-in pattern": f"job = wordcount(Words(pattern={BACKTRACKING!r}))",
    "pattern on columns": """
def mapper(offset, line):
    for word in PATTERN.findall(line):
        yield word, 1
job = Job(mapper, reducer=Sum)
""",
    "pattern in a batch step": BATCH_STEP.format("list(map(PATTERN.findall, lines))"),
    "loop in a batch step": BATCH_STEP.format("while True: pass"),
    "sleep in a batch step": BATCH_STEP.format("time.sleep(600)"),
}
# Each is on the calling thread, where it gets the exception itself.
SWALLOWING = {
    "once": "try: time.sleep(600)\n    except: pass",
    "in a loop": "while True:\n        try: time.sleep(600)\n        except: continue",
    "kept": "try: time.sleep(600 * (not KEPT))\n    except BaseException as error: KEPT.append(error)",
}
# Says when the job's tasks have begun, and that the caller gets its exception and lives on.
CALLER = """
import sys
from job import job
def listener(event):
    if type(event).__name__ == "PhaseStarted":
        print("started", file=sys.__stdout__, flush=True)
try:
    job.run("in.txt", "out", workers=int(sys.argv[1]), quiet=True, listeners=[listener])
except KeyboardInterrupt:
    print("caught")
"""


def start(command, folder):
    # A shell's background job ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return psutil.Popen(command, cwd=folder, text=True, start_new_session=True, **pipes)


def signalled(process, name, times=1):
    """What it prints before it ends."""
    try:
        for _ in range(times):
            os.killpg(process.pid, getattr(signal, name))
            time.sleep(0.1)
        return process.communicate(timeout=30)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def stuck_caller(folder, source, workers, seconds):
    write(folder / "job.py", HEAD + source)
    process = start([sys.executable, "-c", CALLER, str(workers)], folder)
    assert process.stdout.readline() == "started\n"
    time.sleep(seconds)
    return process


def leftovers(folder, scratch):
    return [*folder.glob(".*"), *folder.glob("out"), *scratch.glob("mapmill-*/*")]


@posix_only
@pytest.mark.parametrize("trouble", STUCK)
def test_a_library_call_gets_its_interrupt(tmp_path, scratch, trouble):
    # The hard line comes last, since the planner tries the first batch on the calling thread.
    write(tmp_path / "in.txt", "hello big world;\n" * 100_000 + HARD_LINE)
    process = stuck_caller(tmp_path, STUCK[trouble], 2, 2)
    assert signalled(process, "SIGINT") == ("caught\n", "")
    assert not leftovers(tmp_path, scratch)


@posix_only
@pytest.mark.parametrize(("name", "printed", "code"), [("SIGINT", "caught\n", 0), ("SIGTERM", "", 143)])
@pytest.mark.parametrize("manner", SWALLOWING)
def test_a_bare_except_does_not_keep_a_job_alive(tmp_path, scratch, manner, name, printed, code):
    write(tmp_path / "in.txt", "a\nb\nc\n")
    source = f"KEPT = []\ndef m(_, line):\n    {SWALLOWING[manner]}\n    yield line, 1\njob = Job(m)"
    process = stuck_caller(tmp_path, source, 1, 0.5)
    assert signalled(process, name) == (printed, "")
    assert process.returncode == code
    assert not leftovers(tmp_path, scratch)


@posix_only
def test_pressing_again_does_not_cut_the_cleaning_up_short(tmp_path, scratch):
    write(tmp_path / "job.py", HEAD + BATCH_STEP.format("print('started'); time.sleep(600)"))
    write(tmp_path / "in.txt", "a\n")
    process = start([*MAPMILL, "run", "job.py", "in.txt", "out", "--workers=2"], tmp_path)
    assert process.stderr.readline() == "started\n"
    assert signalled(process, "SIGINT", times=4)[1].strip() == "mapmill: interrupted"
    assert process.returncode == 130
    assert not leftovers(tmp_path, scratch)


def test_a_failure_ends_a_task_that_loops_on_another_thread():
    class Stuck(Mapper):
        def map_batch(self, keys, lines):
            while lines[0] == "loop":
                pass
            time.sleep(0.2)
            yield lines, [int(lines[0])]

    with pytest.raises(JobError, match="ValueError"):
        Job(Stuck).collect({"a": ["bad"], "b": ["loop"]}, workers=2)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("mapmill")]


def test_the_kernel_leaves_a_row_to_re_when_every_start_backtracks_a_little(monkeypatch):
    monkeypatch.setattr(kernel, "mode", "compiled")
    rows = Text.from_list(["ab;", ("a" * 12 + "!") * 100, "a" * 5000, "cd;"])
    found = patterns.by_kernel(rows, re.compile(BACKTRACKING), "findall")
    assert found.unsettled.tolist() == [False, True, True, False]
    assert patterns.by_kernel(rows, re.compile(r"\w+;"), "findall").unsettled.tolist() == [0, 0, 1, 0]


def test_data_that_ends_too_soon_is_not_called_an_interruption(tmp_path):
    script = """
import mapmill.cli, mapmill.runtime.driver as driver
def fail(*_): raise EOFError("Ran out of input")
driver.Driver._execute = fail
mapmill.cli.main()
"""
    done = python("-c", script, "wordcount", write(tmp_path / "in.txt", "a"), "-", expect=1)
    assert "Ran out of input" in done.stderr
    assert "interrupted" not in done.stderr
