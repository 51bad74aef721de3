"""Build HTML safely. Every string is escaped, except the markup that `tag` itself has made."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias


class Html(str):
    """Markup that is safe as it is. Any string operation on it gives a plain str, which gets escaped."""


Content: TypeAlias = "str | Iterable[Content] | None"


def _markup(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(content)
    return "".join(map(_markup, content or ()))


def tag(name: str, /, *content: Content, **attributes: str) -> Html:
    """Make an element. `name` may carry classes, as in "td.number". In attribute names, `_` becomes `-`."""
    name, *classes = name.split(".")
    attributes = {"class": " ".join(classes).strip(), **attributes}
    listed = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items() if value
    )
    return Html(f"<{name}{listed}>{_markup(content)}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Iterable[Content]], kind: str = "") -> Html:
    head = tag("tr", (tag("th", heading, scope="col") for heading in headings))
    body = (row if isinstance(row, Html) else tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("div.scrolls", tag(f"table.{kind}", tag("thead", head), tag("tbody", body)))
