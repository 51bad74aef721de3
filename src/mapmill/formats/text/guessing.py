"""Under --encoding auto, give each file the settings for its own encoding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.text.blocks import PACKED, head_of, opened
from mapmill.formats.text.signatures import wrong_kind
from mapmill.model.errors import InputError
from mapmill.model.options import AUTO
from mapmill.storage.charsets import guess_encoding


def by_encoding(
    pieces: Sequence[Piece], settings: ReadSettings
) -> Iterator[tuple[Sequence[Piece], ReadSettings]]:
    """The pieces in runs that share an encoding. A folder's files that are not text are left out."""
    if settings.encoding != AUTO:
        yield pieces, settings
        return
    for encoding, alike in groupby(pieces, lambda piece: _encoding_of(piece, settings)):
        if encoding:
            yield list(alike), replace(settings, encoding=encoding)


def _encoding_of(piece: Piece, settings: ReadSettings) -> str | None:
    file, encoding = piece.file, piece.decoded.encoding if piece.decoded else None
    if not encoding and not PACKED.search(file.name):
        with opened(file) as stream:
            head, encoding = head_of(stream), guess_encoding(stream)
        if encoding and wrong_kind(head, encoding):  # An archive of text may pass for text.
            encoding = None
    if encoding is None and file.label == file.argument:
        raise InputError(f"cannot read {file.label}: it does not look like text in any encoding")
    if not piece.start:
        settings.note_encoding(file, encoding)
    return encoding
