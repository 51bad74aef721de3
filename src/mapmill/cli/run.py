"""`mapmill run`: a job from the user's own file."""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from mapmill.cli.job_options import check_paths, job_options, run_job
from mapmill.model.errors import InputMissingError, JobError, MapmillError, UsageError


@click.command(epilog="Example: mapmill run my_job.py logs/ out/ -D threshold=5")
@click.argument("file", metavar="FILE.py[:NAME]", type=click.Path(readable=False))
@job_options
def run(file: str, **flags: Any) -> None:
    """Run the Job called NAME (job) in a Python file."""
    check_paths(flags["paths"])
    named = re.fullmatch(r"(.{2,}):([^\W\d]\w*)", file)  # One letter before a colon is a Windows drive.
    path, name = (named[1], named[2]) if named and not Path(file).exists() else (file, "job")
    run_job(_find_job(load_module(Path(path)), path, name), **flags)


def load_module(path: Path) -> ModuleType:
    """Import a file as Python would run it, with its folder first on the path, but not as __main__."""
    if not path.is_file():
        raise InputMissingError(f"job file not found: {path}")
    source = str(path.resolve())
    # A file called csv.py or json.py must not stand in for the module that mapmill needs.
    name = path.stem if path.stem.isidentifier() and not importlib.util.find_spec(path.stem) else "__job__"
    loader = importlib.machinery.SourceFileLoader(name, source)
    spec = importlib.util.spec_from_file_location(name, source, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(Path(source).parent))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            exec(compile(Path(source).read_bytes(), source, "exec", dont_inherit=True), vars(module))
    except MapmillError:
        raise
    except Exception as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        report = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise JobError(f"{path} could not be loaded\n{report}") from None
    return module


def _find_job(module: ModuleType, path: str, name: str) -> Any:
    from mapmill import Job

    if isinstance(job := getattr(module, name, None), Job):
        return job
    jobs = [f"{path}:{other}" for other, value in vars(module).items() if isinstance(value, Job)]
    advice = f"try {' or '.join(jobs)}" if jobs else f"write `{name} = Job(mapper=..., reducer=...)` in it"
    raise UsageError(f"{path} has no Job called {name}: {advice}")
