"""A job gives the same answer, or the same refusal, in the calling process and in workers."""

import datetime
import decimal
import os
import random
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from support import MAPMILL, mapmill, python, write

from mapmill import Job, JobError, Mapper, Reducer, Sum
from mapmill.runtime.tasks import map_output

anywhere = pytest.mark.parametrize("workers", [1, 2])
FILES = {f"f{n:02}": ["a", "b", "c"] for n in range(20)}


def job_file(tmp_path, text, name="job.py"):
    return write(tmp_path / name, f"from mapmill import Job, Mapper, Sum\n{textwrap.dedent(text)}\n")


def both_ways(tmp_path, text, workers, **options):
    """The job's output under `mapmill run` and as a script, and what the script said on stderr."""
    source = write(tmp_path / "in.txt", "the mill\n")
    command = mapmill("run", job_file(tmp_path, text), source, "-", f"--workers={workers}", **options)
    ending = f"\njob.run({str(source)!r}, '-', workers={workers}, quiet=True)"
    script = python(job_file(tmp_path, textwrap.dedent(text) + ending, "script.py"), **options)
    assert command.stdout == script.stdout
    return script.stdout, script.stderr


def test_a_worker_that_grows_keeps_its_job():
    class Loads(Mapper):
        def setup(self):
            sys.model = getattr(sys, "model", None) or b"x" * 320_000_000
            time.sleep(0.3)

        def map(self, offset, line):
            yield "n", 1

    lines = {name: ["a"] for name in "abcde"}
    assert Job(Loads, reducer=Sum).collect(lines, workers=1, task_timeout=100) == [("n", 5)]


@anywhere
@pytest.mark.parametrize("uses_it", [False, True])
def test_a_helper_that_holds_a_connection_keeps_its_state(tmp_path, workers, uses_it):
    helper = "import sqlite3\nDB = sqlite3.connect(':memory:')\nSTOP = set()\n"
    write(tmp_path / "helper.py", helper + "def keeps(word): return word not in STOP\n")
    weight = "helper.DB.execute('select * from t').fetchone()[0]" if uses_it else "7"
    text = f"""
        import helper
        helper.STOP.add("the")
        helper.DB.execute("create table t as select 7")
        job = Job(lambda _, line: [(w, {weight}) for w in line.split() if helper.keeps(w)])
    """
    output, said = both_ways(tmp_path, text, workers)
    assert output == "mill\t7\n"
    assert ("Connection object that cannot be copied" in said) == (uses_it and workers > 1)


@pytest.mark.parametrize(
    ("setting", "expression", "expected"),
    [
        ("import calendar; calendar.setfirstweekday(6)", "calendar.monthcalendar(2024, 1)[0][0]", "0"),
        (
            "import csv; csv.register_dialect('bar', delimiter='|')",
            "next(csv.reader(['a|b'], 'bar'))[1]",
            "b",
        ),
        ("import numpy as np; np.set_printoptions(precision=2)", "str(np.array([1 / 3]))", "[0.33]"),
        ("import os; os.environ['MILL'] = 'on'", "os.environ['MILL']", "on"),
        ("import string; string.punctuation += '，'", "'a，'.strip(string.punctuation)", "a"),
        ("import mimetypes; mimetypes.add_type('a/b', '.mill')", "mimetypes.guess_type('x.mill')[0]", "a/b"),
        ("import library\ndef start(): library.configure(5)\nstart()", "library.LEVEL[0]", "5"),
        ("import library; [library.configure(n) for n in (4, 5)]", "library.LEVEL[0]", "5"),
        ("import library; before = library.configure(5); assert not before", "library.LEVEL[0]", "5"),
        ("import late; late.LEVEL = 5\ndef level():\n  import late\n  return late.LEVEL", "level()", "5"),
    ],
)
def test_a_setting_made_before_the_run_holds_in_workers(tmp_path, setting, expression, expected):
    write(tmp_path / "site-packages/library.py", "LEVEL = [0]\ndef configure(level): LEVEL[0] = level\n")
    write(tmp_path / "late.py", "LEVEL = 0\n")
    text = f"{setting}\njob = Job(lambda _, line: [(None, {expression})])"
    path = os.pathsep.join([str(tmp_path / "site-packages"), os.environ.get("PYTHONPATH", "")])
    output, said = both_ways(tmp_path, text, 2, env={"PYTHONPATH": path, "PYTHONUTF8": "1"})
    assert output == f"{expected}\n"
    assert ("runs on one core" in said) == any(
        word in setting for word in ("string", "mime", "library", "late")
    )


