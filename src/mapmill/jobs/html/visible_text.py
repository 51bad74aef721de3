"""The text that a browser shows of a page, its title included. Style sheets are not applied."""

from __future__ import annotations

_UNSEEN = (
    "script, style, template, noscript, noembed, noframes, iframe, datalist, rp, svg desc, svg metadata, "
    "audio, video, canvas, dialog:not([open]), math annotation, "
    '[hidden], [style*="display:none" i], [style*="display: none" i]'
)
# A word may continue through these elements. Any other element ends it.
_INLINE = (
    "a, abbr, acronym, b, bdi, bdo, big, cite, code, data, del, dfn, em, font, i, ins, kbd, label, mark, "
    "nobr, ruby, s, samp, small, span, strike, strong, sub, sup, time, tt, u, var, wbr"
)
_SOFT_HYPHEN = "\xad"


def visible_text(source: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(source)
    for node in reversed(page.css(f":is({_UNSEEN}):not(html)")):  # Remove children before their parents.
        node.decompose()
    for node in page.css(f":not({_INLINE}, html)"):
        node.insert_before("\n")
        node.insert_after("\n")
    assert page.root is not None
    return page.root.text().replace(_SOFT_HYPHEN, "").replace("\r", "\n")
