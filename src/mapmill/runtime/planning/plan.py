"""Everything that a task needs to know about its job, as data that can go to another process."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mapmill import formats, storage
from mapmill.formats.base import InputFormat, OutputFormat, ReadSettings
from mapmill.kernels.kernel import compiling
from mapmill.model.context import Listing
from mapmill.model.errors import InputMissingError, UsageError
from mapmill.model.events import Detail, Event, Notice
from mapmill.model.options import Options
from mapmill.model.records import record
from mapmill.model.stages import Adapter, Mapper, Reducer, Stage, method_of, works_by_batch
from mapmill.model.step import Step, is_stage, name_of
from mapmill.runtime.planning.memory import Limits
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.stored_pairs import StoredPairs
from mapmill.shuffle.aggregates import Aggregate
from mapmill.shuffle.ordering import Ordering
from mapmill.storage.listing import InputFile
from mapmill.usercode.files import is_built_in, is_mapmill_stage
from mapmill.usercode.independence import is_independent
from mapmill.usercode.interpreter_settings import InterpreterSettings
from mapmill.usercode.random_streams import Stream
from mapmill.usercode.shipping import PackedCode, Shipper
from mapmill.usercode.worker_imports import Import, Preamble

if TYPE_CHECKING:
    from mapmill.compiler.function import CompiledFunction

#: No pattern starts with this, so it marks the formats that results bring with them.
_OWN_READER = "\0"


@record
class StagePlan:
    """A mapper, combiner or reducer, packed so that each task can load its own copy."""

    role: str
    name: str
    code: PackedCode
    #: Whether its work may be cut anywhere, and shared among copies, with the same result.
    independent: bool
    #: Whether it spends its time in Python, and so needs a process in order to have a core to itself.
    in_python: bool
    is_aggregate: bool
    needs_own_process: bool
    is_built_in: bool = False
    #: If it is compiled, the name under which its copies share their machine code.
    compiled_as: str = ""
    #: The same in each of a loop's rounds, so that they share machine code too.
    source: tuple[str, str] | None = None
    #: Whether its calls are known not to affect each other. Otherwise each copy is judged after its setup.
    is_stateless: bool = False
    #: Whether its setup may be run once more as a trial, and its copies may share a process.
    has_pure_setup: bool = False
    #: For --explain, how it runs if it is not compiled.
    verdict: str = ""
    #: For a reducer that gives the same result if the shuffle folds its values: how to fold each field.
    folds: tuple[int, ...] = ()
    #: Whether it is a reducer that never looks at its values, so that only their number is shuffled.
    only_counts: bool = False
    #: Whether it is a reducer that takes a list of values from each of the step's mappers.
    cogroups: bool = False

    @property
    def method(self) -> str:
        return "map" if self.role in ("mapper", "partitioner") else "reduce"

    def compiled(self, copy: Any, step: StepPlan, most_bytes: int) -> CompiledFunction:
        with compiling():
            from mapmill.compiler.function import CompiledFunction

        function = copy.to_compile() if isinstance(copy, Adapter) else getattr(copy, self.method)
        sorts_keys = step.parts > 0 and self.role != "reducer"
        return CompiledFunction(
            function,
            self.compiled_as,
            "cogroup" if self.cogroups else self.role,
            sorts_keys,
            most_bytes,
            copy.context.check_cancelled,
            self.source,
        )

    def load(self) -> Any:
        """A fresh copy, as a Mapper or Reducer. It is only for a look at its methods and attributes."""
        return as_stage(self.code.unpack().code, self.role)

    @contextlib.contextmanager
    def in_use(self, stream: Stream) -> Iterator[Stage]:
        """A fresh copy to run. See `PackedCode.in_use`."""
        with self.code.in_use(stream) as code:
            yield as_stage(code, self.role)


def as_stage(code: Any, role: str) -> Stage:
    if is_stage(code):
        stage: Stage = code() if isinstance(code, type) else code
        return stage
    stage = Mapper() if role in ("mapper", "partitioner") else Reducer()
    if code is not None:
        setattr(stage, "map" if isinstance(stage, Mapper) else "reduce", code)
    return stage


@record
class StepPlan:
    """One step, with its stages packed and its formats and options settled."""

    number: int
    title: str
    #: The keys are the patterns of the inputs that each mapper reads. A single mapper has the key "*".
    mappers: Mapping[str, StagePlan]
    input_formats: Mapping[str, InputFormat]
    combiner: StagePlan | None
    reducer: StagePlan
    #: Its copies are Mappers whose `map` is the partitioner.
    partitioner: StagePlan | None
    parts: int
    ordering: Ordering
    sort_values: bool
    total_order: bool
    conf: Mapping[str, str]
    files: Mapping[str, str]
    #: How the step's output is written, if it is: by the last step, or for --keep-steps.
    output_format: OutputFormat

    @property
    def stages(self) -> list[StagePlan]:
        return [*self.mappers.values(), self.reducer, *filter(None, [self.combiner])]

    def mapper_for(self, file: InputFile) -> str:
        """The key of an input's mapper in `mappers`."""
        return _route(file, self.mappers, "mapper")

    def format_for(self, file: InputFile) -> str:
        """The key of an input's format in `input_formats`."""
        return _OWN_READER + file.argument if file.reader else _route(file, self.input_formats, "format")

    @property
    def joins(self) -> bool:
        """Whether the pairs of different inputs' mappers meet in the reducer."""
        return self.reducer.cogroups or (self.parts > 0 and len(self.mappers) > 1)

    @property
    def combines_files(self) -> bool:
        return any(reader.combines_files for reader in self.input_formats.values())

    @property
    def needs_own_process(self) -> bool:
        return any(stage_plan.needs_own_process for stage_plan in self.stages)

    @property
    def stages_and_partitioner(self) -> list[StagePlan]:
        return [*self.stages, *filter(None, [self.partitioner])]

    def with_stages(self, change: Callable[[StagePlan], StagePlan]) -> StepPlan:
        return replace(
            self,
            mappers={pattern: change(mapper) for pattern, mapper in self.mappers.items()},
            combiner=self.combiner and change(self.combiner),
            reducer=change(self.reducer),
            partitioner=self.partitioner and change(self.partitioner),
        )

    @property
    def objects_in_place(self) -> list[Any]:
        """The objects that the step's code uses and that cannot be copied to another process."""
        return [each for stage_plan in self.stages_and_partitioner for each in stage_plan.code.in_place]

    @property
    def in_python(self) -> bool:
        return (
            any(stage_plan.in_python for stage_plan in self.stages)
            or any(reader.reads_in_python for reader in self.input_formats.values())
            or self.output_format.encodes_in_python
            or (self.partitioner is not None and self.partitioner.in_python and self.parts > 1)
        )


