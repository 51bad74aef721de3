"""A task is plain data, and running it changes nothing but scratch files of its own, so it can be retried."""

from __future__ import annotations

import contextlib

from mapmill.columns.keys import UnusableKeyError
from mapmill.model.errors import JobError, MapmillError, OutputError
from mapmill.runtime import failures
from mapmill.runtime.map_task import MapTask
from mapmill.runtime.reduce_task import MergeTask, ReduceTask
from mapmill.runtime.scope import Host, Outcome, Scope

Task = MapTask | MergeTask | ReduceTask


def run_task(host: Host, task: Task) -> Outcome:
    scope = Scope(host, host.plan.steps[task.step])
    try:
        task.run(scope)
        return scope.finish()
    except MapmillError:
        raise
    except UnusableKeyError as error:
        raise JobError(failures.describe(f"step {task.step + 1} cannot sort its pairs", error)) from None
    except OSError as error:
        raise scratch_error(host.plan.scratch.path, error) from None
    finally:
        with contextlib.suppress(OSError):
            scope.close()


def scratch_error(folder: str, error: OSError) -> OutputError:
    return OutputError(
        f"cannot use the scratch folder {folder}: {error.strerror or error}. Name another with --scratch"
    )