@anywhere
def test_a_steps_log_and_unclosed_file_are_written(tmp_path, workers):
    text = f"""
        import logging
        from sys import stdout
        logging.basicConfig(filename="job.log", format="%(name)s %(message)s")
        log, notes = logging.getLogger("mine"), None
        log.setLevel(logging.DEBUG)
        def note(offset, line):
            global notes
            notes = notes or open("notes.txt", "a")
            notes.write(line)
            log.debug(line)
            print(line, file=stdout)
            yield line, 1
        Job(note).collect(["a", "b"], workers={workers})
    """
    done = python(job_file(tmp_path, text), cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("", "a\nb\n")
    assert (tmp_path / "job.log").read_text() == "mine a\nmine b\n"
    assert (tmp_path / "notes.txt").read_text() == "ab"


@anywhere
@pytest.mark.parametrize("made_by", ["mapper", "reducer", "map-only"])
def test_values_are_written_with_their_steps_own_classes(tmp_path, workers, made_by, tiny_limits):
    class Numbered:
        count = 0

        def __str__(self):
            Numbered.count += 1
            return str(Numbered.count)

    def numbered(key, _):
        yield key, Numbered()

    job = Job(reducer=numbered) if made_by == "reducer" else Job(numbered, reducers=int(made_by == "mapper"))
    result = job.run(write(tmp_path / "in.txt", "a\n" * 500), tmp_path / "out", workers=workers)
    assert [int(number) for _, number in result.pairs()] == list(range(1, 501))
    assert Numbered.count == 0


def test_a_subclass_of_an_aggregate_may_keep_state(tiny_limits):
    class Running(Sum):
        total = 0

        def reduce(self, key, values):
            self.total += sum(values)
            yield key, self.total

    pairs = Job(lambda offset, _: [(offset, 1)], reducer=Running).collect(["a"] * 400, workers=2)
    assert [total for _, total in pairs] == list(range(1, 401))


def test_a_seed_sequence_spawns_other_children_for_each_piece():
    seeds = np.random.SeedSequence(1)
    job = Job(lambda *_: [(np.random.default_rng(seeds.spawn(1)[0]).random(), None)])
    drawn = job.collect(FILES, workers=1)
    assert len(set(drawn)) == 60
    assert job.collect(FILES, workers=2) == drawn


def test_workers_that_import_the_job_file_do_not_run_its_jobs_again(tmp_path):
    text = """
        import mimetypes
        mimetypes.add_type("a/b", ".mill")
        job = Job(lambda _, line: [(mimetypes.guess_type("x.mill")[0], 1)])
        with open("runs", "a") as log:
            print(job.collect(["a"]), file=log)
    """
    done = mapmill("run", job_file(tmp_path, text), "-", "-", "--workers=2", input="a", cwd=tmp_path)
    assert (done.stdout, (tmp_path / "runs").read_text()) == ("a/b\t1\n", "[('a/b', 1)]\n")


@pytest.mark.parametrize("name", ["queue.py", "selectors.py", "psutil.py"])
def test_a_job_file_may_have_a_librarys_name(tmp_path, name):
    job = job_file(tmp_path, "job = Job(lambda _, line: [(line, 1)])", name)
    assert mapmill("run", job, "-", "-", "--workers=2", input="a").stdout == "a\t1\n"


def test_a_file_beside_the_script_may_have_a_librarys_name(tmp_path):
    write(tmp_path / "queue.py", "raise SystemExit('the wrong queue')")
    assert both_ways(tmp_path, "job = Job(lambda _, line: [(line, 1)])", 2)[0] == "the mill\t1\n"


def test_a_job_runs_inside_a_multiprocessing_pool(tmp_path):
    text = """
        import multiprocessing
        def count(line):
            return Job(lambda _, line: [(line, 1)]).collect([line], workers=2)
        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                print(pool.map(count, ["a"]))
    """
    assert python(job_file(tmp_path, text)).stdout == "[[('a', 1)]]\n"


@anywhere
@pytest.mark.skipif(sys.platform == "win32", reason="there is no /dev/fd")
@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd"][: 1 + (sys.platform == "linux")])
def test_an_inherited_descriptor_is_read_whole(tmp_path, workers, folder):
    job = job_file(tmp_path, "job = Job(lambda _, line: [(line, 1)])")
    with write(tmp_path / "in.txt", "a\n").open() as file:
        command = [*MAPMILL, "run", job, f"{folder}/{file.fileno()}", "-", f"--workers={workers}"]
        assert subprocess.run(command, pass_fds=[file.fileno()], capture_output=True).stdout == b"a\t1\n"


@anywhere
def test_nothing_that_a_step_prints_reaches_the_output(tmp_path, workers):
    text = """
        import os, threading
        def noisy(offset, line):
            print("print")
            os.write(1, b"descriptor")
            (thread := threading.Thread(target=print, args=["thread"])).start()
            thread.join()
            yield line, 1
        job = Job(noisy)
    """
    done = mapmill("run", job_file(tmp_path, text), "-", "-", "-q", f"--workers={workers}", input="a")
    assert done.stdout == "a\t1\n"
    assert all(word in done.stderr for word in ("print", "descriptor", "thread"))


def test_the_callers_stdout_context_and_threads_are_left_alone(tmp_path, capsys):
    class Waits(Mapper):
        def setup(self):
            decimal.getcontext().prec = 5
            print("the step's")
            (tmp_path / "started").touch()
            while not (tmp_path / "go").exists():
                time.sleep(0.01)

        def map(self, offset, line):
            yield line, 1

    stdout, context, threads = sys.stdout, decimal.getcontext(), set(threading.enumerate())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(Job(Waits).collect, ["a"])
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
        print("the caller's")
        (tmp_path / "go").touch()
        assert running.result() == [("a", 1)]
    assert tuple(capsys.readouterr()) == ("the caller's\n", "the step's\n")
    for workers in 1, 2:
        Job(Waits).collect(["a"], workers=workers)
    assert sys.stdout is stdout and decimal.getcontext() is context and context.prec == 28
    assert set(threading.enumerate()) <= threads


@anywhere
def test_a_combiner_does_not_undo_the_mappers_settings(workers, monkeypatch):
    class Thirds(Mapper):
        def setup(self):
            decimal.getcontext().prec = 3

        def map(self, offset, line):
            yield str(decimal.Decimal(1) / 3), 1

    monkeypatch.setattr(map_output, "COMBINER_LOT", 10)
    job = Job(Thirds, combiner=lambda key, ones: [(key, sum(ones))], reducer=Sum)
    assert job.collect(["a"] * 1000, workers=workers) == [("0.333", 1000)]


GENERATORS = {
    "Random": lambda: random.Random(1).random,
    "Generator": lambda: np.random.default_rng(1).random,
    "children": lambda: (lambda generator: lambda: generator.spawn(1)[0].random())(np.random.default_rng(1)),
    "RandomState": lambda: np.random.RandomState(1).standard_normal,
    "random": lambda: random.seed(1) or (lambda: random.random()),
    "from random": lambda: random.seed(1) or random.random,
    "numpy.random": lambda: np.random.seed(1) or (lambda: np.random.rand()),
}


@pytest.mark.parametrize("seeded", GENERATORS.values(), ids=GENERATORS)
def test_every_piece_and_partition_has_its_own_random_numbers(seeded):
    def run(workers):
        draw = seeded()

        def reducer(key, values):
            yield key, (next(values), draw())

        job = Job(lambda *_: [(draw(), None)], reducer=reducer, reducers=3)
        return [number for key, (_, other) in job.collect(FILES, workers=workers) for number in (key, other)]

    numbers, draw = run(1), seeded()
    assert len(set(numbers)) == 120
    assert {draw() for _ in range(3)} <= set(numbers)  # The first piece has the generator as it was.
    assert run(2) == numbers


def test_two_runs_draw_different_numbers_from_the_random_module():
    job = Job(lambda *_: [(random.random(), None)])
    assert set(job.collect(FILES)).isdisjoint(job.collect(FILES))


def add(key, values):
    yield key, sum(values)


def test_a_float_combiner_ignores_memory_and_how_values_are_stored(request, monkeypatch):
    def run(wrap, unwrap, **options):
        def by_user(offset, line):
            yield wrap(offset % 7), float(line)

        first = Job(by_user, combiner=add)
        second = Job(lambda key, amount: [(unwrap(key) % 2, amount)], combiner=add, reducer=add)
        return first.then(second).collect(lines, workers=1, **options)

    monkeypatch.setattr(map_output, "COMBINER_LOT", 50)
    lines = [str(random.Random(n).uniform(0, 1e6)) for n in range(3000)]
    expected = run(int, int, vectorize=False)
    assert run(int, int, explain=True) == expected
    request.getfixturevalue("tiny_limits")
    assert run(int, int) == expected
    assert run(lambda n: datetime.date.fromordinal(n + 1), lambda day: day.toordinal() - 1) == expected


def test_a_combiner_gets_the_whole_of_a_long_group(tiny_limits):
    class Lengths(Reducer):
        def reduce(self, key, values):
            yield key, len(list(values))

    pairs = Job(lambda *_: [("k", [0.5] * 9)] * 900, combiner=Lengths).collect(["a"], workers=1)
    assert pairs == [("k", 900)]


class Span(NamedTuple):
    start: int
    end: int

    def __len__(self):
        return self.end - self.start


@pytest.mark.parametrize("end", [11, 13])
def test_a_named_tuple_may_have_its_own_len(end):
    [(_, value)] = Job(lambda *_: [("k", Span(10, end))]).collect(["a"])
    assert (type(value), value.start, value.end) == (Span, 10, end)


@anywhere
def test_a_function_that_is_a_value_is_taken_as_it_was_when_yielded(workers, tiny_limits):
    def counters(offset, line):
        calls = [int(line)]

        def count():
            calls[0] += 1
            return calls[0]

        yield from [(line, count)] * 2
        calls[0] = -1

    job = Job(counters, reducer=lambda key, functions: [(key, [count() for count in functions])])
    assert job.collect(["1", "5"], workers=workers) == [("1", [2, 2]), ("5", [6, 6])]


def colliding(offset, line):
    yield offset, {int(word) for word in line.split()}


def as_lists(key, sets):
    for members in sets:
        yield key, list(members)


def test_a_shuffled_set_has_one_order_whether_compiled_or_not():
    lines = [" ".join(map(str, random.Random(n).sample(range(200), n % 12))) for n in range(300)]
    job = Job(colliding, reducer=as_lists)
    assert job.collect(lines, explain=True) == job.collect(lines, vectorize=False)


def test_a_slow_job_does_not_change_its_order_of_a_set_half_way(tmp_path):
    text = """
        import time
        LETTERS = set("abcdefghijklmnop")
        def made(offset, line):
            time.sleep(0.3)
            yield tuple(set(line)), 1
        def captured(offset, line):
            time.sleep(0.3)
            yield tuple(LETTERS), 1
        def common(offset, line):
            time.sleep(0.3)
            yield tuple(dict.fromkeys(line, 1).items() & dict.fromkeys(line, 1).items()), 1
        for mapper in made, captured, common:
            pairs = Job(mapper, reducer=Sum).collect({name: ["abcdefghijklmnop"] for name in "abc"})
            print([count for _, count in pairs])
    """
    assert python(job_file(tmp_path, text), env={"PYTHONHASHSEED": "random"}).stdout == "[3]\n" * 3


def test_work_that_may_show_one_seed_is_not_resumed_with_another(tmp_path):
    text = """
        from mapmill.runtime.driver import Driver
        from unittest.mock import patch
        def printed(*given, fingerprint=Driver._fingerprint):
            print(digest := fingerprint(*given))
            return digest
        patch.object(Driver, "_fingerprint", printed).start()
        with_set, without = Job(lambda _, line: [(tuple(set(line)), 1)]), Job(lambda _, line: [(line, 1)])
        for job, workers in (with_set, 1), (with_set, 2), (without, 1):
            job.run("in", workers=workers, resume=True)
    """
    write(tmp_path / "in", "a")
    script, options = job_file(tmp_path, text), {"env": {"PYTHONHASHSEED": "random"}, "cwd": tmp_path}
    first, second = (python(script, **options).stdout.splitlines() for _ in range(2))
    assert [one == other for one, other in zip(first, second)] == [False, True, True]


@pytest.fixture
def installed(tmp_path):
    """The options for a process that has a few packages installed."""
    packages = {
        "library": "LEVEL = [0]\ndef configure(level): LEVEL[0] = level",
        "plugin": "import library\nlibrary.configure(3)",
        "tuner": "from library import configure\ndef tune(): configure(4)",
        "myjobs": "import os\nfrom mapmill import Job\nSEEN, STEP = [], 0\n"
        "def count(_, line): SEEN.append(line); yield line, STEP * len(SEEN)\n"
        "def main():\n  global STEP\n  STEP = 2\n"
        "  print(Job(count).collect({name: [name] for name in 'abc'}, workers=2))",
    }
    for name, source in packages.items():
        write(tmp_path / f"site-packages/{name}/__init__.py", source)
    path = os.pathsep.join([str(tmp_path / "site-packages"), os.environ.get("PYTHONPATH", "")])
    return {"env": {"PYTHONPATH": path}, "cwd": tmp_path}


LEVEL_IN_WORKERS = "print(Job(lambda *_: [(library.LEVEL[0], 1)]).collect(['a'], task_timeout=100))"
GUARD = "if __name__ == '__main__':"


@pytest.mark.parametrize(
    ("setting", "level"),
    [
        (
            f"import mapmill.compat.mrjob, mrjob\ndef start(): return library.configure(5)\nstart()\n{GUARD}",
            5,
        ),
        ("import plugin\nif True:", 3),
        (f"import tuner\ntuner.tune()\n{GUARD}", None),
        (f"before = library.configure(5)\n{GUARD}", None),
        (f"import mapmill.compat.mrjob, mrjob\n{GUARD}\n  before = library.configure(5)", None),
    ],
)
def test_workers_get_a_scripts_setting_or_the_job_is_refused(tmp_path, installed, setting, level):
    text = f"import library\n{setting}\n  {LEVEL_IN_WORKERS}\nlibrary.configure(9)"
    done = python(job_file(tmp_path, text), expect=int(not level), **installed)
    assert done.stdout == (f"[({level}, 1)]\n" if level else "")
    assert ("This job must run in workers" in done.stderr) == (not level)


def test_a_script_that_sets_up_a_library_is_never_run_again(tmp_path, installed):
    run = LEVEL_IN_WORKERS.replace("task_timeout=100", "workers=2")
    text = f"import library, sys\nlibrary.configure(5)\nprint('once', file=sys.stderr)\n{GUARD}\n  {run}"
    done = python(job_file(tmp_path, text), **installed)
    assert (done.stdout, done.stderr.split().count("once")) == ("[(5, 1)]\n", 1)


def test_a_program_with_no_file_keeps_its_setting(installed):
    run = LEVEL_IN_WORKERS.replace("task_timeout=100", "workers=2")
    done = python("-c", f"from mapmill import Job; import library; library.configure(5); {run}", **installed)
    assert done.stdout == "[(5, 1)]\n"


def test_an_installed_job_is_copied_as_any_other(tmp_path, installed):
    done = python(job_file(tmp_path, "from myjobs import main\nmain()"), **installed)
    assert (done.stdout, done.stderr) == ("[('a', 2), ('b', 2), ('c', 2)]\n", "")


def test_workers_share_the_callers_hash_seed(tmp_path):
    text = """
        job = Job(lambda _, line: [(None, "".join(set(line)))])
        for workers in 1, 2:
            print(job.collect(["abcdefghijklmnop"], workers=workers))
    """
    here, there = python(job_file(tmp_path, text), env={"PYTHONHASHSEED": "7"}).stdout.splitlines()
    assert here == there


@anywhere
@pytest.mark.parametrize(
    ("raised", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (BaseException, JobError)]
)
def test_a_step_may_raise_anything(workers, raised, seen, capfd):
    def fails(offset, line):
        raise raised

    with pytest.raises(seen):
        Job(fails).collect(["a"], workers=workers)
    assert "Traceback" not in capfd.readouterr().err
