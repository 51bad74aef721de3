"""`mapmill mrjob`: run a script that imports mrjob, in place of `python`."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from mapmill.cli.job_file import add_to_path, users_code
from mapmill.cli.process import imports_are_done


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="Example: mapmill mrjob word_count.py books/ > counts.txt",
)
@click.argument("file", metavar="FILE.py", type=click.Path(readable=False))
@click.argument("arguments", nargs=-1, type=click.Path(readable=False))
def mrjob(file: str, arguments: Sequence[str]) -> None:
    """Run an mrjob script, with the arguments of `python FILE.py`.

    `mapmill mrjob FILE.py --help` lists the arguments that a script takes.
    """
    from mapmill.usercode.files import import_file

    importlib.import_module("mapmill.compat.mrjob.runner")  # From here on, the file can import mrjob.
    source = add_to_path(Path(file))
    imports_are_done()
    sys.argv = [file, *arguments]
    with users_code(f"{file} failed"):
        import_file("__main__", source)