@record
class Plan:
    """Everything about a run that its tasks share. It is fixed before the first task starts."""

    steps: Sequence[StepPlan]
    limits: Limits
    scratch: ScratchFolder
    read_settings: ReadSettings
    input_names: Sequence[str]
    input_paths: Sequence[str]
    listing: Listing
    max_bad_records: int
    #: False where the last step's pairs keep their types, for `collect`.
    writes_files: bool
    observed: Detail
    sources: Mapping[str, Any]
    output_path: str | None
    settings: InterpreterSettings
    #: Whether the output is a folder, and is not printed or collected.
    has_folder: bool = False
    #: Whether the last step's pairs are large and will be kept, so that tasks may as well store them.
    stores_pairs: bool = False
    keeps_steps: bool = False
    explains: bool = False
    profiles: bool = False
    #: Whether the input is so small that the job will probably end before LLVM could load.
    compiles_late: bool = False
    worker_imports: Sequence[Import | Preamble] = ()

    def is_last(self, step: StepPlan) -> bool:
        return step.number == len(self.steps) - 1

    def keeps(self, step: StepPlan) -> bool:
        """Whether --keep-steps saves this step's pairs."""
        return self.keeps_steps and not self.is_last(step)

    def partition_by(self, step: StepPlan) -> Sequence[str]:
        """The columns that name the folders of the step's main output. Anywhere else, rows stay whole."""
        return step.output_format.folder_columns() if self.has_folder and self.is_last(step) else ()

    def format_of(self, step: StepPlan, is_main_output: bool) -> OutputFormat:
        """Side outputs are in the format of the job's last step."""
        return (step if is_main_output else self.steps[-1]).output_format

    @property
    def uses_re(self) -> bool:
        return any(
            stage_plan.code.uses_re for step in self.steps for stage_plan in step.stages_and_partitioner
        )

    def encodes(self, step: StepPlan) -> bool:
        """Whether the step's tasks encode their pairs for an output file, and do not keep their types."""
        return self.writes_files and self.is_last(step)


