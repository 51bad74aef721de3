"""Turn an MRJob into a chain of Jobs, one for each of its steps."""

from __future__ import annotations

import functools
import inspect
import json
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mapmill import Job, UsageError
from mapmill.compat.lines import RawLines
from mapmill.compat.mrjob import protocol
from mapmill.compat.mrjob.compiled_hooks import READERS, WRITERS
from mapmill.compat.mrjob.conf import combine_local_envs, combine_values, runner_options
from mapmill.compat.mrjob.file_formats import DecodedLines, LinesOutput, Paths
from mapmill.compat.mrjob.json_stages import JsonMapper, JsonReducer
from mapmill.compat.mrjob.line_stages import LineMapper, LineReducer, TaskSpec
from mapmill.compat.mrjob.reimport import JobFile, class_or_file
from mapmill.compat.mrjob.stdio_stages import StdioMapper, StdioReducer, uses_stdio
from mapmill.compat.mrjob.step import MRStep
from mapmill.compat.mrjob.util import expand_path
from mapmill.compat.settings import assignments
from mapmill.compat.task_directory import TaskResources
from mapmill.formats.base import InputFormat
from mapmill.model import hadoop_keys
from mapmill.model.options import Options
from mapmill.usercode.effects import effects_of
from mapmill.usercode.files import adopt_packages_of
from mapmill.usercode.source import Source

if TYPE_CHECKING:
    from mapmill.compat.mrjob.job import MRJob


def as_chain(
    job: MRJob, settings: Mapping[str, str], skips_records: bool, needs_workers: bool = False
) -> tuple[Job, dict[str, Any]]:
    """Return the Job, and the keywords for `run` that its settings imply. `settings` are -D and -conf.

    With `needs_workers`, no task runs in the calling process.
    """
    adopt_packages_of([type(job)], __name__)
    steps = job.steps()
    if not steps:
        raise UsageError(f"{type(job).__name__} has no mapper, no reducer and no steps()")
    if any("mapper_raw" in step.hooks for step in steps[1:]):
        raise UsageError("only the first step can have a mapper_raw")
    configured = runner_options(job.options.runner or "inline", job.options.conf_paths)
    given = dict(assignments("--jobconf", job.options.jobconf))
    conf = _as_conf(configured["jobconf"] | job.jobconf() | given) | dict(settings)
    confs = [conf, *(_as_conf(step.jobconf) for step in steps)]
    _mention_what_needs_hadoop(job, confs)
    spec = _task_spec(job, configured, confs)
    jobs = [_Step(job, steps, n).job(spec, conf, skips_records, needs_workers) for n in range(len(steps))]
    options = hadoop_keys.as_options(conf, Options.split_size)
    options["workers"] = combine_values(configured["num_cores"], job.options.num_cores)
    options["scratch"] = (
        expand_path(combine_values(configured["local_tmp_dir"], job.options.local_tmp_dir)) or None
    )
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
        "LIBJARS": job.libjars() or job.options.libjars,
    }
    keys = {
        key for conf in confs for key in conf if key == hadoop_keys.COMPARATOR or key.startswith("stream.")
    }
    for name in *filter(given.get, given), *sorted(keys):
        print(f"mapmill: {name} has no effect, as with mrjob's local runners", file=sys.stderr)


