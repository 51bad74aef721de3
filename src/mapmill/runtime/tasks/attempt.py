"""The state of one attempt at a task, and the result that it returns."""

from __future__ import annotations

import contextlib
import os
import platform
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any

from mapmill.columns import Column, Nulls, cut_by_size
from mapmill.columns.arrays import UnwritableError
from mapmill.columns.building import from_list
from mapmill.columns.compact import compacted
from mapmill.columns.ops.unabridged import whole_text
from mapmill.formats.base import Encoded, OutputFormat, Piece
from mapmill.formats.encoding import encode_pairs
from mapmill.formats.rows.partitioning import TableOutput, split_off
from mapmill.model.context import Context, WorkerCache
from mapmill.model.counters import ENCODINGS, FRAMEWORK, MAP_SKIPPED_RECORDS, NOT_TEXT, Counters
from mapmill.model.errors import JobError, MapmillError
from mapmill.model.events import Activity, Observations
from mapmill.model.records import record
from mapmill.model.rejected import REJECTED_FILES, REJECTED_RECORDS, as_line
from mapmill.runtime.output.parts import MAIN_OUTPUT, Layouts, Part
from mapmill.runtime.output.staging import StagedFile
from mapmill.runtime.planning.explaining import NATIVELY, tally_name
from mapmill.runtime.planning.plan import Plan, StagePlan, StepPlan
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.paging import ChunkLists
from mapmill.runtime.tasks.collector import as_it_is_now
from mapmill.runtime.tasks.folder_sorter import FolderSorter
from mapmill.runtime.tasks.profiling import Sampler
from mapmill.shuffle.ranges import KeySample
from mapmill.shuffle.runs import Run
from mapmill.shuffle.spool import Allowance, Held, Spool
from mapmill.storage.listing import InputFile

_SIDE_BATCH = 4096
#: A job on a small input is interpreted for about as long as compiling it would take.
_SECONDS_BEFORE_COMPILING = 0.15
_MOST_SORTED_BY_FOLDER = 64 << 20


@record(frozen=False)
class TaskResult:
    """What a successful attempt returns. It refers to the task's data, which may be in scratch files."""

    counters: Counters = field(default_factory=Counters)
    #: For --explain: how many records of each compiled function ran natively, or fell back for each reason.
    tallies: Counters = field(default_factory=Counters)
    runs: list[Run] = field(default_factory=list)
    sample: KeySample = field(default_factory=list)
    parts: dict[Part, list[Chunk]] = field(default_factory=dict)
    #: The part files that the task wrote whole, for the driver to accept.
    files: dict[Part, StagedFile] = field(default_factory=dict)
    layouts: Layouts = field(default_factory=Layouts)
    #: From a split task: a file's number and a summary, for each range that it scanned.
    scans: list[tuple[int, list[Any]]] = field(default_factory=list)
    last_rejection: MapmillError | None = None
    warnings: list[str] = field(default_factory=list)
    #: For --profile, the seconds that the task spent on each thing.
    samples: Mapping[Activity, float] = field(default_factory=dict)
    spills: int = 0
    observations: Observations | None = None
    #: Whether all of its data is in scratch files, and so would outlive the driver.
    is_durable: bool = True
    worker: str = ""
    started: float = field(default_factory=time.time)
    finished: float = 0.0


class Cancelled(BaseException):
    """The job is over, so this task's result is not wanted."""


@record
class WorkerState:
    """What the tasks in one process share."""

    plan: Plan
    allowance: Allowance | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    cache: WorkerCache = field(default_factory=WorkerCache)
    processor_time_at_start: float = field(default_factory=time.process_time)


