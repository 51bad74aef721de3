"""The text that a browser shows of a page, its title included. Style sheets are not applied."""

from __future__ import annotations

import codecs
import re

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
#: A page must declare its charset within so many bytes.
DECLARATION_BYTES = 1024
_PLAIN_TEXT = re.compile(
    r"\.(txt|text|md|markdown|rst|org|tex|log|csv|tsv|json|jsonl|ya?ml|toml|ini|srt)(\.(gz|bz2|xz|zst|deflate))?$",
    re.IGNORECASE,
)


def is_page(name: str) -> bool:
    """Saved pages may have any suffix or none, so only a suffix of plain text says that a file is not one."""
    return not _PLAIN_TEXT.search(name)


def declares_another_charset(head: bytes) -> bool:
    """Whether a page's start declares a charset other than UTF-8.

    The parser tells that only by converting the page, so a byte is added that any conversion changes.
    """
    probe = head[:DECLARATION_BYTES] + b"\x80"
    return not head.startswith(codecs.BOM_UTF8) and _as_utf8(probe) != probe


def _as_utf8(page: bytes) -> bytes:
    from selectolax.lexbor import LexborHTMLParser

    return LexborHTMLParser(page, encoding=True).raw_html


def decoded_as_declared(page: bytes) -> str:
    """A byte that the declared charset lacks becomes U+FFFD.

    Browsers take iso-8859-1 for cp1252, which has letters and quotes where the parser gives control codes.
    """
    source = _as_utf8(page).decode(errors="replace")
    return re.sub("[\x80-\x9f]", lambda code: code[0].encode("latin-1").decode("cp1252", "replace"), source)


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
