"""Things fail, in real processes, and nothing is lost."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import FRAMEWORK, MAPMILL, mapmill, output_text, parts, python, run, write

from mapmill import InputError, Job, JobError, Mapper, OutputError, Reducer, Sum, storage

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
EXPECTED = "".join(f"w{n}\t10\n" for n in range(8))


@pytest.fixture
def source(tmp_path):
    for n in range(8):
        write(tmp_path / f"in/{n}.txt", f"w{n}\n" * 10)
    return tmp_path / "in"


def attempts_so_far(folder):
    """Note one more attempt, in a way that outlives its process."""
    folder.mkdir(exist_ok=True)
    (folder / os.urandom(4).hex()).touch()
    return len(os.listdir(folder))


def troubled(folder, trouble, times):
    """A word count whose mapper, at w3, and reducer, at w5, each meet trouble so many times."""

    class Words(Mapper):
        def map(self, offset, line):
            self.context.count("test", "lines")
            yield line, 1
            if (line, offset) == ("w3", 12) and attempts_so_far(folder / "map") <= times:
                trouble()

    class Total(Reducer):
        def reduce(self, word, counts):
            yield word, sum(counts)
            if word == "w5" and attempts_so_far(folder / "reduce") <= times:
                trouble()

    return Job(mapper=Words, reducer=Total)


@pytest.mark.parametrize(
    ("trouble", "times", "options"),
    [
        (lambda: psutil.Process().kill(), 3, {}),
        (lambda: __import__("faulthandler")._sigsegv(), 1, {}),
        (lambda: time.sleep(600), 1, {"task_timeout": 3}),
    ],
    ids=["killed", "crashed", "hung"],
)
def test_a_lost_task_is_retried_with_the_same_result(source, tmp_path, trouble, times, options):
    result = troubled(tmp_path, trouble, times).run(source, tmp_path / "out", workers=2, **options)
    assert output_text(result.path) == EXPECTED
    assert result.counters["Job Counters"]["Retried tasks"] >= 2 * times
    records = result.counters[FRAMEWORK]
    assert (
        result.counters["test"]["lines"],
        records["Map input records"],
        records["Reduce output records"],
    ) == (80, 80, 8)


def test_a_task_gets_four_attempts(source, tmp_path):
    with pytest.raises(JobError, match=r"3\.txt\) failed 4 times; the last time, its worker died"):
        troubled(tmp_path, lambda: os._exit(3), 99).run(source, tmp_path / "out", workers=2)
    assert len(os.listdir(tmp_path / "map")) == 4
    assert not (tmp_path / "out").exists()


def test_an_exception_is_not_retried(source, tmp_path):
    with pytest.raises(JobError, match="ZeroDivisionError"):
        troubled(tmp_path, lambda: 1 / 0, 99).run(source, tmp_path / "out", workers=2)
    assert len(os.listdir(tmp_path / "map")) == 1


@pytest.mark.parametrize("content", ["w0\n" * 11, "w0\n"])
def test_an_input_that_changes_size_fails_the_job(source, tmp_path, content):
    job = troubled(tmp_path, lambda: (source / "7.txt").write_text(content), 1)
    with pytest.raises(InputError, match=r"7\.txt changed while"):
        job.run(source, tmp_path / "out")
    assert not (tmp_path / "out").exists()


# Waits at the step and word that a file in `gates` is named after, and notes in `log` what it has worked on.
GATED = """
import os, time
from mapmill import Job, Sum
import settings

def note(step, word):
    with open("log", "a") as log:
        log.write(f"{step} {word}\\n")
    while os.path.exists(f"gates/{step} {word}"):
        open("waiting", "w").close()
        time.sleep(0.05)

def first(offset, line):
    note(1, line)
    yield line, settings.WEIGHT * int(open("weight.txt").read()) * int(os.environ.get("TEST_WEIGHT", 1))

def second(word, count):
    note(2, word)
    yield word, count