class TaskAttempt:
    """One attempt at a task: its counters, its scratch files and the result that it is building.

    It writes only files with names of its own, so an attempt can be dropped at any point.
    """

    def __init__(self, state: WorkerState, step: StepPlan) -> None:
        self.plan, self.step, self.limits = state.plan, step, state.plan.limits
        self._cancelled, self._cache = state.cancelled, state.cache
        self._compiles_from = state.processor_time_at_start + _SECONDS_BEFORE_COMPILING
        self.result = TaskResult(
            observations=Observations(self.plan.observed) if self.plan.observed else None
        )
        self.counters, self.observations = self.result.counters, self.result.observations
        # Each kind of data has its own file, because the driver deletes them at different times.
        self.run_spool, self._pair_spool, self._file_spool = self._spools = [
            Spool(self.plan.scratch, f"{kind}{step.number}", state.allowance, self.plan.scratch.is_remote)
            for kind in ("runs", "pairs", "parts")
        ]
        if self.plan.stores_pairs and self.plan.is_last(step):
            self._pair_spool.allowance = None
        # A built-in reducer makes its output about as quickly as scratch could store it.
        self._file_spool.is_worth_saving = not (step.parts and step.reducer.is_built_in)
        self.sampler = Sampler() if self.plan.profiles else None
        if self.sampler:
            self.result.samples = self.sampler.seconds
        self.side_pairs: list[tuple[Part, Any, Any]] = []
        #: Where the chunks of a part go if the attempt writes that part's file itself.
        self.streams: dict[Part, Callable[[Chunk], None]] = {}
        self._rejected: list[bytes] = []
        self._folder_sorter: FolderSorter | None = None
        if self.plan.partition_by(step) and isinstance(step.output_format, TableOutput):
            room = min(self.limits.buffer_bytes, _MOST_SORTED_BY_FOLDER)
            self._folder_sorter = FolderSorter(step.output_format, room, self._keep_in_folder)
        # These chunks are many and small, so only their pages can be held, and those must refer to files.
        self._folder_spool = Spool(self.plan.scratch, f"parts{step.number}", None)
        self._folder_chunks = ChunkLists[Part](self.plan.scratch)
        self._failure: Exception | None = None

    def count(self, name: str, amount: int) -> None:
        self.counters.add(FRAMEWORK, name, amount)

    def tally(self, stage: StagePlan, reason: object, records: int) -> None:
        if self.plan.explains and stage.compiled_as and records:
            self.result.tallies.add(tally_name(stage), str(reason or NATIVELY), records)

    @property
    def may_compile(self) -> bool:
        return not self.plan.compiles_late or time.process_time() >= self._compiles_from

    def check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    @contextlib.contextmanager
    def inside_a_step(self) -> Iterator[None]:
        """Wraps engine code that a user's function calls. An error fails the task even if they catch it."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error
            raise

    def check_failure(self) -> None:
        if self._failure:
            raise self._failure

    def context(self, side: str, partition: int, piece: Piece | None = None) -> Context:
        def side_output(name: str, key: Any, value: Any) -> None:
            self.side_pairs.append((Part(name, side, partition), as_it_is_now(key), as_it_is_now(value)))
            if len(self.side_pairs) >= _SIDE_BATCH and not self.plan.max_bad_records:
                with self.inside_a_step():
                    self.flush_side_pairs()

        return Context(
            conf=dict(self.step.conf),
            input_file=piece.file.as_path() if piece else None,
            input_name=piece.file.name if piece else None,
            input_path=piece.file.address if piece else None,
            input_span=(piece.start, piece.stop) if piece else (0, 0),
            partition=partition,
            reducers=self.step.parts,
            output_path=self.plan.output_path,
            input_names=self.plan.input_names,
            input_paths=self.plan.input_paths,
            listing=self.plan.listing,
            encoding=self.plan.read_settings.encoding,
            files=self.step.files,
            counters=self.counters,
            worker_cache=self._cache,
            check_cancelled=self.check_cancelled,
            local_folder=lambda: Path(self.plan.scratch.local_folder()),
            side_output=side_output,
            attachment=self._append_to_file,
        )

    def _append_to_file(self, name: str, data: bytes) -> None:
        with self.inside_a_step():
            self._keep(self._file_spool, Part(name, "", 0), data, 0, len(data))

    def flush_side_pairs(self) -> None:
        by_part = defaultdict(list)
        for part, *pair in self.side_pairs:
            by_part[part].append(pair)
        self.side_pairs.clear()
        for part, pairs in by_part.items():
            self.write(part, *map(from_list, zip(*pairs)))

    def write(self, part: Part, keys: Column, values: Column) -> None:
        if sorter := self._folder_sorter if part.output == MAIN_OUTPUT else None:
            folders, codes, values = split_off(self.plan.partition_by(self.step), keys, values)
            keys, folder_numbers = Nulls(len(values)), sorter.numbers_of(folders).take(codes)
        encodes = self.plan.encodes(self.step) or (part.output != MAIN_OUTPUT and self.plan.writes_files)
        limit = self.limits.batch_bytes * (4 if encodes or self.limits.batch_scale > 1 else 1)
        output_format = self.plan.format_of(self.step, part.output == MAIN_OUTPUT)
        added = output_format.bytes_added_per_row(values) if encodes else 0
        fits = keys.nbytes + values.nbytes + added * len(keys) <= limit
        cuts = [(0, len(keys))] if fits else cut_by_size(keys.sizes() + values.sizes() + added, limit)
        for start, stop in cuts:
            pairs = keys.slice(start, stop), values.slice(start, stop)
            if encodes:
                encoded = self._encode(part, output_format, *pairs)
                if sorter:
                    sorter.add(part, encoded, folder_numbers[start:stop])
                else:
                    self._keep(self._file_spool, part, encoded.chunk, stop - start, encoded.nbytes)
                continue
            if part.output == MAIN_OUTPUT and self.plan.keeps(self.step):
                self._encode(part, output_format, *pairs)  # The kept step's parts will need the layout.
            packed = compacted(pairs[0]), compacted(pairs[1])
            spool = self._pair_spool if part.output == MAIN_OUTPUT else self._file_spool
            self._keep(spool, part, packed, stop - start, packed[0].nbytes + packed[1].nbytes)

    def _encode(self, part: Part, output_format: OutputFormat, keys: Column, values: Column) -> Encoded:
        encoded = encode_pairs(output_format, keys, values, self.plan.read_settings.errors)
        self.result.layouts.add(part.output, encoded.layout, output_format)
        return encoded

    def _keep(self, spool: Spool, part: Part, value: Any, rows: int, size: int) -> None:
        if stream := self.streams.get(part):
            stream(Chunk(Held(value, None), rows, size))
        else:
            self.result.parts.setdefault(part, []).append(Chunk(spool.keep([value], size)[0], rows, size))

    def _keep_in_folder(self, part: Part, value: Any, rows: int, size: int) -> None:
        self._folder_chunks.extend(part, [Chunk(self._folder_spool.keep([value], size)[0], rows, size)])

    def reject(self, place: str, record: Any, problem: str, error: MapmillError) -> None:
        """Set a failing record aside or, past the limit, fail with its error."""
        self.count(MAP_SKIPPED_RECORDS, 1)
        self.result.last_rejection = error
        check_rejections(self.counters, self.plan.max_bad_records, error)
        entry = {
            "place": place,
            "error": problem,
            "record": record if isinstance(record, str) else _record_text(record),
        }
        self._rejected.append(as_line(entry))
        if len(self._rejected) >= _SIDE_BATCH:
            self._flush_rejected()

    def note_encoding(self, file: InputFile, encoding: str | None) -> None:
        """Count a file under the encoding that was found for it, or list it as one that is not text."""
        self.counters.add(ENCODINGS, encoding or NOT_TEXT)
        if encoding is None:
            self._append_to_file(REJECTED_FILES, as_line({"file": file.name, "error": "it is not text"}))

    def _flush_rejected(self) -> None:
        if self._rejected:
            self._append_to_file(REJECTED_RECORDS, b"".join(self._rejected))
            self._rejected = []

    def finish(self) -> TaskResult:
        self.check_failure()
        self.flush_side_pairs()
        self._flush_rejected()
        if self._folder_sorter:
            self._folder_sorter.flush()
        self.close()
        self.result.parts |= self._folder_chunks.chunks
        self.result.is_durable = not any(spool.holds_memory for spool in self._spools)
        self.result.worker = worker_name()
        self.result.finished = time.time()
        return self.result

    def close(self) -> None:
        for spool in (*self._spools, self._folder_spool):
            spool.close()
        self._folder_chunks.close()


def worker_name() -> str:
    return f"{platform.node()}:{os.getpid()}:{threading.current_thread().name}"


def _record_text(record: Any) -> str:
    try:
        return whole_text(record, repr)
    except UnwritableError:
        return repr(record)


def check_rejections(counters: Counters, limit: int, last: MapmillError | None) -> None:
    if counters[FRAMEWORK][MAP_SKIPPED_RECORDS] > limit:
        error = JobError(
            f"more than {limit} records failed (--max-bad-records). One more: {last}" if limit else str(last)
        )
        error.packed_cause = last.packed_cause if isinstance(last, JobError) else None
        raise error