def _task_spec(job: MRJob, configured: Mapping[str, Any], confs: list[dict[str, str]]) -> TaskSpec:
    """What all tasks of the job have in common. `configured` holds the options from mrjob.conf."""

    def entries(name: str) -> list[str]:
        given = (entry for listed in getattr(job.options, name) for entry in listed.split(","))
        return [*configured[name], *given]

    variables = combine_local_envs(configured["cmdenv"], dict(assignments("--cmdenv", job.options.cmdenv)))
    # mrjob puts the value of a variable such as PATH in front of the one that the caller has.
    inherited = {name: os.environ[name] for name in variables if name in os.environ}
    resources = TaskResources(combine_local_envs(inherited, variables))
    for entry in (
        *job.files(),
        *job.dirs(),
        *job.mapmill_files,
        *entries("upload_files"),
        *entries("upload_dirs"),
    ):
        resources.ship(entry)
    for entry in *job.archives(), *entries("upload_archives"):
        resources.ship(entry, is_archive=True)
    py_files = list(map(resources.ship, entries("py_files")))
    names = {*variables, *(hadoop_keys.variable_name(key) for conf in confs for key in conf)}
    kind = class_or_file(type(job), names)
    for path in kind.modules.values() if isinstance(kind, JobFile) else ():
        resources.watch(path)
    # To be resumed, a job must have the same arguments as the killed run, which had no --resume.
    dropped = () if hasattr(job.options, "resume") else ("--resume",)
    arguments = type(job.mapmill_arguments)(word for word in job.mapmill_arguments if word not in dropped)
    return TaskSpec(kind, arguments, resources, py_files)


class _Step:
    """Builds the Job for one MRStep."""

    def __init__(self, job: MRJob, steps: list[MRStep], number: int) -> None:
        self._job, self._steps, self._number, self._step = job, steps, number, steps[number]
        self._roles, self._uses_stdio = self._step.roles(number), uses_stdio(type(job))

    def job(
        self, spec: TaskSpec, job_conf: Mapping[str, str], skips_records: bool, needs_workers: bool
    ) -> Job:
        conf = {**job_conf, **_as_conf(self._step.jobconf)}
        # With no reducer, a combiner still gets sorted lines, and what it emits is the step's output.
        last = self._roles[-1]
        # To skip a record and go on, the engine has to make each call itself.
        in_batches = self._shuffles_json() and not skips_records and not self._uses_stdio
        mapper_kind, reducer_kind = (JsonMapper, JsonReducer) if in_batches else (LineMapper, LineReducer)

        def stage(kind: Any, role: str) -> Any:
            if self._uses_stdio and role in self._roles and self._step.is_python(role):
                kind = StdioMapper if role == "mapper" else StdioReducer
            own_spec = replace(spec, step=self._number, role=role, to_shuffle=role != last)
            made = kind(own_spec, getattr(self._step.hooks.get(role), "__qualname__", role))
            made.needs_own_process = needs_workers
            # If tasks import the job's file again, their globals are not the ones that can be judged here.
            is_independent = in_batches and not isinstance(spec.kind, JobFile) and self._is_stateless(role)
            made.independent_records = is_independent and kind is JsonMapper
            made.independent_keys = is_independent and kind is JsonReducer
            made.obstacle = self._obstacle(role, in_batches)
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
            files=spec.resources.files,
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
        return DecodedLines() if reads_text and not self._uses_stdio else RawLines()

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

    def _obstacle(self, role: str, in_batches: bool) -> str:
        """Why a role's hook cannot be compiled, as far as that shows before its task has started."""
        if role not in self._roles:
            return "the step has none, so its lines go straight to the shuffle"
        if self._uses_stdio or not self._is_plain(role) or f"{role}_raw" in self._step.hooks:
            return "it works on streams or files, not on records"
        if role != "mapper" and (not in_batches or (role == "combiner" and self._job.sort_values())):
            return "its lines are grouped in Python"
        reader, writer = self._protocols(role)
        for kind, compiled in (reader, READERS), (writer, WRITERS):
            if kind not in compiled:
                return f"{kind.__name__} is not compiled"
        return ""

    def _is_stateless(self, role: str) -> bool:
        """Whether its calls cannot affect each other, so that they may be spread over the cores."""
        if role not in self._roles:
            return True
        if set(self._step.hooks_of(role)) - {role}:
            return False
        if any(kind.__module__ != protocol.__name__ for kind in self._protocols(role)):
            return False
        hook = self._step.hooks.get(role)
        if inspect.ismethod(hook) and not _ignores_self(hook):
            return False
        return hook is None or not effects_of(hook).state


def _ignores_self(method: Any) -> bool:
    if not (source := Source.of(method)) or not method.__code__.co_argcount:
        return False
    return not any(map(source.uses, (method.__code__.co_varnames[0], "locals", "super")))
