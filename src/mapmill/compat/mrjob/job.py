"""mrjob.job: the base class of users' jobs."""

from __future__ import annotations

import argparse
import inspect
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, NoReturn, Self

from mapmill.compat.mrjob.protocol import JSONProtocol, RawValueProtocol
from mapmill.compat.mrjob.step import HOOKS, MRStep
from mapmill.model.context import Context
from mapmill.model.errors import UsageError

if TYPE_CHECKING:
    from mapmill.compat.mrjob.runner import Runner


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


class StopBeforeRun(BaseException):
    """Stops a script at its call of `run()`, because the mapmill command runs the job itself."""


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
    mapmill_starts_it: ClassVar[bool] = False

    def __init__(self, args: Sequence[str] | None = None) -> None:
        self.mapmill_arguments = list(sys.argv[1:] if args is None else args)
        #: The files that were named by options from `add_file_arg`.
        self.mapmill_files: list[str] = []
        self._streams: dict[str, BinaryIO] = {}
        self.arg_parser: argparse.ArgumentParser = _Parser(add_help=False, allow_abbrev=False)
        self.configure_args()
        self.load_args(self.mapmill_arguments)

    def configure_args(self) -> None:
        add = self.arg_parser.add_argument
        for flag in "--jobconf", "--cmdenv", "--files", "--dirs", "--archives":
            add(flag, action="append", default=[], help=argparse.SUPPRESS)
        for flag in "--no-conf", "--cat-output":
            add(flag, action="store_true", help=argparse.SUPPRESS)
        add("-r", "--runner", choices=["inline", "local"], help=argparse.SUPPRESS)
        add("-o", "--output-dir", help=argparse.SUPPRESS)
        self.arg_parser.set_defaults(step_num=0)

    def load_args(self, args: Sequence[str]) -> None:
        """Parse the job's own options. The paths and mapmill's flags are left in `options.args`."""
        self.options, rest = self.arg_parser.parse_known_args(args)
        self.options.args = rest

    def add_passthru_arg(self, *flags: str, **settings: Any) -> None:
        self.arg_parser.add_argument(*flags, **settings)

    def add_file_arg(self, *flags: str, **settings: Any) -> None:
        def shipped(entry: str) -> str:
            if entry == settings.get("default"):  # As in mrjob, a default is not shipped.
                return entry
            self.mapmill_files.append(entry)
            path, _, link = entry.partition("#")
            return (link or os.path.basename(os.path.normpath(path))) if self.is_task() else entry

        settings["type"] = shipped
        self.arg_parser.add_argument(*flags, **settings)

    def pass_arg_through(self, option: str) -> None:
        """This has nothing to do, because tasks get all of the arguments."""

    def is_task(self) -> bool:
        return self.mapmill_context is not None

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
        return [os.path.join(folder, os.path.expanduser(os.path.expandvars(path))) for path in paths]

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        if self.mapmill_context:
            self.mapmill_context.count(str(group).replace(",", ";"), str(counter).replace(",", ";"), amount)

    def set_status(self, msg: str) -> None:
        print(f"status:{msg}", file=sys.stderr)

    def sandbox(self, stdin: Any = None, stdout: Any = None, stderr: Any = None) -> Self:
        given = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        self._streams = {name: stream or io.BytesIO() for name, stream in given.items()}
        return self

    stdin = property(lambda self: self._streams.get("stdin") or sys.stdin.buffer)
    stdout = property(lambda self: self._streams.get("stdout") or sys.stdout.buffer)
    stderr = property(lambda self: self._streams.get("stderr") or sys.stderr.buffer)

    def make_runner(self) -> Runner:
        from mapmill.compat.mrjob.runner import Runner

        return Runner(self)

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[tuple[Any, Any]]:
        """Each chunk of `cat_output` is one line."""
        return map(self.output_protocol().read, chunks)

    @classmethod
    def run(cls) -> None:
        if MRJob.mapmill_starts_it:
            raise StopBeforeRun
        cls().execute()

    def execute(self) -> None:
        with self.make_runner() as runner:
            runner.run()
            if self.options.cat_output or not self.options.output_dir:
                self.stdout.writelines(runner.cat_output())
                self.stdout.flush()
