"""A task is a straggler only if it is slow for its size."""

from concurrent.futures import Future
from types import SimpleNamespace

from mapmill.runtime.backends.base import Backend
from mapmill.runtime.scheduling.scheduler import Scheduler
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.reduce_task import ReduceTask


class LastTwoRunOn(Backend):
    """Three tasks take 5 seconds each. The others have run for 30, and end once they have been judged."""

    slots = 10

    def __init__(self):
        self.futures, self.stragglers = [], []

    def submit(self, task):
        self.futures.append(future := Future())
        if task.number < 3:
            future.set_result(TaskResult(started=0, finished=5))
        return future

    def running_for(self, future):
        return 30

    def speculate(self, stragglers):
        self.stragglers += [task.number for task in stragglers.values()]
        for future in self.futures[3:]:
            future.set_result(TaskResult())
        return iter(())

    def close(self):
        pass


def test_a_task_with_ten_times_the_data_gets_ten_times_as_long():
    sizes = 10**7, 10**7, 10**7, 10**8, 10**7
    tasks = [ReduceTask(0, n, n, ((n, b""), (n + 1, b"")), [], size=size) for n, size in enumerate(sizes)]
    journal = SimpleNamespace(find_task=lambda task: None, save_task=lambda task, result: None)
    scheduler = Scheduler(backend := LastTwoRunOn(), journal, lambda event: None, [(0, "reduce")])
    assert len(list(scheduler.start(tasks))) == 5
    assert backend.stragglers == [4]
