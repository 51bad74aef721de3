"""An adaptive cluster grows, and a slow worker does not hold up a phase."""

import contextlib
import time

import pytest
import servers
from support import output_text, total, words, write

from mapmill import Job, Mapper, Sum, UsageError
from mapmill.jobs.wordcount import wordcount
from mapmill.model.events import TaskFinished
from mapmill.runtime.planning.plan import plan_step
from mapmill.runtime.planning.speculation import speculative_phases
from mapmill.usercode.shipping import Shipper

COUNTS = "".join(f"w{n}\t1\n" for n in range(8))


def eight_files(folder):
    for n in range(8):
        write(folder / f"in/{n}.txt", f"w{n}\n")
    return folder / "in"


def test_an_adaptive_cluster_grows(tmp_path):
    distributed = pytest.importorskip("distributed")

    def wait_for_company(offset, line):
        """No task ends until two have started."""
        write(tmp_path / "started" / line, "")
        servers.wait_for(lambda: len(list((tmp_path / "started").iterdir())) > 1, "a second worker", 60)
        yield line, 1

    settings = {
        "host": servers.LOOPBACK,
        "dashboard_address": None,
        "local_directory": str(tmp_path / "dask"),
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **settings) as cluster:
        cluster.adapt(minimum=1, maximum=2)
        result = Job(wait_for_company, reducer=Sum).run(
            eight_files(tmp_path), tmp_path / "out", cluster=cluster
        )
    assert output_text(result.path) == COUNTS


def test_a_frozen_worker_does_not_hold_up_a_job_with_no_side_effects(s3_port, tmp_path):
    pytest.importorskip("distributed")
    with servers.Dask(tmp_path, env={"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "1h"}) as cluster:
        frozen, _ = cluster.add_worker(), cluster.add_worker()

        def freeze_before_the_first_task(event):
            if type(event).__name__ == "JobStarted":
                frozen.suspend()
            elif type(event).__name__ == "PhaseStarted" and event.phase == "reduce":
                frozen.resume()

        result = Job(words, reducer=total).run(
            eight_files(tmp_path),
            tmp_path / "out",
            cluster=cluster.connect(),
            vectorize=False,
            listeners=[freeze_before_the_first_task],
        )
    assert output_text(result.path) == COUNTS
    assert result.counters["Job Counters"]["Speculative tasks"] >= 1
    assert result.counters["Map-Reduce Framework"]["Map input records"] == 8


def test_the_setting_gives_any_straggler_a_second_attempt_elsewhere(dask, tmp_path):
    class FirstAttemptHangs(Mapper):
        def map(self, offset, line):
            self.context.count("test", "lines")
            yield line, 1
            with contextlib.suppress(FileExistsError):
                if line == "w3":
                    (tmp_path / "held").mkdir()
                    time.sleep(600)

    events, conf = [], {"mapred.map.tasks.speculative.execution": "true"}
    result = Job(FirstAttemptHangs, reducer=Sum, conf=conf).run(
        eight_files(tmp_path), tmp_path / "out", cluster=dask.client, listeners=[events.append]
    )
    assert output_text(result.path) == COUNTS
    assert result.counters["test"]["lines"] == 8
    assert sorted(e.task for e in events if isinstance(e, TaskFinished) and e.phase == "map") == list(
        range(8)
    )
    servers.wait_for(lambda: not any(dask.client.processing().values()), "the loser to be cancelled", 30)


def saves(offset, line):
    with open("log", "a") as log:
        log.write(line)
    yield line, 1


def prints(word, counts):
    print(word)
    yield word, 1


class Promises(Mapper):
    independent_records = built_in = True

    def map(self, offset, line):
        yield from saves(offset, line)


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (Job(), ["map", "reduce"]),
        (Job(words, combiner=total, reducer=total), ["map", "reduce"]),
        (Job(words, reducer=Sum, partitioner=lambda key, parts: len(key) % parts), ["map", "reduce"]),
        (wordcount(), ["map", "reduce"]),
        (Job(saves, reducer=Sum), []),
        (Job(Promises), []),
        (Job(words, reducer=prints), []),
        (Job(words, combiner=prints, reducer=Sum), []),
        (Job(words, partitioner=lambda key, parts: print(key) or 0), []),
        (Job(saves, conf={"mapreduce.reduce.speculative": "true"}), ["reduce"]),
        (Job(words, conf={"mapreduce.map.speculative": "false"}), ["reduce"]),
    ],
)
def test_only_steps_with_no_side_effects_are_speculative_by_default(job, expected):
    assert phases_that_speculate(job) == expected


def test_a_misspelt_setting_is_refused():
    with pytest.raises(UsageError, match="must be true or false"):
        phases_that_speculate(Job(conf={"mapreduce.map.speculative": "no"}))


def phases_that_speculate(job):
    [step] = job.steps
    allowed = speculative_phases([step], [plan_step(0, step, Shipper())], [])
    return [phase for phase in ("map", "reduce") if (0, phase) in allowed]
