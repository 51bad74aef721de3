"""How the friends job writes its answers: as Hadoop's text, or as the rows of a table."""

from __future__ import annotations

from typing import Any

from mapmill import formats
from mapmill.columns import Column, Lists, Numbers, Text, join, join_lists
from mapmill.jobs.tables import for_rows_like, has_columns, table


class AnswerFormat:
    """Turns answers into output pairs, and tells the output format which columns they will have."""

    def __init__(self, output_format: Any, counts: bool) -> None:
        self._format, self._counts = output_format, counts
        self._is_table = has_columns(output_format)
        self._cells_hold_lists = self._is_table and formats.output_format(output_format).suffix != ".csv"

    def _cell(self, people: Lists[Any]) -> Any:
        return people if self._cells_hold_lists else join_lists(people, ",")

    def for_pairs(self) -> Any:
        answer = {"count": 0} if self._counts else {"friends": [""] if self._cells_hold_lists else ""}
        return for_rows_like(self._format, user="", other="", **answer)

    def pairs(self, users: Text, others: Text, common: Lists[Text]) -> tuple[Column, Column]:
        answer = Numbers(common.lengths()) if self._counts else self._cell(common)
        if self._is_table:
            return table(user=users, other=others, **{"count" if self._counts else "friends": answer})
        return join(users, others, separator=","), answer

    def for_suggestions(self) -> Any:
        counts = {"counts": [0] if self._cells_hold_lists else ""} if self._counts else {}
        return for_rows_like(
            self._format, user="", suggestions=[""] if self._cells_hold_lists else "", **counts
        )

    def suggestions(self, users: Text, people: Lists[Text], counts: Numbers) -> tuple[Column, Column]:
        """`counts` has the number of common friends for each item of `people`."""
        if not self._is_table:
            return users, join_lists(people, ",", *[counts] * self._counts, between=":")
        more = {"counts": self._cell(Lists(people.offsets, counts))} if self._counts else {}
        return table(user=users, suggestions=self._cell(people), **more)
