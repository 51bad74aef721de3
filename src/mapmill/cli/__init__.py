"""The `mapmill` command."""

from __future__ import annotations

import importlib
import os
import signal
import sys
from typing import NoReturn

import click

from mapmill.cli import process
from mapmill.model.errors import MapmillError, Terminated
from mapmill.model.messages import printable_lines, system_trouble
from mapmill.model.version import __version__

# The module of this package that defines each command.
_COMMANDS = {
    "wordcount": "builtin",
    "index": "builtin",
    "search": "search",
    "friends": "builtin",
    "run": "run",
    "stream": "stream",
    "mrjob": "mrjob",
}


class _Commands(click.Group):
    """A group that imports a command's module only when that command is used, to keep start-up fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{_COMMANDS[cmd_name]}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        # click would mistake an EOFError for Ctrl-D at a prompt, and report it as an interruption.
        except EOFError as error:
            raise RuntimeError("some data ended too soon") from error
        if _COMMANDS[str(ctx.invoked_subcommand)] in ("builtin", "search"):
            process.allow_quick_exit()


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: mapmill wordcount books/ counts/",
)
@click.version_option(__version__, message="mapmill %(version)s")
def mapmill() -> None:
    """MapReduce with Hadoop's programming model and output."""


def _fail(message: str, exit_code: int) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Another Ctrl-C ends the process without a traceback.
    # A file's name or an exception's text may contain escape codes, which the terminal would obey.
    print(f"mapmill: {printable_lines(message)}", file=sys.stderr)
    sys.exit(exit_code)


def main() -> None:
    """Run the command line, and turn every expected failure into a message and an exit code."""
    if sys.stderr is None:  # With stderr closed, `print` would mix messages into the data on stdout.
        sys.stderr = open(os.devnull, "w", encoding="utf-8", errors="backslashreplace")  # noqa: SIM115
    # Importing NumPy starts BLAS threads that busy-wait. They would take time from the tasks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    process.start()
    try:
        # mapmill expands globs itself, the same way on every system.
        sys.exit(mapmill.main(prog_name="mapmill", standalone_mode=False, windows_expand_args=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "mapmill"
        _fail(f"{error.format_message().rstrip('.')}. See {command} --help", error.exit_code)
    except MapmillError as error:
        _fail(str(error), error.exit_code)
    except (OSError, MemoryError) as error:
        _fail(system_trouble(error), 1)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", 130)
    except Terminated as error:
        _fail("terminated", error.exit_code)
