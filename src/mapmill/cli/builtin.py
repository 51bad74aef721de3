"""The commands for the built-in jobs."""

from __future__ import annotations

from typing import Any

import click

from mapmill.cli.job_options import job_options, run_job


@click.command(epilog="Example: mapmill wordcount books/ counts/")
@job_options
def wordcount(**flags: Any) -> None:
    """Count words: word<TAB>count."""
    from mapmill.jobs.wordcount import wordcount

    run_job(wordcount(), **flags)


@click.command(epilog="Example: mapmill index pages/ index/")
@job_options
def index(**flags: Any) -> None:
    """Build an inverted index: word<TAB>a.html-4 b.html-4."""
    from mapmill.jobs.index import index

    run_job(index(), **flags)


@click.command(epilog="Example: mapmill friends friends.txt common/")
@job_options
def friends(**flags: Any) -> None:
    """Find common friends: from A:B,C lines to A,B<TAB>C,E."""
    from mapmill.jobs.friends import friends

    run_job(friends(), **flags)
