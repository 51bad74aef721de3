"""--profile names the user's costly lines, wherever they ran, and says what it cannot see."""

import sys
import time

import pytest
from support import write

from mapmill import Job, JobError, Sum
from mapmill.model.events import Profiled
from mapmill.report import Report


def slow(offset, line):
    time.sleep(0.2)  # <b>
    yield line, 1 // len(line)


SLEEPS = f"test_profile.py:{slow.__code__.co_firstlineno + 1}"


def profile_in(events):
    [profile] = [event for event in events if isinstance(event, Profiled)]
    return profile


@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 2, "task_timeout": 60}])
def test_the_costly_line_is_printed_and_reported(tmp_path, capsys, options):
    seen, interval = [], sys.getswitchinterval()
    listeners = [seen.append, Report(tmp_path / "r.html")]
    pairs = Job(mapper=slow).collect({"a": ["a"], "b": ["b"]}, profile=True, listeners=listeners, **options)
    assert pairs == [("a", 1), ("b", 1)]
    cost = profile_in(seen).lines[0]
    assert (cost.place, cost.what) == (SLEEPS, "time.sleep(0.2)  # <b>")
    assert cost.seconds > 0.2  # Both tasks' samples are there.
    assert f"{SLEEPS}  time.sleep(0.2)" in capsys.readouterr().err
    assert f"{SLEEPS}</code> time.sleep(0.2)  # &lt;b&gt;" in (tmp_path / "r.html").read_text("utf-8")
    assert sys.getswitchinterval() == pytest.approx(interval, abs=1e-5)


def test_the_drivers_waiting_is_not_counted():
    seen, started = [], time.perf_counter()
    Job(mapper=slow).collect({"a": ["a"], "b": ["b"]}, profile=True, workers=1, listeners=[seen.append])
    assert profile_in(seen).seconds < time.perf_counter() - started + 0.05


def test_a_failed_job_shows_its_finished_tasks():
    seen = []
    with pytest.raises(JobError):
        Job(mapper=slow).collect({"a": ["a"], "b": [""]}, profile=True, workers=1, listeners=[seen.append])
    assert profile_in(seen).lines[0].place == SLEEPS


def spin(offset, line):
    state = offset
    for _ in range(200_000):
        state = (state * 31 + 7) % 1_000_003
    yield line, state


def test_a_compiled_function_is_listed_whole(tmp_path):
    seen, source = [], write(tmp_path / "in.txt", "a\n" * 200)
    Job(mapper=spin, reducer=Sum).run(
        source, tmp_path / "out", profile=True, explain=True, listeners=[seen.append]
    )
    profile = profile_in(seen)
    place = f"test_profile.py:{spin.__code__.co_firstlineno}"
    assert [(cost.place, cost.what) for cost in profile.lines] == [(place, "all of spin, compiled")]
    assert "--no-vectorize" in profile.remark
