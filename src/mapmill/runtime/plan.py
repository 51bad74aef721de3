"""Everything that a task needs to know about its job, as data that can go to another process."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mapmill import formats
from mapmill.formats import storage
from mapmill.formats.base import InputFormat, OutputFormat, ReadSettings
from mapmill.model.description import Step, is_stage, name_of
from mapmill.model.errors import InputMissingError, UsageError
from mapmill.model.events import Detail, Event, Notice
from mapmill.model.hadoop_keys import configured
from mapmill.model.options import Options
from mapmill.model.purity import is_stateless
from mapmill.model.steps import Mapper, Reducer, Stage, works_by_batch
from mapmill.runtime.memory import Limits
from mapmill.runtime.scratch import ScratchFolder
from mapmill.runtime.shipping import Shipper, unpack
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.ready import Aggregate


@dataclass(frozen=True)
class Program:
    """A mapper, combiner or reducer."""

    role: str
    name: str
    code: bytes
    #: Whether its work may be cut anywhere, and shared among copies, with the same result.
    independent: bool
    in_python: bool
    is_ready: bool
    uses_re: bool

    def load(self) -> Any:
        """A fresh copy, as a Mapper or Reducer."""
        return self.load_with_classes()[0]

    def load_with_classes(self) -> tuple[Any, dict[str, type]]:
        parcel = unpack(self.code)
        return _as_stage(parcel.code, self.role), parcel.classes


def _as_stage(code: Any, role: str) -> Stage:
    if is_stage(code):
        stage: Stage = code() if isinstance(code, type) else code
        return stage
    stage = Mapper() if role == "mapper" else Reducer()
    if code is not None:
        setattr(stage, "map" if role == "mapper" else "reduce", code)
    return stage


@dataclass(frozen=True)
class StepPlan:
    number: int
    title: str
    #: By the pattern of inputs that each is for; "*" where there is only one.
    mappers: Mapping[str, Program]
    input_formats: Mapping[str, InputFormat]
    combiner: Program | None
    reducer: Program
    partitioner: bytes | None
    partitions_in_python: bool
    parts: int
    ordering: Ordering
    sort_values: bool
    total_order: bool
    conf: Mapping[str, str]
    files: Mapping[str, str]
    #: How the step's output is written, if it is: by the last step, or for --keep-steps.
    output_format: OutputFormat

    @property
    def programs(self) -> list[Program]:
        return [*self.mappers.values(), self.reducer, *filter(None, [self.combiner])]

    @property
    def in_python(self) -> bool:
        return (
            any(program.in_python for program in self.programs)
            or any(reader.reads_in_python for reader in self.input_formats.values())
            or self.output_format.encodes_in_python
            or (self.partitions_in_python and self.parts > 1)
        )


@dataclass(frozen=True)
class Plan:
    steps: Sequence[StepPlan]
    limits: Limits
    scratch: ScratchFolder
    read_settings: ReadSettings
    input_names: Sequence[str]
    input_paths: Sequence[str]
    max_bad_records: int
    #: False where the last step's pairs keep their types, for `collect`.
    writes_files: bool
    observed: Detail
    sources: Mapping[str, Any]
    output_path: str | None
    keeps_steps: bool = False

    def keeps(self, step: StepPlan) -> bool:
        """Whether --keep-steps saves this step's pairs."""
        return self.keeps_steps and step.number < len(self.steps) - 1

    def format_of(self, step: StepPlan, is_main_output: bool) -> OutputFormat:
        """Side outputs are in the format of the job's last step."""
        return (step if is_main_output else self.steps[-1]).output_format

    @property
    def uses_re(self) -> bool:
        return any(program.uses_re for step in self.steps for program in step.programs)

    def encodes(self, step: StepPlan) -> bool:
        return self.writes_files and step.number == len(self.steps) - 1


def apply_options(steps: Sequence[Step], options: Options, emit: Callable[[Event], None]) -> list[Step]:
    """The steps with the run's settings in them. What is written in the Job wins."""
    steps = [replace(step, conf={**step.conf, **options.conf}) for step in steps]
    for index, name in (-1, "reducers"), (0, "input_format"), (-1, "output_format"):
        written, given = getattr(steps[index], name), getattr(options, name)
        if written is None and given is not None:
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
    def program(code: Any, role: str) -> Program:
        return _program(code, role, shipper)

    return StepPlan(
        number,
        step.title,
        {pattern: program(mapper, "mapper") for pattern, mapper in _by_pattern(step.mapper)},
        {
            pattern: configured(formats.input_format(given), step.conf)
            for pattern, given in _by_pattern(step.input_format)
        },
        program(step.combiner, "combiner") if step.combiner is not None and step.parts else None,
        program(step.reducer, "reducer"),
        shipper.pack(step.partitioner, "partitioner") if step.partitioner else None,
        step.partitioner is not None
        and (shipper.last_uses_re or not hasattr(step.partitioner, "partition_batch")),
        step.parts,
        Ordering(step.descending, step.group_by),
        step.sort_values,
        step.total_order,
        step.conf,
        _side_files(step.files),
        configured(formats.output_format(step.output_format), step.conf),
    )


def _by_pattern(given: Any) -> Iterable[tuple[str, Any]]:
    return given.items() if isinstance(given, dict) else [("*", given)]


def _program(code: Any, role: str, shipper: Shipper) -> Program:
    packed, uses_re = shipper.pack(code, role), shipper.last_uses_re
    if is_stage(code):
        kind = code if isinstance(code, type) else type(code)
        independent = code.independent_records if role == "mapper" else code.independent_keys
        method = "map" if role == "mapper" else "reduce"
        in_python = code.needs_process or (kind not in (Mapper, Reducer) and not works_by_batch(code, method))
        # Nothing can stop `re` on a thread. Our own stages call it through `interruptibly`.
        in_python |= uses_re and not kind.__module__.startswith("mapmill.")
    else:
        independent, in_python = code is None or is_stateless(code), code is not None
    return Program(role, name_of(code), packed, independent, in_python, is_ready(code), uses_re)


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


def is_ready(stage: Any) -> bool:
    return isinstance(stage, Aggregate) or (isinstance(stage, type) and issubclass(stage, Aggregate))
