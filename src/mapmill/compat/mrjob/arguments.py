"""mrjob's own command-line flags, to which a job adds its options."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from mapmill.model.errors import UsageError

#: These are about mrjob's own machinery or a cluster, so they are accepted and have no effect.
_IGNORED_WITH_VALUE = (
    "--cleanup", "--cleanup-on-failure", "--hadoop-version", "--label", "--libjars", "--owner", "--sort-bin",
)  # fmt: skip
_IGNORED_SWITCHES = "bootstrap-mrjob", "check-input-paths", "read-logs"


class MixedArguments(list[str]):
    """The arguments of `mapmill run`, where mapmill's flags stand among the job's."""


class Parser(argparse.ArgumentParser):
    def __init__(self, is_mixed: bool) -> None:
        # If a job defines one of mrjob's flags again, the job gets it. Abbreviations are off where one of
        # mapmill's flags could be taken for the start of one of the job's.
        super().__init__(
            usage="%(prog)s [options] [input files]",
            add_help=not is_mixed,
            allow_abbrev=not is_mixed,
            conflict_handler="resolve",
        )
        self.is_mixed = is_mixed

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def add_mrjob_flags(self) -> None:
        group = self.add_argument_group("mrjob's flags")

        def add(*flags: str, **settings: Any) -> None:
            action = group.add_argument(*flags, **settings)
            # The option keeps its default value even if a job takes the flag for itself.
            self.set_defaults(**{action.dest: action.default})

        add("-o", "--output-dir", metavar="DIR", help="Write part files there instead of printing.")
        add("--cat-output", action="store_true", default=None, help="Print the result even with -o.")
        add(
            "--no-output", "--no-cat-output", dest="cat_output", action="store_false", help="Do not print it."
        )
        add("-q", "--quiet", action="store_true", help="Show no progress or summary.")
        add("-v", "--verbose", action="store_true", help="Show the debug messages of the job's logger.")
        add("-r", "--runner", choices=["inline", "local"], help="Which section of mrjob.conf applies.")
        add("-c", "--conf-path", dest="conf_paths", action="append", metavar="FILE", help="An mrjob.conf.")
        add("--no-conf", dest="conf_paths", action="store_const", const=[], help="Read no mrjob.conf.")
        add("--num-cores", type=int, metavar="N", help="How many cores to use (default: all).")
        add("--local-tmp-dir", metavar="DIR", help="Where temporary files go.")
        for flags, dest, metavar, purpose in (
            (["-D", "--jobconf"], "jobconf", "KEY=VALUE", "A setting for the tasks."),
            (["--cmdenv"], "cmdenv", "NAME=VALUE", "An environment variable for the tasks."),
            (["--files"], "upload_files", "PATH,...", "Files to put in each task's folder."),
            (["--dirs"], "upload_dirs", "PATH,...", "Folders to put there."),
            (["--archives"], "upload_archives", "PATH,...", "Archives to unpack there."),
            (["--py-files"], "py_files", "PATH,...", "Zip files that tasks can import from."),
        ):
            add(*flags, dest=dest, action="append", default=[], metavar=metavar, help=purpose)
        for role in "mapper", "combiner", "reducer":
            add(
                f"--{role}",
                dest=f"run_{role}",
                action="store_true",
                help=f"Run only the {role}, as a filter.",
            )
        add("--step-num", type=int, default=0, metavar="N", help="The step that it belongs to (default: 0).")
        for flag in _IGNORED_WITH_VALUE:
            add(flag, help=argparse.SUPPRESS)
        for name in _IGNORED_SWITCHES:
            add(f"--{name}", action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS)
        if self.is_mixed:  # Otherwise mapmill's -conf would be read as -c with the value "onf".
            add("-conf", dest="mapmill_conf_files", action="append", default=[], help=argparse.SUPPRESS)