job = Job(mapper=first, reducer=Sum, files=["side.txt", "bin/tool.py"]).then(Job(mapper=second))
"""
OTHER_FILES = {
    "weight.txt": "1",
    "bin/tool.py": "import near",
    "bin/near.py": "from far import x",
    "bin/far/x.py": "A = 1",
}


class Gated:
    def __init__(self, folder):
        self.folder, self.command = folder, ["run", "job.py", "in", "out", "--workers=2"]
        for name, text in (
            {"job.py": GATED, "settings.py": "WEIGHT = 1", "side.txt": "a"} | OTHER_FILES
        ).items():
            write(folder / name, text)

    def start(self, gate, *flags):
        write(self.folder / "gates" / gate, "")
        # A shell's background job ignores Ctrl-C, and its children would too.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.driver = psutil.Popen(
            [*MAPMILL, *self.command, *flags],
            cwd=self.folder,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        wait_until(lambda: (self.folder / "waiting").exists())
        self.children = self.driver.children(recursive=True)
        assert self.children

    def open_gate(self):
        shutil.rmtree(self.folder / "gates", ignore_errors=True)

    def ended(self):
        """Its stderr, once it and all that it started are gone."""
        errors = self.driver.communicate(timeout=60)[1]
        wait_until(lambda: not any(map(is_alive, self.children)))
        self.open_gate()
        for name in ("log", "waiting"):
            (self.folder / name).unlink(missing_ok=True)
        return errors

    def worked_on(self):
        return set((self.folder / "log").read_text().splitlines())


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def leftovers(folder, scratch):
    return [*folder.glob(".*"), *scratch.glob("mapmill-*/*")]


@pytest.fixture
def gated(source, tmp_path):
    job = Gated(tmp_path)
    yield job
    if job.driver.poll() is None:
        job.driver.kill()


@posix_only
@pytest.mark.parametrize(
    ("name", "code", "message"), [("SIGINT", 130, "interrupted"), ("SIGTERM", 143, "terminated")]
)
@pytest.mark.parametrize("whole_group", [True, False])
def test_a_signal_leaves_the_old_output_and_nothing_else(
    gated, tmp_path, scratch, name, code, message, whole_group
):
    write(tmp_path / "out/part-r-00000", "old\n")
    gated.start("1 w5", "--overwrite")
    (os.killpg if whole_group else os.kill)(gated.driver.pid, getattr(signal, name))
    assert gated.ended().strip() == f"mapmill: {message}"
    assert gated.driver.returncode == code
    assert parts(tmp_path / "out") == {"part-r-00000": b"old\n"}
    assert not leftovers(tmp_path, scratch)


def kill_once_tasks_are_saved(gated, scratch, gate, saved):
    gated.start(gate)
    wait_until(lambda: len(list(scratch.glob(f"mapmill-*/*/{saved}*"))) >= (7 if saved == "task" else 1))
    gated.driver.kill()
    gated.ended()


@pytest.mark.parametrize(("gate", "saved"), [("1 w5", "task"), ("2 w5", "steps")])
def test_resume_reuses_finished_tasks_and_steps(gated, tmp_path, scratch, gate, saved):
    kill_once_tasks_are_saved(gated, scratch, gate, saved)
    assert sys.platform == "win32" or next(scratch.glob("mapmill-*")).stat().st_mode & 0o777 == 0o700
    done = mapmill(*gated.command, "--resume", cwd=tmp_path)
    assert output_text(tmp_path / "out") == EXPECTED
    assert "Read 80 records" in done.stderr
    assert {work for work in gated.worked_on() if work.startswith("1")} == (
        {"1 w5"} if saved == "task" else set()
    )
    assert not leftovers(tmp_path, scratch)


@pytest.mark.skipif(sys.platform == "darwin", reason="a process's start moves with the clock")
def test_resume_when_another_process_has_the_dead_drivers_number(gated, tmp_path, scratch):
    kill_once_tasks_are_saved(gated, scratch, "1 w5", "task")
    for path in leftovers(tmp_path, scratch):
        path.rename(path.with_name(path.name.replace(f"-{gated.driver.pid}-", f"-{os.getpid()}-")))
    mapmill(*gated.command, "--resume", cwd=tmp_path)
    assert {work for work in gated.worked_on() if work.startswith("1")} == {"1 w5"}
    assert not leftovers(tmp_path, scratch)


def needs_namespaces(*flags):
    """A command's prefix, which gives it namespaces of its own."""
    if not shutil.which("unshare") or subprocess.run(["unshare", *flags, "true"]).returncode:
        pytest.skip("needs Linux's namespaces")
    return ["unshare", *flags]


def test_a_run_in_a_container_leaves_a_live_run_of_its_host_alone(source, tmp_path, request):
    container, gated = needs_namespaces("-rpf", "--mount-proc"), request.getfixturevalue("gated")
    gated.start("2 w5", "--overwrite")
    run([*container, *MAPMILL, "wordcount", "in", "out"], cwd=tmp_path)
    gated.open_gate()
    errors = gated.ended()
    assert gated.driver.returncode == 0, errors
    assert output_text(tmp_path / "out") == EXPECTED


