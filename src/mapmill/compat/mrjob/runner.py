"""The runner that `make_runner()` returns, for scripts that run a job and read its output themselves."""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mapmill.compat.mrjob.adapter import as_chain
from mapmill.compat.mrjob.file_formats import lines_in
from mapmill.model.counters import FRAMEWORK, JOB

if TYPE_CHECKING:
    from mapmill.compat.mrjob.job import MRJob


class Runner:
    """Runs an MRJob. Unless the job names an output folder, its output lasts until `cleanup`."""

    shows_progress = False

    def __init__(self, job: MRJob) -> None:
        if parent := job.options.local_tmp_dir or None:
            os.makedirs(parent, exist_ok=True)
        self._job, self._folder = job, tempfile.TemporaryDirectory(prefix="mapmill-", dir=parent)
        self._output: str = job.options.output_dir or os.path.join(self._folder.name, "output")
        self._counters: list[dict[str, dict[str, int]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def cleanup(self) -> None:
        self._folder.cleanup()

    def run(self) -> None:
        # A task changes its process's working folder and environment, which other threads would notice.
        has_other_threads = threading.active_count() > 1
        job, options = as_chain(self._job, {}, skips_records=False, needs_workers=has_other_threads)
        inputs = [self._saved_stdin() if path == "-" else path for path in self._job.options.args or ["-"]]
        # mrjob accepts an output folder that exists. Here it must hold nothing but an earlier job's output.
        result = job.run(inputs, self._output, overwrite=True, quiet=not self.shows_progress, **options)
        self._counters = [
            {group: dict(counts) for group, counts in step.items() if group not in (FRAMEWORK, JOB)}
            for step in result.step_counters
        ]

    def _saved_stdin(self) -> str:
        with open(Path(self._folder.name, "stdin"), "wb") as copy:
            copy.writelines(self._job.stdin)  # A sandbox's stdin may be a list of lines.
        return copy.name

    def counters(self) -> list[dict[str, dict[str, int]]]:
        return self._counters

    def get_output_dir(self) -> str:
        return self._output

    def cat_output(self) -> Iterator[bytes]:
        return lines_in(self._output)
