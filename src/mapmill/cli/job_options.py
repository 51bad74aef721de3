"""The arguments and flags that every job command takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from mapmill.cli.process import imports_are_done

if TYPE_CHECKING:
    from mapmill import Job, Result

Command = Callable[..., Any]
_PATH = click.Path(readable=False)  # This gives shell completion. mapmill checks the paths itself.

FLAGS = [
    click.option("--reducers", type=int, metavar="N", help="Part files to write (1). 0 is map-only."),
    click.option("--workers", type=int, metavar="N", help="Cores to use (all). 1 stays in this process."),
    click.option("--memory", metavar="SIZE", help="Budget over all processes, such as 512M (half of all)."),
    click.option("--split-size", metavar="SIZE", help="Size of the pieces that files are cut into (16M)."),
    click.option(
        "--include", multiple=True, metavar="GLOB", help="Read only such files, as in '*.{txt,md}'."
    ),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out such files and folders."),
    click.option("--encoding", metavar="NAME", help="The input's encoding, such as gbk, or auto (utf-8)."),
    click.option("--errors", type=click.Choice(["strict", "replace"]), help="What a bad byte does (strict)."),
    click.option("--skip-header", is_flag=True, help="Leave out each file's first line."),
    click.option(
        "--input-format", metavar="NAME", help="text, keyvalue, wholefile, csv, jsonl, parquet, sequencefile."
    ),
    click.option("--output-format", metavar="NAME", help="text, csv, jsonl, parquet or sequencefile."),
    click.option("--compress", metavar="CODEC", help="Compress the output: gz, bz2, xz, zst or deflate."),
    click.option("--overwrite", is_flag=True, help="Replace OUTPUT, once the new one is complete."),
    click.option("--keep-steps", type=_PATH, metavar="DIR", help="Save each earlier step of a chain there."),
    click.option("--max-bad-records", type=int, metavar="N", help="Skip up to N failing records (0)."),
    click.option(
        "--task-timeout", type=float, metavar="SECONDS", help="End and retry a task that takes longer."
    ),
    click.option("--resume", is_flag=True, help="Reuse what a killed run had finished."),
    click.option("--scratch", type=_PATH, metavar="DIR|URL", help="Where to spill (the temporary folder)."),
    click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler, as tcp://host:8786."),
    click.option("--explain", is_flag=True, help="Say what ran natively, and why the rest did not."),
    click.option(
        "--no-vectorize", "vectorize", flag_value=False, default=True, help="Interpret every function."
    ),
    click.option("--limit", type=int, metavar="N", help="Run on only the first N records."),
    click.option("--profile", is_flag=True, help="Show which of your lines took the most time."),
    click.option("--trace", is_flag=True, help="Show how the first records go through the job."),
    click.option("--report", type=_PATH, metavar="FILE.html", help="Write a page about the run."),
    click.option("--quiet", "-q", is_flag=True, help="No progress bar or summary."),
]
SETTINGS = [
    click.option("-D", "defines", multiple=True, metavar="KEY=VALUE", help="A Hadoop setting, or your own."),
    click.option(
        "-conf", "conf_files", multiple=True, type=_PATH, metavar="FILE.xml", help="Settings in Hadoop's XML."
    ),
]
_PATHS = click.argument("paths", nargs=-1, type=_PATH, metavar="INPUT... OUTPUT")


def with_all(decorators: Sequence[Callable[[Command], Command]]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


job_options = with_all([_PATHS, *FLAGS, *SETTINGS])


def check_paths(paths: Sequence[str]) -> None:
    if len(paths) < 2:
        raise click.UsageError("give at least one INPUT and then OUTPUT (- prints the result)")


def take_settings(flags: dict[str, Any]) -> dict[str, str]:
    """Remove -D and -conf from a command's flags, and return what they set."""
    defines, conf_files = flags.pop("defines", ()), flags.pop("conf_files", ())
    if not defines and not conf_files:
        return {}
    from mapmill.compat.settings import read_settings

    return read_settings(conf_files, defines)


def run_job(job: Job, paths: Sequence[str], **flags: Any) -> Result:
    check_paths(paths)
    conf = take_settings(flags)
    listeners: list[Any] = []
    if flags.pop("trace", False):
        from mapmill.report import Trace

        listeners.append(Trace())
    if page := flags.pop("report", None):
        from mapmill.report import Report

        listeners.append(Report(page))
    imports_are_done()
    return job.run(paths[:-1], paths[-1], conf=conf, listeners=listeners, **flags)