def test_an_output_that_lost_a_staged_part_is_not_published(source, tmp_path):
    def tidy(event):
        if type(event).__name__ == "StepFinished":
            next(tmp_path.glob(".out.*/part-r-00000")).unlink()

    with pytest.raises(OutputError, match="part-r-00000 was removed"):
        Job(reducers=2).run(source, tmp_path / "out", listeners=[tidy])
    assert not (tmp_path / "out").exists()


def test_a_mount_point_as_the_output_is_refused_before_any_work(source, tmp_path):
    script = 'mkdir out && mount -t tmpfs none out && "$@" wordcount in out --overwrite'
    done = run([*needs_namespaces("-rm"), "sh", "-c", script, "sh", *MAPMILL], 2, cwd=tmp_path)
    assert "out is a mount point, which cannot be replaced: use out/out" in done.stderr


def test_windows_waits_for_a_scanner_that_holds_a_new_file(source, tmp_path, monkeypatch):
    rename, seen = os.rename, set()

    def refusing_at_first(*paths):
        if paths not in seen:
            seen.add(paths)
            raise PermissionError(13, "Access is denied")
        rename(*paths)

    write(tmp_path / "out/desktop.ini", "")
    monkeypatch.setattr(storage.local, "_IS_WINDOWS", True)
    monkeypatch.setattr(os, "rename", refusing_at_first)
    Job(mapper=lambda _, line: [(line, 1)], reducer=Sum).run(source, tmp_path / "out", overwrite=True)
    assert output_text(tmp_path / "out") == EXPECTED


def test_workers_need_no_console(source, tmp_path, monkeypatch):
    """pythonw.exe starts with no standard streams."""
    site = write(tmp_path / "site/sitecustomize.py", "import sys; sys.stdout = sys.stderr = None")
    monkeypatch.setenv("PYTHONPATH", str(site.parent), prepend=os.pathsep)
    result = troubled(tmp_path, lambda: print("磨坊"), 1).run(source, tmp_path / "out", workers=2)
    assert output_text(result.path) == EXPECTED


GATED_MRJOB = """
from mrjob.job import MRJob
from job import note

class Count(MRJob):
    def mapper(self, _, line):
        with contextlib.chdir(HOME):
            note(1, line)
        yield line, 1
"""


def test_an_mrjob_job_resumes(gated, tmp_path, scratch):
    write(tmp_path / "count.py", f"import contextlib\nHOME = {str(tmp_path)!r}{GATED_MRJOB}")
    gated.command[1] = "count.py"
    kill_once_tasks_are_saved(gated, scratch, "1 w5", "task")
    mapmill(*gated.command, "--resume", cwd=tmp_path)
    assert gated.worked_on() == {"1 w5"}


GATED_SCRIPT = """
import os, sys, time
while os.path.exists("gates"):
    open("waiting", "w").close()
    time.sleep(0.05)
sys.stdout.write(sys.stdin.read())
"""


@pytest.mark.parametrize("word", ["old", "new"])
def test_a_streaming_job_resumes_only_with_the_same_script(gated, tmp_path, scratch, word):
    write(tmp_path / "r.py", GATED_SCRIPT)
    write(tmp_path / "m.py", "import sys\nfor _ in sys.stdin: print('old')")
    gated.command = ["stream", "-input", "in", "-output", "out", "-mapper", f'"{sys.executable}" m.py']
    gated.command += ["-reducer", f'"{sys.executable}" r.py', "--task-timeout=99"]
    kill_once_tasks_are_saved(gated, scratch, "reduce", "task-")
    write(tmp_path / "m.py", (tmp_path / "m.py").read_text().replace("old", word))
    assert ("afresh" in mapmill(*gated.command, "--resume", cwd=tmp_path).stderr) == (word == "new")
    assert output_text(tmp_path / "out").split() == [word] * 80


