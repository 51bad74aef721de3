"""A file that changes during a run gives a failure that names it, never a mix of its versions."""

import os
import sys
import time

import pytest
from support import output_text, write

from mapmill import InputError, Job, Mapper

OLD, NEW = "old\n" * 100, "new\n" * 100


class EachPiece(Mapper):
    def map(self, offset, line):
        yield {"old": 0, "new": 1}[line], 1


def run_and_meddle(job, source, meddle):
    def listener(event):
        if type(event).__name__ == "TaskFinished" and (event.phase, event.task) == ("map", 0):
            time.sleep(0.02)  # A file's times come from a clock that ticks about this often.
            meddle()

    return job.run(source, source.parent / "out", split_size=100, workers=1, listeners=[listener])


def rewritten_with_its_old_time(path):
    status = path.stat()
    write(path, NEW)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "replaced": lambda path: os.replace(write(path.with_name("other"), NEW), path),
    "written again": lambda path: write(path, OLD),
    "spoiled for the mapper": lambda path: write(path, "bad\n" * 100),
    "cut short": lambda path: write(path, OLD[:150]),
    "removed": lambda path: path.unlink(),
    **({} if os.name == "nt" else {"cp -p": rewritten_with_its_old_time}),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("reducers", [0, 1])
def test_an_input_that_changes(change, reducers, tmp_path):
    source = write(tmp_path / "in.txt", OLD)
    with pytest.raises(InputError, match=r"in\.txt (changed|was removed) while the job was reading it"):
        run_and_meddle(Job(EachPiece, reducers=reducers), source, lambda: CHANGES[change](source))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("given", ["side/rates.txt", "side"])
def test_a_side_file_that_changes(given, tmp_path):
    source, rates = write(tmp_path / "in.txt", OLD), write(tmp_path / "side/rates.txt", "1")
    with pytest.raises(InputError, match=r"rates\.txt changed while"):
        run_and_meddle(Job(EachPiece, files=tmp_path / given), source, lambda: write(rates, "2"))


def test_a_new_file_beside_the_inputs_changes_nothing(tmp_path):
    write(tmp_path / "in/a", OLD)
    job = Job(EachPiece, files=tmp_path / "in")
    result = run_and_meddle(job, tmp_path / "in", lambda: write(tmp_path / "in/b", NEW))
    assert output_text(result.path) == "0\t1\n" * 100


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_that_claims_to_be_empty_is_read(tmp_path):
    assert output_text(Job().run("/proc/sys/kernel/ostype", tmp_path / "out").path) == "0\tLinux\n"
