"""`mapmill stream`: the arguments of `hadoop jar hadoop-streaming.jar`."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

import click

from mapmill.cli.job_options import FLAGS, SETTINGS, run_job, take_settings, with_all
from mapmill.model import hadoop_keys
from mapmill.model.errors import UsageError
from mapmill.model.options import Options

_PATH = click.Path(readable=False)
_NO_JAVA, _NO_CLUSTER = "Java classes cannot run here", "write URLs in -input and -output, and use --cluster"
_REFUSED = {
    "-additionalconfspec": "use -conf",
    "-background": "start it with the shell's &",
    "-dfs": _NO_CLUSTER,
    "-fs": _NO_CLUSTER,
    "-inputreader": _NO_JAVA,
    "-io": "commands read and write lines of text",
    "-jt": _NO_CLUSTER,
    "-lazyOutput": "an empty part is always written",
    "-libjars": _NO_JAVA,
    "-mapdebug": "a failure shows the end of the command's stderr",
    "-reducedebug": "a failure shows the end of the command's stderr",
    "-debug": "use --trace",
    "--input-format": "use -inputformat",
    "--output-format": "use -outputformat",
    "--max-bad-records": "a command does not say which record it failed on",
}
_TAKE_SEVERAL = ("-input", "-file")


class _HadoopArguments(click.Command):
    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [param for param in super().get_params(ctx) if param.opts[0] not in _REFUSED]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Rewrite Hadoop's style of arguments for click.

        Click would read an unknown -name as several one-letter flags, and allows only one path after -input.
        """
        options = {name: param for param in self.get_params(ctx) for name in param.opts}
        words, parsed, last = iter(args), [], ""
        for word in words:
            if not word.startswith("-") or word == "-":
                parsed += [last, word] if last in _TAKE_SEVERAL else [word]
                continue
            last = word.partition("=")[0]
            if last in _REFUSED:
                raise UsageError(f"{last} is not supported: {_REFUSED[last]}")
            if last not in options and not word.startswith("-D") and not ctx.resilient_parsing:
                raise click.NoSuchOption(last, possibilities=get_close_matches(last, options, 1), ctx=ctx)
            takes_value = word in options and not getattr(options[word], "is_flag", False)
            parsed += [word, *islice(words, takes_value)]
        return super().parse_args(ctx, parsed)


@click.command(
    cls=_HadoopArguments,
    context_settings={"help_option_names": ["-h", "-help", "-info", "--help"]},
    epilog='Example: mapmill stream -input books/ -output counts/ -mapper map.py -reducer "python reduce.py"',
)
@click.option("-input", "inputs", multiple=True, required=True, type=_PATH, help="Files, folders or globs.")
@click.option("-output", required=True, type=_PATH, help="A new folder. - prints the result.")
@click.option("-mapper", metavar="COMMAND", help="Reads lines and prints key<TAB>value (the identity).")
@click.option("-combiner", metavar="COMMAND", help="Shortens each mapper's sorted lines.")
@click.option("-reducer", metavar="COMMAND", help="Reads sorted lines. Also NONE or aggregate.")
@click.option("-numReduceTasks", "tasks", type=int, metavar="N", help="The same as --reducers.")
@click.option("-file", "file", multiple=True, type=_PATH, help="Put a file in each task's folder.")
@click.option(
    "-files", "-cacheFile", "files", multiple=True, metavar="PATH[#LINK],...", help="The same, as a list."
)
@click.option(
    "-archives",
    "-cacheArchive",
    "archives",
    multiple=True,
    metavar="PATH[#LINK],...",
    help="Unpack archives in each task's folder.",
)
@click.option(
    "-cmdenv", multiple=True, metavar="NAME=VALUE", help="An environment variable for the commands."
)
@click.option("-partitioner", metavar="CLASS|COMMAND", help="KeyFieldBasedPartitioner, or a program.")
@click.option("-inputformat", default="TextInputFormat", metavar="CLASS", help="(TextInputFormat)")
@click.option("-outputformat", default="TextOutputFormat", metavar="CLASS", help="(TextOutputFormat)")
@click.option("-jobconf", multiple=True, metavar="KEY=VALUE", help="The same as -D.")
@click.option("-verbose", is_flag=True, help="Print the settings first.")
@with_all([*SETTINGS, *FLAGS])
def stream(inputs: Sequence[str], output: str, tasks: int | None, verbose: bool, **flags: Any) -> None:
    """Run a Hadoop Streaming job, in any language."""
    from mapmill.compat.settings import assignments
    from mapmill.compat.streaming.job import Streaming
    from mapmill.compat.streaming.paths import expand

    flags["defines"] += flags.pop("jobconf")
    conf = take_settings(flags)
    for key in sorted(conf) if verbose else ():
        click.echo(f"{key}={conf[key]}", err=True)
    options = hadoop_keys.as_options(conf, Options.split_size)
    options.pop("task_timeout", None)  # As in Hadoop, this setting limits a command's silence instead.
    options |= {name: value for name, value in flags.items() if value is not None}
    reducers = options.pop("reducers", 1)
    streaming = Streaming(
        mapper=options.pop("mapper", None),
        combiner=options.pop("combiner", None),
        reducer=options.pop("reducer", None),
        reducers=reducers if tasks is None else tasks,
        partitioner=options.pop("partitioner", None),
        input_format=options.pop("inputformat"),
        output_format=options.pop("outputformat"),
        files=[*options.pop("file"), *_listed(options.pop("files"))],
        archives=_listed(options.pop("archives")),
        variables=dict(assignments("-cmdenv", options.pop("cmdenv"))),
        conf=conf,
        remote="cluster" in options,
    )
    run_job(streaming.job(), [*(path for given in inputs for path in expand(given)), output], **options)


def _listed(lists: Sequence[str]) -> list[str]:
    return [entry.strip() for given in lists for entry in given.split(",") if entry.strip()]