CHANGES = {
    "input time": lambda folder: os.utime(folder / "in/0.txt", (1, 1)),
    "job": lambda folder: write(
        folder / "job.py", GATED.replace("yield word, count", "yield word, count + 0")
    ),
    "module": lambda folder: write(folder / "settings.py", "WEIGHT = 2 - 1"),
    "side file": lambda folder: write(folder / "side.txt", "b"),
    "side script's module": lambda folder: write(folder / "bin/far/x.py", "A = 2"),
    "file that a step opens": lambda folder: write(folder / "weight.txt", "01"),
    "environment": None,
    "setting": lambda folder: ["-Dcolour=red"],
    "no flag": None,
}


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_is_reused_after_a_change(gated, tmp_path, scratch, change):
    kill_once_tasks_are_saved(gated, scratch, "1 w5", "task")
    flags = CHANGES[change] and CHANGES[change](tmp_path)
    mapmill(
        *gated.command,
        *["--resume"] * (change != "no flag"),
        *flags if change == "setting" else (),
        env={"TEST_WEIGHT": "01"} if change == "environment" else None,
        cwd=tmp_path,
    )
    assert len(gated.worked_on()) == 16
    assert output_text(tmp_path / "out") == EXPECTED
    assert not leftovers(tmp_path, scratch)


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_runs_aimed_at_one_output_one_wins_whole(gated, tmp_path, scratch, overwrite):
    gated.start("2 w5", *["--overwrite"] * overwrite)
    mapmill("wordcount", "in/0.txt", "out", "--reducers=3", cwd=tmp_path)
    gated.open_gate()
    errors = gated.ended()
    assert (gated.driver.returncode == 0, "already exists" in errors) == (overwrite, not overwrite), errors
    assert (len(parts(tmp_path / "out")), output_text(tmp_path / "out")) == (
        (1, EXPECTED) if overwrite else (3, "w0\t10\n")
    )
    assert not leftovers(tmp_path, scratch)


@pytest.mark.parametrize(("renames", "survivor"), [(1, "old\n"), (2, "0\tw0\n"), (3, "0\tw0\n")])
def test_a_swap_that_was_cut_short_is_repaired_by_the_next_run(tmp_path, scratch, renames, survivor):
    write(tmp_path / "out/part-r-00000", "old\n")
    write(tmp_path / "in.txt", "w0")
    dying = f"""
import os, mapmill
rename, done = os.rename, []
def rename_then_die(*paths):
    done.append(rename(*paths))
    if len(done) == {renames}:
        os._exit(9)
os.rename = rename_then_die
mapmill.Job().run("in.txt", "out", overwrite=True)
"""
    python("-c", dying, cwd=tmp_path, expect=9)
    assert "already exists" in mapmill("wordcount", "in.txt", "out", cwd=tmp_path, expect=1).stderr
    assert output_text(tmp_path / "out") == survivor
    assert not leftovers(tmp_path, scratch)


@pytest.mark.parametrize(
    ("content", "reason"),
    [("notes.txt", "no job wrote"), ("sub/part-r-00000", "no job wrote"), (None, "holds the input")],
)
def test_overwrite_refuses_what_it_must_not_delete(source, tmp_path, content, reason):
    kept = write(tmp_path / "out" / (content or "part-r-00000"), "precious")
    with pytest.raises(OutputError, match=reason):
        Job().run(source if content else tmp_path / "out", tmp_path / "out", overwrite=True)
    assert kept.read_text() == "precious"


@pytest.mark.parametrize("full", ["output", "scratch"])
def test_a_full_disk_is_named_and_the_old_output_stays(tmp_path, full):
    """The small disk is a tmpfs in a mount namespace of the test's own."""
    write(tmp_path / "in.txt", "".join(f"word{n}\n" for n in range(20_000)))
    (tmp_path / "small").mkdir()
    out, flags = ("small/out", "") if full == "output" else ("out", "--scratch small --task-timeout 99")
    script = f"""mount -t tmpfs -o size=64k none small && mkdir {out} && echo old > {out}/part-r-00000
        "$@" wordcount in.txt {out} --overwrite -q {flags}; echo $?
        cat {out}/*; find small -type f | wc -l"""
    done = run([*needs_namespaces("-rm"), "sh", "-c", script, "sh", *MAPMILL], cwd=tmp_path)
    assert done.stdout.split() == ["1", "old", "1" if full == "output" else "0"]
    assert ("cannot write small/out" if full == "output" else "scratch folder") in done.stderr
    assert "No space left on device" in done.stderr
    assert done.stderr.count("\n") == 1


def test_a_closed_pipe_ends_the_job_quietly(tmp_path, scratch):
    source = write(tmp_path / "in.txt", "".join(f"word{n}\n" for n in range(30_000)))
    process = subprocess.Popen(
        [*MAPMILL, "wordcount", source, "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert process.stdout.readline() == b"word0\t1\n"
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait() == 1
    assert not leftovers(tmp_path, scratch)


@posix_only
def test_a_scratch_folder_that_others_can_reach_is_refused(source, tmp_path, scratch):
    Path(scratch, f"mapmill-{os.getuid()}").mkdir(0o755)
    with pytest.raises(OutputError, match="not private"):
        Job(reducer=Sum).run(source, tmp_path / "out")
