"""Turn an MRJob into a chain of Jobs, one for each of its steps."""

from __future__ import annotations

import dis
import functools
import inspect
import json
import sys
from collections.abc import Mapping
from types import CodeType
from typing import TYPE_CHECKING, Any

from mapmill import Job, UsageError
from mapmill.compat.lines import RawLines
from mapmill.compat.mrjob import protocol
from mapmill.compat.mrjob.file_formats import DecodedLines, LinesOutput, Paths
from mapmill.compat.mrjob.json_stages import JsonMapper, JsonReducer
from mapmill.compat.mrjob.line_stages import LineMapper, LineReducer, TaskSpec
from mapmill.compat.mrjob.step import MRStep
from mapmill.compat.settings import assignments
from mapmill.compat.task_directory import TaskResources
from mapmill.formats.base import InputFormat
from mapmill.model import hadoop_keys
from mapmill.model.options import Options
from mapmill.usercode.effects import effects_of

if TYPE_CHECKING:
    from mapmill.compat.mrjob.job import MRJob


def as_chain(job: MRJob, settings: Mapping[str, str], skips_records: bool) -> tuple[Job, dict[str, Any]]:
    """Return the Job, and the keywords for `run` that its settings imply. `settings` are -D and -conf."""
    steps = job.steps()
    if not steps:
        raise UsageError(f"{type(job).__name__} has no mapper, no reducer and no steps()")
    if any("mapper_raw" in step.hooks for step in steps[1:]):
        raise UsageError("only the first step can have a mapper_raw")
    conf = _as_conf(job.jobconf() | dict(assignments("--jobconf", job.options.jobconf))) | dict(settings)
    _mention_what_needs_hadoop(job, [conf, *(_as_conf(step.jobconf) for step in steps)])
    resources = _resources(job)
    jobs = [_Step(job, steps, number).job(resources, conf, skips_records) for number in range(len(steps))]
    options = hadoop_keys.as_options(conf, Options.split_size)
    # Each step sets its own reducers. As in Hadoop, the timeout limits a command's silence, not a task.
    return functools.reduce(Job.then, jobs), {
        k: options[k] for k in options.keys() - {"reducers", "task_timeout"}
    }


def _as_conf(jobconf: Mapping[str, Any]) -> dict[str, str]:
    given = {key: value for key, value in jobconf.items() if value is not None}
    return hadoop_keys.with_both_names(
        {key: json.dumps(value) if isinstance(value, bool) else str(value) for key, value in given.items()}
    )


def _mention_what_needs_hadoop(job: MRJob, confs: list[dict[str, str]]) -> None:
    given = {
        "PARTITIONER": job.partitioner(),
        "HADOOP_INPUT_FORMAT": job.hadoop_input_format(),
        "HADOOP_OUTPUT_FORMAT": job.hadoop_output_format(),
        "LIBJARS": job.libjars(),
    }
    keys = {
        key for conf in confs for key in conf if key == hadoop_keys.COMPARATOR or key.startswith("stream.")
    }
    for name in *filter(given.get, given), *sorted(keys):
        print(f"mapmill: {name} has no effect, as with mrjob's local runners", file=sys.stderr)


def _resources(job: MRJob) -> TaskResources:
    def listed(lists: list[str]) -> list[str]:
        return [entry for given in lists for entry in given.split(",")]

    options = job.options
    resources = TaskResources(dict(assignments("--cmdenv", options.cmdenv)))
    for entry in *job.files(), *job.dirs(), *job.mapmill_files, *listed(options.files + options.dirs):
        resources.ship(entry)
    for entry in *job.archives(), *listed(options.archives):
        resources.ship(entry, is_archive=True)
    return resources


