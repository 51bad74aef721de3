"""Load the user's file, for `mapmill run` and `mapmill mrjob`."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from mapmill.model.errors import InputMissingError, JobError, MapmillError


def add_to_path(path: Path) -> str:
    """Let a file import the modules beside it, as under `python`. Return its absolute path."""
    if not path.is_file():
        raise InputMissingError(f"job file not found: {path}")
    source = path.resolve()
    importlib.import_module(
        "mapmill.api"
    )  # Import it now, before a file beside the job can shadow a library.
    # A file called csv.py or json.py must not shadow the module that mapmill needs.
    shadows_library = path.stem in sys.stdlib_module_names
    sys.path.insert(len(sys.path) if shadows_library else 0, str(source.parent))
    return str(source)


@contextlib.contextmanager
def users_code(headline: str) -> Iterator[None]:
    """Report an exception as a JobError whose traceback has only the user's frames."""
    try:
        yield
    except (
        MapmillError,
        BrokenPipeError,
        click.ClickException,
        click.exceptions.Exit,
        SystemExit,
        KeyboardInterrupt,
    ):
        raise
    except BaseException as error:
        from mapmill.usercode import tracebacks

        raise JobError(tracebacks.describe(headline, error)) from None
