"""What a very large job costs its driver: 100,000 splits of 128 MiB, 1,000 reducers, 1,600 slots.

    python benchmarks/planning.py

The driver's own code cuts, schedules and pickles every task. No task runs and Dask takes no part:
each result is made up, with the index that its task would hand back if nothing were combined and
keys were spread evenly. Times are processor time, without that spent making results up.
"""

import argparse
import atexit
import functools
import pickle
import time
from collections import Counter
from concurrent.futures import Future
from unittest import mock

import psutil

from mapmill import Job
from mapmill.formats.base import ReadSettings
from mapmill.model.events import PhaseStarted
from mapmill.model.options import Options
from mapmill.runtime.backends.base import Backend
from mapmill.runtime.output.folder import Folder
from mapmill.runtime.output.parts import Part
from mapmill.runtime.output.staging import Staging
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.plan import Plan, plan_step
from mapmill.runtime.scheduling import splitting
from mapmill.runtime.scheduling.journal import Journal
from mapmill.runtime.scheduling.phases import PhaseRunner
from mapmill.runtime.scheduling.scheduler import Scheduler
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.paging import ListedRuns, Page
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.shuffle.runs import BlockRef
from mapmill.storage.listing import InputFile
from mapmill.usercode.shipping import Shipper

SPLIT = 128 << 20
KEYS = 1 << 32  # In each partition.


class MadeUp(Backend):
    def __init__(self, plan):
        self.plan, self.seconds, self.peak = plan, 0, 0
        self.reads = Counter()
        self.count = functools.cache(lambda name: len(pickle.loads(plan.scratch.get(name))))

    @property
    def slots(self):
        return 2 * self.plan.limits.workers

    def submit(self, task):
        pickle.dumps(task)
        start, future = time.process_time(), Future()
        pickled = pickle.dumps(self._make_up(task))
        if task.number % 500 == 0:
            self.peak = max(self.peak, psutil.Process().memory_info().rss)
        self.seconds += time.process_time() - start
        future.set_result(pickle.loads(pickled))
        return future

    def _make_up(self, task):
        whole, cuts = self.plan.steps[0].parts * KEYS, self.plan.limits.index_cuts
        page = Page(f"runs0-{task.number:016x}", 0, 1, 0)
        if task.phase == "write":
            return TaskResult(files={part: "staged" for part, _ in task.parts})
        if task.phase == "map":
            low, high, size = 0, whole, sum(piece.size for piece in task.pieces)
        else:
            runs = self.count(task.runs.name) if isinstance(task.runs, ListedRuns) else len(task.runs)
            self.reads[task.phase] += runs
            low, high = (part * KEYS + int.from_bytes(key) for part, key in task.span)
            size = runs * SPLIT * (high - low) // whole
        if task.phase == "reduce" and task.write:
            return TaskResult(files={Part("part", "r", task.partition): "staged"})
        if task.phase == "reduce":
            return TaskResult(parts={Part("part", "r", task.partition): [Chunk(page, 1, size)] * cuts})
        shift = task.number * 0.6180339887 % 1
        places = [low, *(low + int((high - low) * (cut + shift) / cuts) for cut in range(cuts))]
        firsts = [(place // KEYS, (place % KEYS).to_bytes(4)) for place in places]
        return TaskResult(
            runs=[[BlockRef(first, size // cuts * (n > 0), page) for n, first in enumerate(firsts)]]
        )

    def close(self):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"splits": 100_000, "reducers": 1000, "slots": 1600}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    files = [InputFile(*[f"s3://logs/{n:06}.txt"] * 3, "s3://logs", SPLIT, 0) for n in range(given.splits)]
    start = time.process_time()
    one_worker = memory.plan_limits(Options(memory=45 << 30, workers=16), False, memory.STORE_CLIENT)
    limits = memory.for_cluster(one_worker, given.slots, given.splits * SPLIT)
    [written] = Job(reducers=given.reducers).steps
    step = plan_step(0, written, Shipper())
    scratch = ScratchFolder.choose(None, "planning")
    atexit.register(scratch.remove_all)
    plan = Plan([step], limits, scratch, ReadSettings(), (), (), None, 0, True, 0, {}, None, None)
    tasks = len(splitting.tasks_for_files(plan, files, SPLIT, {}, None))
    print(f"planned {tasks:,} map tasks in {time.process_time() - start:.1f} s")

    backend, phases, start = MadeUp(plan), [], time.process_time()

    def note(event):
        if isinstance(event, PhaseStarted):
            phases.append((event, time.process_time() - backend.seconds))

    journal = Journal(None, bytes, is_resumed=False)
    journal.save_task = lambda *_: None
    with mock.patch("mapmill.runtime.scheduling.phases.check_unchanged"):
        runner = PhaseRunner(plan, Scheduler(backend, journal, note), files, Options(split_size=SPLIT))
        output = mock.Mock(Folder, staging=Staging("attempts"), label="out")
        runner.write(step, runner.run(step, output), output)
    end = time.process_time() - backend.seconds
    for (event, began), ended in zip(phases, [*(at for _, at in phases[1:]), end]):
        reads = backend.reads[event.phase]
        print(f"{event.phase:7}{event.tasks:9,} tasks {reads:11,} run ranges to read {ended - began:6.1f} s")
    print(f"driver: {end - start:.1f} s in all, peak {backend.peak >> 20} MiB")


if __name__ == "__main__":
    main()
