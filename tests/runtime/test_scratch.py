"""Nothing in scratch is trusted without its checksum, and scratch is blamed only for its own errors."""

import contextlib
import errno
import os
import sys
import time

import pytest
from damage import CHAIN, DAMAGES, NUMBERS, TOTALS, damage, stop_half_way
from support import MAPMILL, output_text, run, write

from mapmill import Job, JobError, Mapper, OutputError, Sum, storage
from mapmill.formats import TextInput
from mapmill.jobs.index import index
from mapmill.model.events import PhaseStarted
from mapmill.runtime.backends import executor
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.shuffle.spool import Spool, load

OPTIONS = {"workers": 1, "split_size": 2000, "quiet": True}


@pytest.fixture
def source(tmp_path, tiny_limits, monkeypatch):
    monkeypatch.setattr(executor, "_RESUMABLE_AFTER_SECONDS", -1)  # Every task's work goes to disk.
    return write(tmp_path / "in.txt", NUMBERS)


def saved(scratch, prefix):
    return sorted(scratch.glob(f"mapmill-*/*/{prefix}*"), key=lambda path: path.stat().st_mtime_ns)


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize(
    ("step", "phase", "prefix"),
    [
        (0, "reduce", "runs0"),
        (0, "reduce", "pairs0"),
        (0, "reduce", "task"),
        (0, "reduce", "fingerprint"),
        (1, "map", "pairs0"),
        (1, "map", "steps0"),
        (1, "reduce", "parts1"),
    ],
)
def test_resume_does_damaged_work_again(source, tmp_path, scratch, capsys, step, phase, prefix, how):
    stop_half_way(source, tmp_path / "out", step, phase, **OPTIONS)
    damage(saved(scratch, prefix)[0], how)
    result = CHAIN.run(source, tmp_path / "out", resume=True, **OPTIONS)
    assert output_text(result.path) == TOTALS
    assert result.step_counters[0]["Map-Reduce Framework"]["Map input records"] == 1500
    if prefix[:-1] in ("runs", "pairs", "parts"):
        assert "is damaged or missing" in capsys.readouterr().err
    assert not saved(scratch, "")


def test_resume_keeps_the_work_that_is_whole(source, tmp_path, scratch, capsys):
    def resumed(output, how):
        stop_half_way(source, tmp_path / output, 0, "merge", **OPTIONS)
        if how:
            damage(saved(scratch, "runs0")[0], how)
        result = CHAIN.run(source, tmp_path / output, resume=True, **OPTIONS)
        return result.counters["Job Counters"]["Resumed tasks"]

    whole = resumed("first", None)
    assert "damaged" not in capsys.readouterr().err
    assert 0 < whole - 2 <= resumed("second", "one bit") < whole  # A map task, and the merge that read it.


@pytest.mark.parametrize("record", [b"", b"\0" * 30, b"\xff/.."])
def test_a_damaged_record_of_a_takeover_stops_no_run(source, tmp_path, scratch, record):
    stop_half_way(source, tmp_path / "out", 0, "reduce", **OPTIONS)
    folder = saved(scratch, "")[0].parent
    write(folder / f"new_owner-{folder.suffix[1:]}", record)
    assert output_text(CHAIN.run(source, tmp_path / "out", resume=True, **OPTIONS).path) == TOTALS
    for path in folder.iterdir():
        os.utime(path, (time.time() - 2 * 86400,) * 2)
    CHAIN.run(source, tmp_path / "again", **OPTIONS)
    assert not folder.exists()


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize(("step", "phase", "prefix"), [(0, "merge", "runs0"), (1, "map", "pairs0")])
def test_damage_during_a_run_fails_it_and_resume_mends_it(
    source, tmp_path, scratch, step, phase, prefix, how
):
    def spoil(event):
        if isinstance(event, PhaseStarted) and (event.step, event.phase) == (step, phase) and not spoilt:
            spoilt.append(saved(scratch, prefix)[0])
            damage(spoilt[0], how)

    spoilt = []
    with pytest.raises(OutputError, match=f"{prefix}-.* was damaged or removed"):
        CHAIN.run(source, tmp_path / "out", listeners=[spoil], **OPTIONS)
    assert not (tmp_path / "out").exists()
    assert output_text(CHAIN.run(source, tmp_path / "out", resume=True, **OPTIONS).path) == TOTALS


