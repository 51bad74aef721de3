"""The commands for the built-in jobs."""

from __future__ import annotations

import os
from typing import Any

import click
from click.core import ParameterSource

from mapmill.cli.job_options import job_options, run_job, with_all
from mapmill.cli.process import imports_are_done
from mapmill.jobs.words import TOKENS, Words, read_stop_words
from mapmill.model.messages import counted, printable

_word_options = with_all(
    [
        click.option(
            "--tokens",
            type=click.Choice(TOKENS),
            default=Words.tokens,
            metavar="KIND",
            help="What a word is: whitespace (the default), ascii, letters, words or chinese.",
        ),
        click.option("--pattern", metavar="REGEX", help="Words are the matches of this."),
        click.option("--lower", is_flag=True, help="Put the text in lower case first."),
        click.option(
            "--stop-words", type=click.Path(readable=False), metavar="FILE", help="Leave out these words."
        ),
        click.option("--stem", metavar="LANGUAGE", help="Reduce words to their stems, as in english."),
        click.option("--fold-accents", is_flag=True, help="Take the accents off letters."),
        click.option("--html", is_flag=True, help="Read only the visible text of web pages."),
    ]
)


def _take_words(flags: dict[str, Any]) -> Words:
    path = flags.pop("stop_words")
    settings = {
        name: flags.pop(name) for name in ("tokens", "pattern", "lower", "html", "stem", "fold_accents")
    }
    return Words(**settings, stop_words=() if path is None else read_stop_words(path))


@click.command(epilog="Example: mapmill wordcount --tokens letters --lower --top 10 books/ -")
@_word_options
@click.option("--top", type=int, metavar="N", help="Only the N most frequent words, most frequent first.")
@job_options
def wordcount(top: int | None, output_format: str | None, **flags: Any) -> None:
    """Count words: word<TAB>count."""
    from mapmill.jobs.wordcount import wordcount

    job = wordcount(_take_words(flags), top=top, output_format=output_format)
    run_job(job, **flags)


@click.command(epilog="Example: mapmill index --tokens words --lower pages/ index/")
@_word_options
@click.option("--positions", is_flag=True, help="Store where each word stands, to search for phrases.")
@click.option(
    "--update", type=click.Path(readable=False), metavar="INDEX", help="Bring this index up to date."
)
@job_options
def index(update: str | None, positions: bool, output_format: str | None, **flags: Any) -> None:
    """Build an inverted index: word<TAB>a.html-4 b.html-4."""
    from mapmill.jobs.index import index

    if update is not None:
        _update(update, flags)
    else:
        run_job(index(_take_words(flags), positions=positions, output_format=output_format), **flags)


def _update(folder: str, flags: dict[str, Any]) -> None:
    from mapmill.jobs.index.updating import KEYWORDS, update

    context = click.get_current_context()
    for parameter in context.command.params:
        is_given = context.get_parameter_source(str(parameter.name)) == ParameterSource.COMMANDLINE
        if parameter.name == "paths":  # Click 8.2 counts an empty list of arguments as given.
            is_given = bool(flags["paths"])
        if is_given and parameter.name not in (*KEYWORDS, "update"):
            given = "INPUT or OUTPUT" if parameter.name == "paths" else parameter.opts[0]
            raise click.UsageError(
                f"--update uses the index's own inputs and settings, so it takes no {given}"
            )
    imports_are_done()
    new, changed, deleted = map(len, update(folder, **{name: flags[name] for name in KEYWORDS}))
    if not flags["quiet"]:
        found = f"{counted(new, 'new file')}, {changed:,} changed and {deleted:,} deleted"
        click.echo(f"{printable(folder)} is up to date: {found}.", err=True)
        if os.path.isdir(rejected := os.path.join(folder, "_rejected")):
            click.echo(f"mapmill: some files or records are left out; see {printable(rejected)}", err=True)


@click.command(epilog="Example: mapmill friends friends.txt common/")
@click.option("--edges", is_flag=True, help="Lines are friendships, as `a b` or `a,b`.")
@click.option("--columns", metavar="I,J", help="Lines are friendships, with the names in these columns.")
@click.option("--bracketed-names", is_flag=True, help="Brackets belong to names: A:[B] lists `[B]`.")
@click.option("--only-friends", is_flag=True, help="Only pairs who list each other.")
@click.option("--counts", is_flag=True, help="The number of common friends, of a pair or a suggestion.")
@click.option("--pair", nargs=2, metavar="A B", help="Only this pair.")
@click.option("--recommend", type=int, metavar="N", help="Suggest N new friends to each user.")
@job_options
def friends(columns: str | None, **flags: Any) -> None:
    """Find common friends: from A:B,C lines to A,B<TAB>C,E."""
    from mapmill.jobs.friends import friends

    own = ("edges", "bracketed_names", "only_friends", "counts", "pair", "recommend", "output_format")
    numbers = (
        None if columns is None else [int(n) if n.strip().isdecimal() else 0 for n in columns.split(",")]
    )
    job = friends(columns=numbers, **{name: flags.pop(name) for name in own})
    run_job(job, **flags)
