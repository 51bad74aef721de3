"""The runner that `make_runner()` returns, for scripts that run a job and read its output themselves."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mapmill import UsageError
from mapmill.compat.mrjob.adapter import as_chain
from mapmill.formats.text.blocks import opened
from mapmill.model.counters import FRAMEWORK, JOB
from mapmill.storage.listing import list_inputs

if TYPE_CHECKING:
    from mapmill.compat.mrjob.job import MRJob


class Runner:
    """Runs an MRJob. Unless the job names an output folder, its output lasts until `cleanup`."""

    def __init__(self, job: MRJob) -> None:
        self._job, self._folder = job, tempfile.TemporaryDirectory(prefix="mapmill-")
        self._output: str = job.options.output_dir or os.path.join(self._folder.name, "output")
        self._counters: list[dict[str, dict[str, int]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def cleanup(self) -> None:
        self._folder.cleanup()

    def run(self) -> None:
        # The runner is always quiet, so -q has no effect.
        paths = [path for path in self._job.options.args if path not in ("-q", "--quiet")] or ["-"]
        for flag in (path for path in paths if path.startswith("-") and path != "-"):
            raise UsageError(f"{flag} is not supported here; `mapmill run` takes mapmill's flags")
        job, options = as_chain(self._job, {}, skips_records=False)
        inputs = [self._saved_stdin() if path == "-" else path for path in paths]
        result = job.run(inputs, self._output, quiet=True, **options)
        self._counters = [
            {group: dict(counts) for group, counts in step.items() if group not in (FRAMEWORK, JOB)}
            for step in result.step_counters
        ]

    def _saved_stdin(self) -> str:
        with open(Path(self._folder.name, "stdin"), "wb") as copy:
            shutil.copyfileobj(self._job.stdin, copy)
        return copy.name

    def counters(self) -> list[dict[str, dict[str, int]]]:
        return self._counters

    def get_output_dir(self) -> str:
        return self._output

    def cat_output(self) -> Iterator[bytes]:
        for file in list_inputs([self._output], str):
            with opened(file) as lines:
                yield from lines