def test_a_reducer_cannot_hide_an_error_in_reading_its_values(source, tmp_path, scratch):
    def careless(key, values):
        for path in scratch.glob("mapmill-*/*/runs*"):
            damage(path, "zeroed")
        try:
            total = sum(values)
        except Exception:
            total = 0
        yield key, total

    with pytest.raises(OutputError, match="was damaged"):
        Job(lambda _, line: [("all", int(line))], reducer=careless).run(source, tmp_path / "out", **OPTIONS)


def test_a_mapper_cannot_hide_an_error_in_writing_its_side_output(tmp_path):
    class Careless(Mapper):
        def map(self, offset, line):
            for number in range(5000):
                try:  # noqa: SIM105
                    self.context.write("side", number, "two\nlines" if number == 7 else "one")
                except Exception:
                    pass

    with pytest.raises(JobError, match="holds a line end"):
        Job(Careless, reducers=0).run(write(tmp_path / "in.txt", "a"), tmp_path / "out")


def refuse(*_):
    raise OSError(errno.ENOSPC, "No space left on device", "mine.log")


class Unprintable:
    __str__ = refuse


class Unreadable(TextInput):
    read = refuse


@pytest.mark.parametrize(
    "job", [Job(refuse), Job(lambda *_: [("key", Unprintable())]), Job(input_format=Unreadable())]
)
def test_an_oserror_in_the_users_code_is_shown_there(source, tmp_path, job):
    with pytest.raises(JobError, match=r"(?s)in refuse.*No space left on device: 'mine.log'") as caught:
        job.run(source, tmp_path / "out")
    assert "scratch folder" not in str(caught.value)


def test_an_oserror_of_the_caller_reaches_the_caller(source, tmp_path):
    def listener(event):
        if isinstance(event, PhaseStarted):
            refuse()

    with pytest.raises(OSError, match=r"mine\.log"):
        Job().run(source, tmp_path / "out", listeners=[listener])
    with pytest.raises(OSError, match=r"mine\.log"):
        Job().collect(map(refuse, "a"))


def test_a_scratch_folder_that_cannot_be_made_is_named(source, tmp_path):
    for attempt in lambda **o: Job().collect(["a"], **o), lambda **o: Job().run(source, "-", **o):
        with pytest.raises(OutputError, match=r"cannot use the scratch folder .*in\.txt.*--scratch"):
            attempt(scratch=source / "below")


def test_a_store_that_fails_under_scratch_is_an_outage(source, tmp_path, monkeypatch):
    def read_range(*arguments):
        if not failed:
            failed.append(arguments)
            raise storage.StoreError(None, "busy")
        return original(*arguments)

    failed, original = [], storage.read_range
    monkeypatch.setattr(storage, "read_range", read_range)
    result = Job(lambda _, line: [(0, int(line))], reducer=Sum).run(source, tmp_path / "out", **OPTIONS)
    assert output_text(result.path) == f"0\t{sum(range(1500))}\n"
    assert result.counters["Job Counters"]["Retried tasks"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_job_does_not_need_its_messages_to_be_written(source, tmp_path):
    run(["sh", "-c", '"$@" wordcount in.txt out --resume 2>/dev/full', "sh", *MAPMILL], cwd=tmp_path)
    assert output_text(tmp_path / "out").count("\t1\n") == 1500


def test_a_compressing_spool_stores_fewer_bytes_that_load_as_the_same_values(tmp_path):
    scratch, values = ScratchFolder.choose(str(tmp_path), "out"), [["a line"] * 3, "word " * 10_000]
    with contextlib.closing(Spool(scratch, "runs", None, compresses=True)) as spool:
        refs = spool.keep(values, 0)
    assert load(scratch, refs) == values
    assert refs[1].size < 1000


def test_a_built_in_job_saves_its_runs_for_resume_but_not_its_output(tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "_RESUMABLE_AFTER_SECONDS", -1)
    create, prefixes = ScratchFolder.create, set()
    monkeypatch.setattr(ScratchFolder, "create", lambda self, name: prefixes.add(name) or create(self, name))
    result = index().run(write(tmp_path / "in.txt", "a b a"), tmp_path / "out", **OPTIONS)
    assert output_text(result.path) == "a\tin.txt-2\nb\tin.txt-1\n"
    assert prefixes & {"runs0", "parts0"} == {"runs0"}
