import subprocess
import sys

# Freeing a thread-local takes the lock that `_current_frames` holds, so one thread is enough to hang.
PROGRAM = """
import gc, sys, threading
from mapmill.runtime.tasks import profiler_deadlock
profiler_deadlock.prevent()
for threshold in range(1, 30):
    gc.collect(0)
    gc.set_threshold(1000)
    cycle = [threading.local()]
    cycle.append(cycle)
    del cycle
    gc.set_threshold(threshold)
    frames = (lambda: sys._current_frames())()
print(threading.get_ident() in frames, gc.isenabled())
"""


def test_sampling_stacks_while_garbage_is_due_does_not_hang():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, timeout=60) == "True True\n"