class _Step:
    """Builds the Job for one MRStep."""

    def __init__(self, job: MRJob, steps: list[MRStep], number: int) -> None:
        self._job, self._steps, self._number, self._step = job, steps, number, steps[number]
        self._roles = self._step.roles(number)

    def job(self, resources: TaskResources, job_conf: Mapping[str, str], skips_records: bool) -> Job:
        conf = {**job_conf, **_as_conf(self._step.jobconf)}
        # With no reducer, a combiner still gets sorted lines, and what it emits is the step's output.
        last = self._roles[-1]
        # To skip a record and go on, the engine has to make each call itself.
        in_batches = self._shuffles_json() and not skips_records
        mapper_kind, reducer_kind = (JsonMapper, JsonReducer) if in_batches else (LineMapper, LineReducer)

        def stage(kind: Any, role: str) -> Any:
            # To be resumed, a job must have the same arguments as the killed run, which had no --resume.
            dropped = () if hasattr(self._job.options, "resume") else ("--resume",)
            arguments = [word for word in self._job.mapmill_arguments if word not in dropped]
            spec = TaskSpec(type(self._job), arguments, resources, self._number, role, role != last)
            made = kind(spec, getattr(self._step.hooks.get(role), "__qualname__", role))
            is_independent = in_batches and self._is_stateless(role)
            made.independent_records = is_independent and kind is JsonMapper
            made.independent_keys = is_independent and kind is JsonReducer
            if is_independent:
                made.adapted = getattr(self._step.hooks.get(role), "__func__", None)
            return made

        reducers = (
            hadoop_keys.whole_number(conf, hadoop_keys.REDUCES, 1) if hadoop_keys.REDUCES in conf else None
        )
        return Job(
            stage(mapper_kind, "mapper"),
            combiner=stage(reducer_kind, "combiner") if "combiner" in self._roles[:-1] else None,
            reducer=None if last == "mapper" else stage(reducer_kind, last),
            reducers=0 if last == "mapper" else reducers,
            sort_values=bool(self._job.sort_values()),
            name=type(self._job).__name__ + (f" step {self._number + 1}" if len(self._steps) > 1 else ""),
            input_format=self._input_format() if self._number == 0 else None,
            output_format=LinesOutput(),
            files=resources.files,
            conf=conf,
        )

    def _is_plain(self, role: str) -> bool:
        return not self._step.hooks.keys() & {f"{role}_cmd", f"{role}_pre_filter"}

    def _protocols(self, role: str, number: int | None = None) -> list[type]:
        """The protocol classes with which a mapper, combiner or reducer reads and writes."""
        methods = self._job.pick_protocols(self._number if number is None else number, role)
        return [type(getattr(method, "__self__", None)) for method in methods]

    def _input_format(self) -> InputFormat:
        if "mapper_raw" in self._step.hooks:
            return Paths()
        reads_text = self._is_plain("mapper") and self._protocols("mapper")[0] is protocol.TextValueProtocol
        return DecodedLines() if reads_text else RawLines()

    def _shuffles_json(self) -> bool:
        if "reducer" not in self._roles or not all(map(self._is_plain, self._roles)):
            return False
        used = [kind for role in self._roles for kind in self._protocols(role)][:-1]
        if "mapper" in self._roles:
            del used[0]
        else:  # The previous step's lines are shuffled as they are.
            previous = self._steps[self._number - 1]
            writer = previous.roles(self._number - 1)[-1]
            if not previous.is_python(writer):
                return False
            used.append(self._protocols(writer, self._number - 1)[1])
        return set(used) == {protocol.JSONProtocol}

    def _is_stateless(self, role: str) -> bool:
        """Whether its calls cannot affect each other, so that they may be spread over the cores."""
        if role not in self._roles:
            return True
        if set(self._step.hooks_of(role)) - {role}:
            return False
        if any(kind.__module__ != protocol.__name__ for kind in self._protocols(role)):
            return False
        hook = self._step.hooks.get(role)
        if inspect.ismethod(hook) and not _ignores_self(hook.__func__.__code__):
            return False
        return hook is None or not effects_of(hook).state


def _ignores_self(code: CodeType) -> bool:
    if (
        not code.co_argcount
        or code.co_varnames[0] in code.co_cellvars
        or {"locals", "super"} & {*code.co_names}
    ):
        return False
    # Since Python 3.13, one instruction may name two variables.
    used = (i.argval for i in dis.get_instructions(code) if "FAST" in i.opname)
    return all(code.co_varnames[0] not in (names if isinstance(names, tuple) else [names]) for names in used)