def apply_options(steps: Sequence[Step], options: Options, emit: Callable[[Event], None]) -> list[Step]:
    """The steps with the run's settings in them. A setting of the Job itself wins over an option."""
    steps = [replace(step, conf={**step.conf, **options.conf}) for step in steps]
    for index, name in (-1, "reducers"), (0, "input_format"), (-1, "output_format"):
        written, given = getattr(steps[index], name), getattr(options, name)
        if given is not None and (written is None or getattr(written, "is_a_default", False)):
            steps[index] = replace(steps[index], **{name: given})
        elif given is not None and given != written:
            own = f"{name}={written!r}" if isinstance(written, int | str) else f"its own {name}"
            emit(Notice(f"the job sets {own}, so --{name.replace('_', '-')} {given} is ignored"))
    for step in steps[1:]:
        if step.input_format is not None or isinstance(step.mapper, dict):
            raise UsageError(
                "only a chain's first step reads files, so only it can have formats or mappers by input"
            )
    return steps


def plan_step(number: int, step: Step, shipper: Shipper) -> StepPlan:
    return StepPlan(
        number,
        step.title,
        {pattern: _plan_stage(mapper, "mapper", shipper) for pattern, mapper in _by_pattern(step.mapper)},
        {
            pattern: formats.input_format(given).configured(step.conf)
            for pattern, given in _by_pattern(step.input_format)
        },
        _plan_stage(step.combiner, "combiner", shipper) if step.combiner is not None and step.parts else None,
        replace(_plan_stage(step.reducer, "reducer", shipper), cogroups=step.cogroup),
        _plan_partitioner(step.partitioner, shipper) if step.partitioner else None,
        step.parts,
        Ordering(step.descending, step.group_by),
        step.sort_values,
        step.total_order,
        step.conf,
        _side_files(step.files),
        formats.output_format(step.output_format).configured(step.conf),
    )


def with_readers_for(step: StepPlan, files: Sequence[InputFile]) -> StepPlan:
    """A first step with the formats in use. Stored pairs need none, and output folders bring their own."""
    if step.reducer.cogroups and (unused := step.mappers.keys() - set(map(step.mapper_for, files))):
        raise UsageError(f"no input is given for the mapper {min(unused)!r}: pass inputs as {{name: input}}")
    own = {_OWN_READER + file.argument: file.reader for file in files if file.reader}
    is_used = any(not file.reader and not isinstance(file, StoredPairs) for file in files)
    return replace(step, input_formats={**(step.input_formats if is_used else {}), **own})


def _route(file: InputFile, choices: Collection[str], what: str) -> str:
    name = file.input_name
    if name in choices and name != file.label:  # An input's name counts for more than its files' names.
        return name
    for pattern in choices:
        if pattern in ("*", name) or (not pattern.startswith(_OWN_READER) and file.matches(pattern)):
            return pattern
    given = ", ".join(pattern for pattern in choices if not pattern.startswith(_OWN_READER))
    raise UsageError(f"no {what} is given for {name or file.label}: it matches none of {given}")


def _by_pattern(given: Any) -> Iterable[tuple[str, Any]]:
    return given.items() if isinstance(given, dict) else [("*", given)]


def _plan_partitioner(code: Any, shipper: Shipper) -> StagePlan:
    packed = shipper.pack(code, "partitioner")
    in_python = packed.uses_re or packed.draws_from_modules or not hasattr(code, "partition_batch")
    return StagePlan("partitioner", name_of(code), packed, False, in_python, False, False)


def _plan_stage(code: Any, role: str, shipper: Shipper) -> StagePlan:
    independent = is_independent(code, role, shipper.classes.values())
    in_python = code is not None
    if is_stage(code):
        kind, method = code if isinstance(code, type) else type(code), method_of(role)
        in_python = code.needs_process or (kind not in (Mapper, Reducer) and not works_by_batch(code, method))
    packed = shipper.pack(code, role, may_share_process=not in_python)
    # A regular expression on a thread cannot be interrupted. Mapmill's own stages use `interruptibly`.
    in_python |= packed.uses_re and not is_mapmill_stage(code)
    in_python |= packed.draws_from_modules
    own_process = is_stage(code) and code.needs_own_process
    facts = independent, in_python, is_aggregate(code), own_process, is_built_in(code)
    return StagePlan(role, name_of(code), packed, *facts)


def _side_files(given: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for alias, path in given.items() if isinstance(given, Mapping) else (("", path) for path in given):
        if storage.is_url(path):
            raise UsageError("a side file must be on this machine, not at a URL: download it first")
        if not os.path.exists(path):
            raise InputMissingError(f"side file not found: {path}")
        whole = os.path.abspath(path)
        if files.setdefault(name := alias or os.path.basename(whole), whole) != whole:
            raise UsageError(f"two side files are called {name}")
    return files


def is_aggregate(stage: Any) -> bool:
    return isinstance(stage, Aggregate) or (isinstance(stage, type) and issubclass(stage, Aggregate))
