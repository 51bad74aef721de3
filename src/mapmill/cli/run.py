"""`mapmill run`: a job from the user's own file."""

from __future__ import annotations

import ast
import contextlib
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import click

from mapmill.cli.job_file import add_to_path, users_code
from mapmill.cli.job_options import job_options, run_job, take_settings
from mapmill.model.errors import JobError, UsageError
from mapmill.model.standard_output import script_prints_to_stderr


class _StandInFinder:
    """Lets the file import mrjob. Our stand-in for it is loaded only then, since few files need it."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != "mrjob":
            return None
        return importlib.machinery.ModuleSpec(name, cast(Any, self))

    def create_module(self, spec: object) -> ModuleType:
        importlib.import_module("mapmill.compat.mrjob")
        return sys.modules["mrjob"]

    def exec_module(self, module: ModuleType) -> None:
        pass


class _FileFirst(click.Command):
    """Parses the words after FILE only once the file is loaded, because an MRJob has its own options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.setdefault("words", list(args))
        ctx.allow_interspersed_args = ctx.resilient_parsing or "loaded" in ctx.meta
        return super().parse_args(ctx, args)


@click.command(cls=_FileFirst, epilog="Example: mapmill run my_job.py logs/ out/ -D threshold=5")
@click.argument("file", metavar="FILE.py[:NAME]", type=click.Path(readable=False))
@job_options
@click.pass_context
def run(ctx: click.Context, /, file: str, paths: Sequence[str], **_: Any) -> None:
    """Run the Job called NAME (job) in a Python file, or its MRJob class."""
    sys.meta_path.insert(0, _StandInFinder())
    _keep_stdout_for_results()
    named = re.fullmatch(r"(.{2,}):([^\W\d]\w*)", file)  # One letter before a colon is a Windows drive.
    path, name = (named[1], named[2]) if named and not Path(file).exists() else (file, None)
    found = _find_job(load_module(Path(path)), path, name)
    if not isinstance(found, type):
        run_job(found, **_flags(ctx, paths))
        return
    from mapmill.compat.mrjob.adapter import as_chain
    from mapmill.compat.mrjob.arguments import MixedArguments
    from mapmill.compat.mrjob.script import run_up_to_start

    with users_code(f"{found.__name__} could not be set up"):
        run_up_to_start(found, paths)
        mrjob = found(args=MixedArguments(paths))
        if {"-h", "--help"} & set(mrjob.options.args):
            click.echo(mrjob.arg_parser.format_help().partition("\n\n")[2])
        if mrjob.is_task():
            raise UsageError("--mapper, --combiner and --reducer work only with `mapmill mrjob`")
        flags = _flags(ctx, _words_for_mapmill(mrjob.options))
        mrjob.options.args = list(flags["paths"][:-1])
        job, options = as_chain(mrjob, take_settings(flags), skips_records=bool(flags["max_bad_records"]))
    run_job(job, **options | {name: value for name, value in flags.items() if value is not None})


def _words_for_mapmill(options: Any) -> list[str]:
    """The words that an MRJob's parser left over, and the flags that it took but mapmill has too."""
    words = ["--quiet"] if options.quiet is True else []
    for flag, values in ("-D", options.jobconf), ("-conf", options.mapmill_conf_files):
        words += [word for value in values for word in (flag, value)]
    return [*words, *options.args, *filter(None, [options.output_dir])]


def _keep_stdout_for_results() -> None:
    """Send what a step's child process or C library prints to stderr, as a worker process does."""
    with contextlib.suppress(AttributeError, OSError):  # There may be no such streams, as under pythonw.exe.
        results = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        sys.stdout = results


def _flags(ctx: click.Context, after_file: Sequence[str]) -> dict[str, Any]:
    """Parse the command line again, with `after_file` in place of the words after FILE."""
    ctx.meta["loaded"] = True
    up_to_file = ctx.meta["words"][: len(ctx.meta["words"]) - len(ctx.params["paths"])]
    flags = ctx.command.make_context(ctx.info_name, [*up_to_file, *after_file], ctx.parent).params
    del flags["file"]
    return flags


def load_module(path: Path) -> ModuleType:
    """Import a file as Python would run it, with its folder first on the path, but not as __main__."""
    from mapmill.usercode.files import import_file

    # The file gets another module name if a library has its own.
    is_taken = not path.stem.isidentifier() or importlib.util.find_spec(path.stem)
    source = add_to_path(path)
    with users_code(f"{path} could not be loaded"), script_prints_to_stderr():
        try:
            return import_file("__job__" if is_taken else path.stem, source)
        except SystemExit as error:
            if error.code:
                raise
            advice = 'put what ends it under `if __name__ == "__main__":`'
            raise JobError(f"{path} exited while it was being loaded, so no job ran: {advice}") from None


def _find_job(module: ModuleType, path: str, name: str | None) -> Any:
    """Return the Job or the subclass of MRJob to run."""
    from mapmill import Job

    members, base = vars(module).items(), getattr(sys.modules.get("mapmill.compat.mrjob.job"), "MRJob", None)
    classes = {key: value for key, value in members if isinstance(value, type) and base in value.__mro__[1:]}
    jobs = {key: value for key, value in members if isinstance(value, Job)} | classes
    if (name or "job") in jobs:
        return jobs[name or "job"]
    if not name and classes and (script := _class_to_run(module, classes)):
        return script
    others = [f"{path}:{other}" for other in jobs]
    name = name or "job"
    advice = f"try {' or '.join(others)}" if jobs else f"write `{name} = Job(mapper=..., reducer=...)` in it"
    raise UsageError(f"{path} has no Job called {name}: {advice}")


def _class_to_run(module: ModuleType, classes: dict[str, type]) -> type | None:
    """The class whose run() the file calls, or else the only class that the file defines."""
    from mapmill.compat.mrjob.script import names_run_in

    names = names_run_in(ast.parse(Path(module.__file__ or "").read_bytes()))
    called = {kind for name, kind in classes.items() if name in names}
    chosen = called or {kind for kind in classes.values() if kind.__module__ == module.__name__}
    return chosen.pop() if len(chosen) == 1 else None
