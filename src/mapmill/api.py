"""Job, which is what a user builds and runs."""

from __future__ import annotations

import contextlib
import copy
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from mapmill import storage
from mapmill.inputs import Inputs, as_paths
from mapmill.model.errors import MapmillError, UsageError, brief
from mapmill.model.options import Options, PathLike, RunKeywords, as_conf
from mapmill.model.step import Step, name_of
from mapmill.result import Result as Result
from mapmill.runtime.driver import Driver, Source, destination_for
from mapmill.runtime.interrupts import Interrupts
from mapmill.runtime.output.destinations import Collected, Destination
from mapmill.runtime.output.folder import writing
from mapmill.runtime.output.kept import Kept
from mapmill.runtime.output.rename_commit import RenamedFolder
from mapmill.runtime.planning.plan import is_aggregate
from mapmill.runtime.summary import Summary
from mapmill.storage.listing import InputFile
from mapmill.usercode.files import adopt_packages_of


class Job:
    """A MapReduce job: one step, or a chain of them made with `then`.

    >>> def words(offset, line):
    ...     for word in line.split():
    ...         yield word, 1
    >>> def total(word, counts):
    ...     yield word, sum(counts)
    >>> Job(mapper=words, reducer=total).collect(["hello tom", "hello jim"])
    [('hello', 2), ('jim', 1), ('tom', 1)]
    """

    def __init__(
        self,
        mapper: Any = None,
        *,
        combiner: Any = None,
        reducer: Any = None,
        reducers: int | None = None,
        partitioner: Any = None,
        sort_values: bool = False,
        group_by: int | None = None,
        descending: bool | Sequence[bool] = False,
        total_order: bool = False,
        cogroup: bool = False,
        name: str | None = None,
        input_format: Any = None,
        output_format: Any = None,
        files: PathLike | Iterable[PathLike] | Mapping[str, PathLike] = (),
        conf: Mapping[str, Any] | None = None,
    ) -> None:
        if is_aggregate(combiner) and not combiner.combines_for_others:
            raise UsageError(
                f"{name_of(combiner)} cannot be a combiner: only Sum, Min and Max can. "
                "As the reducer, it combines by itself"
            )
        step = Step(
            mapper,
            combiner,
            reducer,
            reducers,
            partitioner,
            sort_values,
            group_by,
            tuple(map(bool, descending)) or False if isinstance(descending, Sequence) else bool(descending),
            total_order,
            name,
            input_format,
            output_format,
            dict(zip(files, as_paths(files.values())))
            if isinstance(files, Mapping)
            else tuple(as_paths(files)),
            as_conf(conf or {}),
            bool(cogroup),
        )
        adopt_packages_of((*step.mappers, combiner, reducer), sys._getframe(1).f_globals.get("__name__", ""))
        self.steps: tuple[Step, ...] = (step,)

    def __repr__(self) -> str:
        return f"<Job {', then '.join(step.title for step in self.steps)}>"

    def then(self, following: Job) -> Job:
        """A job in which `following` maps this one's (key, value) pairs, with their types."""
        if not isinstance(following, Job):
            raise UsageError(f"then() takes a Job, not {brief(following)}")
        chain = copy.copy(self)
        chain.steps = self.steps + following.steps
        return chain

    def run(self, inputs: Any, output: PathLike | None = None, **options: Unpack[RunKeywords]) -> Result:
        """Run on paths, results, tables or records, or on {name: any of those}, and write a new folder.

        Paths are files, folders, globs or URLs, and `-` is stdin or stdout. With no output, the pairs are
        kept in scratch with their types, until the Result is closed or collected.
        """
        settings = Options.parse(options)
        source = Inputs.for_run(inputs, self.steps[0].input_format, settings)
        kept = Kept(self.steps[-1].title) if output is None else None
        destination = kept or destination_for(os.fspath(output or ""), settings.overwrite)
        summary = self._drive(source, destination, replace(settings, inputs=source.arguments))
        path = destination.path and (
            destination.path if storage.is_url(destination.path) else Path(destination.path)
        )
        output_format = summary.steps[-1].output_format
        return Result(path, summary.counters, summary.step_counters, output_format, summary.layouts, kept)

    def collect(self, lines: Any, **options: Unpack[RunKeywords]) -> list[tuple[Any, Any]]:
        """Run on lines, records, a table or a Result, or on {name: any of those}, and return the pairs."""
        destination = Collected()
        settings = replace(
            Options.parse({"quiet": True, **options}), encoding="utf-8", encoding_is_named=True
        )
        self._drive(Inputs.for_collect(lines, settings), destination, settings)
        return destination.pairs

    def _drive(self, source: Source, destination: Destination, options: Options) -> Summary:
        try:
            return Driver(self.steps, destination, options).run(source)
        except MapmillError as error:
            # The message has the place; our frames add nothing.
            raise error.with_traceback(None) from error.__cause__


def run_on_files(job: Job, files: list[InputFile], output: str, options: Options) -> None:
    """Run a job on files that are already listed, so that they keep the names that the listing gave them."""
    job._drive(lambda _: files, destination_for(output, overwrite=False), options)


@contextlib.contextmanager
def replacing(folder: str) -> Iterator[RenamedFolder]:
    """Stage a new version of a local output folder, with the guarantees of --overwrite.

    The caller calls `create` for each file and then `commit`. It may keep temporary files in `attempts`.
    """
    staged = RenamedFolder(folder, overwrite=True)
    staged.check()
    with Interrupts(), writing(folder), contextlib.ExitStack() as cleanup:
        cleanup.callback(staged.abort)
        staged.begin([], [])
        staged.make_hidden_folder(staged.attempts)
        yield staged
