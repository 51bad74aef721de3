"""Boxes, arrows and wrapped rows for the trace. ASCII only, so that any console and font can show them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from mapmill.model.messages import printable

_ARROW = " -> "


@dataclass(frozen=True)
class Row:
    """One entry of a box. It is drawn as `subject -> words`, or as the words alone if it has no subject."""

    subject: str | None
    words: Sequence[str]


@dataclass(frozen=True)
class Drawing:
    width: int

    def box(self, title: str, lines: Iterable[str]) -> Iterator[str]:
        head = f"+-- {printable(title)} "
        yield head + "-" * (self.width - cell_len(head))
        yield from (f"| {line}".rstrip() for line in lines)
        yield "+" + "-" * (self.width - 1)

    @staticmethod
    def arrow(label: str) -> list[str]:
        return [f"    |  {label}", "    v"]

    def text(self, text: str, indent: str = "") -> Iterator[str]:
        return self._wrap(indent, text.split(" "))

    def rows(self, rows: Sequence[Row], column: int) -> Iterator[str]:
        for row in rows:
            if row.subject is None:
                yield from self._wrap("  ", row.words)
                continue
            subject = printable(row.subject)
            lead = f"  {subject}{' ' * (column - cell_len(subject))}{_ARROW}"
            longest = max(map(cell_len, row.words))
            if cell_len(subject) > column or cell_len(f"| {lead}") + longest > self.width:
                yield f"  {subject}"
                lead = f"   {_ARROW}"
            yield from self._wrap(lead, row.words)

    def column(self, rows: Iterable[Row]) -> int:
        """The column in which the arrows line up. A subject that is wider gets a line to itself."""
        widths = (cell_len(printable(row.subject)) for row in rows if row.subject)
        return max((width for width in widths if width < self.width // 2), default=2)

    def _wrap(self, lead: str, words: Sequence[str]) -> Iterator[str]:
        line: list[str] = []
        for word in map(printable, words):
            if line and cell_len(f"| {lead}{' '.join(line)} {word}") > self.width:
                yield lead + " ".join(line)
                lead, line = " " * cell_len(lead), []
            line.append(word)
        yield lead + " ".join(line)
