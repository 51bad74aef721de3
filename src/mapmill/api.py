"""Job and Result."""

from __future__ import annotations

import contextlib
import copy
import functools
import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Unpack

from mapmill import formats, storage
from mapmill.formats.base import OutputFormat, Piece, ReadSettings
from mapmill.model.counters import Counters
from mapmill.model.errors import MapmillError, UsageError, brief
from mapmill.model.options import Options, PathLike, RunKeywords, as_conf
from mapmill.model.step import Step, name_of
from mapmill.runtime.driver import Driver, Source, destination_for
from mapmill.runtime.interrupts import Interrupts
from mapmill.runtime.output.destinations import Collected, Destination
from mapmill.runtime.output.folder import writing
from mapmill.runtime.output.reading_back import reader_of, written_files
from mapmill.runtime.output.rename_commit import RenamedFolder
from mapmill.runtime.planning.plan import is_aggregate
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.summary import Summary
from mapmill.storage.file_filter import FileFilter
from mapmill.storage.listing import InputFile, Selection, copy_stream, list_inputs, saved_file


@dataclass(frozen=True)
class Result:
    """What `Job.run` returns: where the output is, the counters, and a way to read the pairs back."""

    #: The output folder: a Path, a URL as text, or None if the output was printed.
    path: Path | str | None
    #: counters[group][name], added up over a chain's steps.
    counters: Counters
    #: Each step's own counters.
    step_counters: Sequence[Counters] = field(repr=False)
    _format: OutputFormat = field(repr=False)
    _layouts: Mapping[str, Any] = field(repr=False)

    def pairs(self, output: str = "part") -> Iterator[tuple[Any, Any]]:
        """The output, or a side output, read back part by part. Text gives strings."""
        if self.path is None:
            raise UsageError("the output was printed, so it cannot be read back")
        files = written_files(str(self.path), output)
        pieces = [Piece(file, number, 0, file.size) for number, file in enumerate(files)]
        reader = reader_of(self._format.with_layout(self._layouts.get(output)), output)
        batches = reader.read(pieces, ReadSettings())
        return (pair for records in batches for pair in zip(records.keys, records.values))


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
            dict(zip(files, _paths(files.values()))) if isinstance(files, Mapping) else tuple(_paths(files)),
            as_conf(conf or {}),
        )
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

    def run(
        self, inputs: PathLike | Iterable[PathLike], output: PathLike, **options: Unpack[RunKeywords]
    ) -> Result:
        """Run on files, folders, globs or URLs, and write a new folder. `-` is stdin or stdout."""
        settings, arguments = Options.parse(options), _paths(inputs)
        if not arguments:
            raise UsageError("no input is given")
        destination = destination_for(os.fspath(output), settings.overwrite)
        summary = self._drive(
            self._files_as_source(arguments, settings), destination, replace(settings, inputs=arguments)
        )
        path = destination.path and (
            destination.path if storage.is_url(destination.path) else Path(destination.path)
        )
        return Result(
            path, summary.counters, summary.step_counters, summary.steps[-1].output_format, summary.layouts
        )

    def collect(
        self, lines: Iterable[str] | Mapping[str, Iterable[str]], **options: Unpack[RunKeywords]
    ) -> list[tuple[Any, Any]]:
        """Run on lines, or on {filename: lines}, and return a list of the pairs with their types."""
        if isinstance(lines, os.PathLike | str):
            raise UsageError("collect() takes a list of lines; run() takes files")
        texts = lines if isinstance(lines, Mapping) else {"input": lines}

        def source(scratch: ScratchFolder) -> list[InputFile]:
            return [_save_lines(scratch, name, text) for name, text in (texts or {"input": []}).items()]

        destination = Collected()
        self._drive(
            source,
            destination,
            replace(Options.parse({"quiet": True, **options}), encoding="utf-8", encoding_is_named=True),
        )
        return destination.pairs

    def _files_as_source(self, arguments: Sequence[str], options: Options) -> Source:
        checked, wanted = list(map(storage.checked, arguments)), FileFilter(options.include, options.exclude)
        given = self.steps[0].input_format or options.input_format
        readers = map(formats.input_format, given.values() if isinstance(given, dict) else [given])
        unpacks = all(reader.unpacks_archives() for reader in readers)

        def source(scratch: ScratchFolder) -> list[InputFile]:
            save_member = functools.partial(_save, scratch, shutil.copyfileobj) if unpacks else None
            selection = Selection(wanted, save_member, options.encoding)
            return list_inputs(checked, functools.partial(_save, scratch, copy_stream), selection)

        return source

    def _drive(self, source: Source, destination: Destination, options: Options) -> Summary:
        try:
            return Driver(self.steps, destination, options).run(source)
        except MapmillError as error:
            raise error.with_traceback(None) from None  # The message has the place; our frames add nothing.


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


def _save(scratch: ScratchFolder, copy_from: Callable[[Any, BinaryIO], None], origin: Any) -> str:
    name, file = scratch.create("input")
    with file:
        copy_from(origin, file)
    return scratch.file(name)


def _refuse_table(given: object, wanted: str) -> None:
    """Iterating a DataFrame gives the names of its columns, which would pass for lines or paths."""
    if hasattr(type(given), "columns"):
        raise UsageError(
            f"{wanted}, not a table ({type(given).__name__}). "
            'Save it as Parquet, and run the job on that file with input_format="parquet"'
        )


def _check_sequence(given: object, wanted: str) -> None:
    """Iterating a dict would give only its keys, and bytes only numbers."""
    _refuse_table(given, wanted)
    if isinstance(given, Mapping | bytes | bytearray) or not isinstance(given, Iterable):
        raise UsageError(f"{wanted}, not {brief(given)}")


def _paths(given: PathLike | Iterable[PathLike]) -> list[str]:
    wanted = "files are given by their paths"
    if isinstance(given, io.IOBase):  # Its lines would be taken for paths.
        raise UsageError(f"{wanted}, not as an open file")
    paths = [given] if isinstance(given, str | os.PathLike) else given
    _check_sequence(paths, wanted)
    return [_as_path(path, wanted) for path in paths]


def _as_path(given: object, wanted: str) -> str:
    if not isinstance(given, str | os.PathLike):
        _refuse_table(given, wanted)
        raise UsageError(f"{wanted}, not {brief(given)}")
    return os.fsdecode(given)


def _save_lines(scratch: ScratchFolder, filename: object, lines: Iterable[str]) -> InputFile:
    label, wanted = (
        _as_path(filename, "the keys of collect()'s dict are file names"),
        "collect() takes lines of text",
    )
    _check_sequence(lines, wanted)
    name, file = scratch.create("input")
    with file:
        for line in [lines] if isinstance(lines, str) else lines:
            if not isinstance(line, str):
                raise UsageError(f"{wanted}, not {brief(line)}")
            file.write(line.encode(errors="surrogatepass") + (b"" if line.endswith("\n") else b"\n"))
    return saved_file(scratch.file(name), label)
