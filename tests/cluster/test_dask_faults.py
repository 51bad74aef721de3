"""Workers, drivers and schedulers are lost in the middle of a job, and only one attempt counts."""

import pickle
import subprocess

import psutil
import pytest
import servers
from stores import contents, litter, on, put
from support import MAPMILL, mapmill, write

EXPECTED = {"_SUCCESS": b"", "part-r-00000": b"".join(b"w%d\t10\n" % n for n in range(8))}

# The first attempt to reach what the file `gate` names stays there, having noted its process.
JOB = """
import os, pathlib, time
from mapmill import Job, Mapper, Reducer

HERE = pathlib.Path(__file__).parent

def note(what):
    with open(HERE / "log", "a") as log:
        log.write(f"{what} {os.getppid()}\\n")
    if (HERE / "gate").read_text() == what and not (HERE / "held").exists():
        (HERE / "held").write_text(str(os.getpid()))
        time.sleep(600)

class Words(Mapper):
    def map(self, offset, line):
        self.context.count("test", "lines")
        yield line, 1
        if offset == 12:
            note(f"map-{line}")

class Total(Reducer):
    def reduce(self, word, counts):
        yield word, sum(counts)
        note(f"reduce-{word}")

job = Job(mapper=Words, reducer=Total)
"""


class Held:
    """A job on the cluster, one of whose attempts is held."""

    def __init__(self, folder, place, cluster, gate, *flags):
        self.folder, self.place = folder, place
        for n in range(8):
            put(f"{place}/in/{n}.txt", f"w{n}\n" * 10)
        write(folder / "gate", gate)
        self.command = ["run", write(folder / "job.py", JOB), f"{place}/in", f"{place}/out", *flags]
        self.driver = psutil.Popen(
            [*MAPMILL, *self.command, "--cluster", cluster.address], stderr=subprocess.PIPE, text=True
        )
        self.attempt = psutil.Process(
            servers.wait_for(lambda: int((folder / "held").read_text()), "the gate")
        )

    def log(self):
        return [line.split() for line in (self.folder / "log").read_text().splitlines()]

    def wait_until_saved(self):
        """Until the other seven map tasks are in the journal."""

        def saved():
            return sum(
                len(pickle.loads(data[4:])) for name, data in contents(self.place).items() if "/task-" in name
            )

        servers.wait_for(lambda: saved() == 7, "the journal")

    def ended(self, code):
        errors = self.driver.communicate(timeout=120)[1]
        assert self.driver.returncode == code, errors
        servers.wait_for(lambda: not is_alive(self.attempt), "the held attempt to be ended", 60)
        return errors

    def check_output(self, errors):
        assert contents(f"{self.place}/out") == EXPECTED
        assert "test: lines = 80" in errors
        assert not litter(self.place)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def own_cluster(s3_port, tmp_path_factory):
    pytest.importorskip("distributed")
    with servers.Dask(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_worker(), cluster.add_worker()
        cluster.connect().close()
        yield cluster


@on("s3")
def test_a_killed_worker_loses_no_finished_work(own_cluster, place, tmp_path):
    job = Held(tmp_path, place, own_cluster, "reduce-w5")
    job.attempt.parent().kill()
    job.check_output(errors := job.ended(0))
    assert errors.count("retrying") == errors.count("retrying reduce task 0: its worker was lost") == 1
    assert sorted(what for what, _ in job.log() if what.startswith("map")) == [f"map-w{n}" for n in range(8)]


@on("disk")
def test_a_task_whose_process_dies_runs_again(dask, place, tmp_path):
    job = Held(tmp_path, place, dask, "map-w3")
    job.attempt.kill()
    job.check_output(errors := job.ended(0))
    assert "retrying map task 3: its worker died" in errors


@on("hdfs")
def test_a_task_that_times_out_is_ended_and_runs_elsewhere(dask, place, tmp_path):
    job = Held(tmp_path, place, dask, "map-w3", "--task-timeout=6")
    job.check_output(errors := job.ended(0))
    assert "retrying map task 3: it ran past --task-timeout 6" in errors
    first, second, *_ = (worker for what, worker in job.log() if what == "map-w3")
    assert first != second


@on("disk")
def test_terminating_the_driver_ends_its_tasks_and_leaves_nothing(dask, place, tmp_path):
    job = Held(tmp_path, place, dask, "map-w3")
    job.driver.terminate()
    job.ended(143)
    assert {name.partition("/")[0] for name in contents(place)} == {"in"}


@on("s3", "hdfs")
def test_resume_after_the_driver_was_killed(dask, place, tmp_path):
    job = Held(tmp_path, place, dask, "map-w7")
    job.wait_until_saved()
    job.driver.kill()
    job.ended(-9)
    (tmp_path / "log").unlink()
    job.check_output(mapmill(*job.command, "--resume", "--cluster", dask.address).stderr)
    assert [what for what, _ in job.log() if what.startswith("map")] == ["map-w7"]


@on("disk")
def test_a_lost_scheduler_keeps_the_work_for_a_cluster_of_another_size(dask, own_cluster, place, tmp_path):
    job = Held(tmp_path, place, own_cluster, "map-w7")
    job.wait_until_saved()
    own_cluster.scheduler.kill()
    errors = job.ended(1)
    assert "lost the cluster" in errors
    assert "--resume" in errors
    (tmp_path / "log").unlink()
    job.check_output(mapmill(*job.command, "--resume", "--cluster", dask.address).stderr)
    assert [what for what, _ in job.log() if what.startswith("map")] == ["map-w7"]
