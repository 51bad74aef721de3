"""mrjob.job: the base class of users' jobs."""

from __future__ import annotations

import codecs
import functools
import inspect
import io
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self

from mapmill.compat.mrjob.arguments import MixedArguments, Parser
from mapmill.compat.mrjob.protocol import JSONProtocol, RawValueProtocol
from mapmill.compat.mrjob.script import stop_if_only_loading
from mapmill.compat.mrjob.step import HOOKS, ROLES, MRStep, grouped
from mapmill.compat.mrjob.util import expand_path, log_to_null, log_to_stream, to_lines
from mapmill.model.context import Context
from mapmill.model.errors import UsageError
from mapmill.model.standard_output import writing_to_stdout

if TYPE_CHECKING:
    from mapmill.compat.mrjob.runner import Runner

Pairs = Iterable[tuple[Any, Any]]


class MRJob:
    """mrjob's job class, with the same hooks, settings and methods. Each task makes its own instance."""

    INPUT_PROTOCOL: Any = RawValueProtocol
    INTERNAL_PROTOCOL: Any = JSONProtocol
    OUTPUT_PROTOCOL: Any = JSONProtocol
    SORT_VALUES: bool | None = None
    JOBCONF: ClassVar[Mapping[str, Any]] = {}
    FILES: Sequence[str] = ()
    DIRS: Sequence[str] = ()
    ARCHIVES: Sequence[str] = ()
    LIBJARS: Sequence[str] = ()
    PARTITIONER: str | None = None
    HADOOP_INPUT_FORMAT: str | None = None
    HADOOP_OUTPUT_FORMAT: str | None = None

    #: A task sets this before __init__ runs. The prefix avoids clashes with a subclass's attributes.
    mapmill_context: Context | None = None
    #: What stands in for stdin, stdout and stderr, by name.
    mapmill_streams: Mapping[str, BinaryIO] = {}

    def __init__(self, args: Sequence[str] | None = None) -> None:
        is_mixed = isinstance(args, MixedArguments)
        self.mapmill_arguments = (MixedArguments if is_mixed else list)(
            sys.argv[1:] if args is None else args
        )
        #: The files that were named by options from `add_file_arg`.
        self.mapmill_files: list[str] = []
        self.arg_parser = Parser(is_mixed)
        self.configure_args()
        self.load_args(self.mapmill_arguments)

    def configure_args(self) -> None:
        self.arg_parser.add_mrjob_flags()

    def load_args(self, args: Sequence[str]) -> None:
        """The paths are left in `options.args`. Under `mapmill run`, so are mapmill's flags."""
        self.options, rest = self.arg_parser.parse_known_args(args)
        if not self.arg_parser.is_mixed:
            end = rest.index("--") if "--" in rest else len(rest)
            for flag in (word for word in rest[:end] if word.startswith("-") and word != "-"):
                raise UsageError(f"{flag} is not an option of this job. See --help")
            del rest[end : end + 1]
        self.options.args = rest

    def add_passthru_arg(self, *flags: str, **settings: Any) -> None:
        self.arg_parser.add_argument(*flags, **settings)

    def add_file_arg(self, *flags: str, **settings: Any) -> None:
        def shipped(entry: str) -> str:
            if entry == settings.get("default"):  # As in mrjob, a default is not shipped.
                return entry
            self.mapmill_files.append(entry)
            path, _, link = entry.partition("#")
            return (link or os.path.basename(os.path.normpath(path))) if self.mapmill_context else entry

        settings["type"] = shipped
        self.arg_parser.add_argument(*flags, **settings)

    def pass_arg_through(self, option: str) -> None:
        """This has nothing to do, because tasks get all of the arguments."""

    def is_task(self) -> bool:
        return bool(self.mapmill_context or self._role_to_run())

    def _role_to_run(self) -> str | None:
        return next((role for role in ROLES if getattr(self.options, f"run_{role}")), None)

    def steps(self) -> list[MRStep]:
        if hasattr(self, "spark"):
            raise UsageError("spark() is not supported: only mappers, combiners and reducers are")
        hooks = {name: getattr(self, name) for name in HOOKS if hasattr(self, name)}
        commands = {name: hook() for name, hook in hooks.items() if name.endswith(("_cmd", "_pre_filter"))}
        return [MRStep(**hooks | commands)] if hooks else []

    def input_protocol(self) -> Any:
        return self.INPUT_PROTOCOL()

    def internal_protocol(self) -> Any:
        return self.INTERNAL_PROTOCOL()

    def output_protocol(self) -> Any:
        return self.OUTPUT_PROTOCOL()

    def pick_protocols(self, step_num: int, step_type: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """The functions with which a task reads and writes lines.

        The first mapper or reducer that is written in Python uses the input protocol, and the last one uses
        the output protocol. All that lies between them uses the internal protocol.
        """
        tasks = [
            (number, role)
            for number, step in enumerate(self.steps())
            for role in step.roles(number)
            if role != "combiner" and step.is_python(role)
        ]
        task = step_num, "reducer" if step_type == "reducer" else "mapper"
        if task not in tasks:  # A combiner after a command.
            return RawValueProtocol().read, RawValueProtocol().write
        writer = self.output_protocol() if task == tasks[-1] else self.internal_protocol()
        if step_type == "combiner":
            return writer.read, writer.write
        return (self.input_protocol() if task == tasks[0] else self.internal_protocol()).read, writer.write

    def sort_values(self) -> bool | None:
        return self.SORT_VALUES

    def jobconf(self) -> dict[str, Any]:
        return dict(self.JOBCONF)

    def files(self) -> list[str]:
        return self._beside_script("FILES")

    def dirs(self) -> list[str]:
        return self._beside_script("DIRS")

    def archives(self) -> list[str]:
        return self._beside_script("ARCHIVES")

    def libjars(self) -> list[str]:
        return self._beside_script("LIBJARS")

    def partitioner(self) -> str | None:
        return self.PARTITIONER

    def hadoop_input_format(self) -> str | None:
        return self.HADOOP_INPUT_FORMAT

    def hadoop_output_format(self) -> str | None:
        return self.HADOOP_OUTPUT_FORMAT

    @classmethod
    def mr_job_script(cls) -> str | None:
        return getattr(inspect.getmodule(cls), "__file__", None)

    def _beside_script(self, name: str) -> list[str]:
        if isinstance(paths := getattr(self, name) or [], str):
            raise UsageError(f"{name} must be a list of paths: write [{paths!r}]")
        folder = os.path.dirname(self.mr_job_script() or "")
        return [os.path.join(folder, expand_path(path)) for path in paths]

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        group, counter = str(group).replace(",", ";"), str(counter).replace(",", ";")
        self.mapmill_counters.count(group, counter, amount)

    @functools.cached_property
    def mapmill_counters(self) -> Any:
        """In a task, this is its context. A hook that counts can then be compiled."""

        def count(group: str, counter: str, amount: int) -> None:
            self._report(f"counter:{group},{counter},{operator.index(amount)}")

        return SimpleNamespace(count=count)

    def set_status(self, msg: str) -> None:
        if self.mapmill_context:
            print(f"status:{msg}", file=sys.stderr)
        else:
            self._report(f"status:{msg}")

    def _report(self, message: str) -> None:
        self.stderr.write(f"reporter:{message}\n".encode())
        self.stderr.flush()

    def sandbox(self, stdin: Any = None, stdout: Any = None, stderr: Any = None) -> Self:
        given = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        self.mapmill_streams = {name: stream or io.BytesIO() for name, stream in given.items()}
        return self

    stdin = property(lambda self: _stream(self, "stdin"))
    stdout = property(lambda self: _stream(self, "stdout"))
    stderr = property(lambda self: _stream(self, "stderr"))

    def make_runner(self) -> Runner:
        from mapmill.compat.mrjob.runner import Runner

        stop_if_only_loading()
        return Runner(self)

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[tuple[Any, Any]]:
        return map(self.output_protocol().read, to_lines(chunks))

    @classmethod
    def run(cls) -> None:
        stop_if_only_loading()
        cls().execute()

    def execute(self) -> None:
        if role := self._role_to_run():
            getattr(self, f"run_{role}")(self.options.step_num)
        else:
            self.run_job()

    def run_job(self) -> None:
        options = self.options
        log = codecs.getwriter("utf-8")(self.stderr) if self.mapmill_streams else sys.stderr
        self.set_up_logging(options.quiet, options.verbose, log)
        with self.make_runner() as runner:
            # A sandboxed job is under test, so it leaves the real stderr alone.
            runner.shows_progress = not options.quiet and not self.mapmill_streams
            runner.run()
            if options.cat_output or (options.cat_output is None and not options.output_dir):
                with writing_to_stdout():
                    self.stdout.writelines(runner.cat_output())
                    self.stdout.flush()

    @classmethod
    def set_up_logging(cls, quiet: bool = False, verbose: bool = False, stream: Any = None) -> None:
        for name in "mrjob", "__main__":
            if quiet:
                log_to_null(name)
            else:
                log_to_stream(name, stream, debug=verbose)

    # The rest runs one mapper, combiner or reducer in this process, from `self.stdin` to `self.stdout`.

    def run_mapper(self, step_num: int = 0) -> None:
        self._run_filter(step_num, "mapper", self.map_pairs)

    def run_combiner(self, step_num: int = 0) -> None:
        self._run_filter(step_num, "combiner", self.combine_pairs)

    def run_reducer(self, step_num: int = 0) -> None:
        self._run_filter(step_num, "reducer", self.reduce_pairs)

    def map_pairs(self, pairs: Pairs, step_num: int = 0) -> Iterator[tuple[Any, Any]]:
        step = _step_with(self, step_num, "mapper")
        if not step["mapper_raw"]:
            return _call_hooks(step, "mapper", step["mapper"], pairs)
        if len(self.options.args) != 2:
            raise UsageError("mapper_raw takes two arguments: a local path and the file's URI")
        return _call_hooks(step, "mapper", step["mapper_raw"], [tuple(self.options.args)])

    def combine_pairs(self, pairs: Pairs, step_num: int = 0) -> Iterator[tuple[Any, Any]]:
        step = _step_with(self, step_num, "combiner")
        return _call_hooks(step, "combiner", step["combiner"], grouped(pairs))

    def reduce_pairs(self, pairs: Pairs, step_num: int = 0) -> Iterator[tuple[Any, Any]]:
        step = _step_with(self, step_num, "reducer")
        return _call_hooks(step, "reducer", step["reducer"], grouped(pairs))

    def _run_filter(self, step_num: int, role: str, process: Callable[..., Pairs]) -> None:
        read_pairs, write_pair = self._wrap_protocols(step_num, role)
        for key, value in process(read_pairs(), step_num=step_num):
            write_pair(key, value)
        self.stdout.flush()

    # mrjob has the next two methods under these names, and some jobs override them.

    def _wrap_protocols(
        self, step_num: int, step_type: str
    ) -> tuple[Callable[[], Pairs], Callable[..., Any]]:
        read, write = self.pick_protocols(step_num, step_type)
        stdout = self.stdout

        def read_pairs() -> Pairs:
            for line in self._read_input():
                yield read(line.rstrip(b"\r\n"))

        return read_pairs, lambda key, value: stdout.write(write(key, value) + b"\n")

    def _read_input(self) -> Iterator[bytes]:
        from mapmill.compat.mrjob.file_formats import lines_in

        return chain.from_iterable(
            self.stdin if path == "-" else lines_in(path) for path in self.options.args or ["-"]
        )


def _stream(job: MRJob, name: str) -> Any:
    if name in job.mapmill_streams:
        return job.mapmill_streams[name]
    if job.mapmill_context and name != "stderr":
        raise UsageError(f"a task has its {name} only if a method of the job's class mentions self.{name}")
    stream = getattr(sys, name)
    if name == "stdout":
        stream.flush()  # What the script has printed so far comes first.
    return getattr(stream, "buffer", stream)


def _step_with(job: MRJob, number: int, role: str) -> MRStep:
    steps = job.steps()
    if not 0 <= number < len(steps):
        raise UsageError(f"there is no step {number}: the job has {len(steps)}, and they count from 0")
    if not steps[number].is_python(role) or (role != "mapper" and not steps[number].hooks_of(role)):
        raise UsageError(f"step {number} has no {role} in Python")
    return steps[number]


def _call_hooks(
    step: MRStep, role: str, hook: Callable[..., Any], inputs: Pairs
) -> Iterator[tuple[Any, Any]]:
    if first := step[f"{role}_init"]:
        yield from first() or ()
    for key, value in inputs:
        yield from hook(key, value) or ()
    if last := step[f"{role}_final"]:
        yield from last() or ()
