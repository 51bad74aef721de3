"""The search command."""

from __future__ import annotations

import json
import os
import sys
from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from mapmill.model.messages import printable
from mapmill.model.standard_output import writing_to_stdout

if TYPE_CHECKING:
    from mapmill.jobs.search import Index

_SHOWN_ON_A_TERMINAL = 10
_CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f"
_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))
_HITS_TO_SHARE_A_SCORE = 4


class _Search(click.Command):
    """This command has no short options, because they would be confused with a -word in the query."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, ["--help"] if args == ["-h"] else args)


@click.command(
    cls=_Search,
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
    epilog='Example: mapmill search index/ "river OR mill grain* -bread"',
)
@click.argument("folder", metavar="INDEX", type=click.Path(readable=False))
@click.argument("terms", metavar="QUERY", nargs=-1, required=True)
@click.option("--top", type=int, metavar="N", help="Only the N best files (all; 10 on a terminal).")
@click.option("--json", "as_json", is_flag=True, help="A JSON object for each file.")
def search(folder: str, terms: Sequence[str], top: int | None, as_json: bool) -> None:
    """Search an index: path<TAB>score, best first.

    A file must have every word of the QUERY. `a OR b` takes either, `-word` leaves files out,
    `prefix*` takes any ending, `"two words"` is a phrase, and brackets group terms. `"-word"` is taken
    as written. Exits with 1 if nothing matches.
    """
    from mapmill.jobs.search import Index

    index, query = Index(folder), " ".join(terms)
    paths, scores = index.rank(query, top)
    on_a_terminal = not as_json and sys.stdout.isatty()
    shown = (top or _SHOWN_ON_A_TERMINAL) if on_a_terminal else None
    if notice := index.stale_notice(paths[:shown]):  # First, since a closed pipe ends the command.
        print(f"mapmill: {printable(notice)}", file=sys.stderr)
    if as_json:
        hits = ({"path": path, "score": score} for path, score in zip(paths, scores))
        _write("".join(json.dumps(hit, ensure_ascii=False) + "\n" for hit in hits))
    elif on_a_terminal:
        _show(index, query, paths, scores[:shown])
    else:
        text = _lines(paths, scores)
        # Looking at the whole text once is quicker than looking at each path.
        is_plain = text.isascii() and len(text.encode().translate(None, _PRINTABLE_ASCII)) == 2 * len(paths)
        _write(text if is_plain else _lines(_shown(paths), scores))
    if not paths:
        sys.exit(1)
    # Freeing these takes a tenth of a large search. In a cycle they last until the process ends.
    kept: list[object] = [index, paths, scores]
    kept.append(kept)


def _lines(paths: list[str], scores: list[float]) -> str:
    """The scores must fall. Formatting one is slow, and in a long list most look like the one before."""
    if not paths or len(paths) < _HITS_TO_SHARE_A_SCORE * (scores[0] - scores[-1]) * 10_000:
        fields: list[object] = [None] * (2 * len(paths))
        fields[::2], fields[1::2] = paths, scores
        return "%s\t%.4f\n" * len(paths) % tuple(fields)  # Twice as fast as a line at a time.
    pieces, rising, start = [], scores[::-1], 0
    while start < len(paths):
        ending = f"\t{scores[start]:.4f}\n"
        # A score that is very near to being rounded down starts a stretch of its own.
        stop = max(len(paths) - bisect_left(rising, float(ending) - 0.0000499), start + 1)
        pieces += [ending.join(paths[start:stop]), ending]
        start = stop
    return "".join(pieces)


def _shown(paths: list[str]) -> list[str]:
    """Escape control characters, which would break the line or be obeyed by the terminal."""
    from mapmill.jobs.search.catalog import escape

    return (
        paths if all(map(str.isprintable, paths)) else [escape(path, _CONTROL_CHARACTERS) for path in paths]
    )


def _write(text: str) -> None:
    """Write UTF-8 in any locale. A name's undecodable bytes become escapes that are valid in JSON."""
    with writing_to_stdout(), open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        stdout.write(text.encode(errors="backslashreplace"))


def _show(index: Index, query: str, paths: list[str], scores: list[float]) -> None:
    import shutil

    from mapmill.jobs.search.excerpts import excerpt
    from mapmill.jobs.search.query import wanted_terms

    wanted = wanted_terms(index.parse(query))
    # On Windows, NUL passes for a terminal but has no size. shutil then gives a default.
    width = max(shutil.get_terminal_size().columns, 50) - 6
    color = not os.environ.get("NO_COLOR")
    for path, shown, score in zip(paths, _shown(paths), scores):
        click.echo(f"{click.style(shown, fg='magenta')}\t{score:.4f}", color=color)
        if stretches := excerpt(index.catalog, path, wanted, width):
            line = (click.style(text, "red", bold=True) if marked else text for text, marked in stretches)
            click.echo(f"    {''.join(line)}", color=color)
    if len(paths) > len(scores):
        click.echo(f"and {len(paths) - len(scores):,} more: see them with --top {len(paths)}", err=True)
