"""Run formats directly, which is quick enough to try every cut."""

import io
from itertools import pairwise

from mapmill import formats
from mapmill.columns import column
from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.encoding import encode_pairs
from mapmill.runtime.output.parts import Layouts
from mapmill.storage.listing import list_inputs


def batches(path, given="text", split_size=1 << 30, together=False, **settings):
    """`together` gives all pieces to one call, as a task that packs them does."""
    reader, settings = formats.input_format(given), ReadSettings(**settings)
    pieces = [
        Piece(file, number, start, stop)
        for number, file in enumerate(list_inputs([str(path)], str))
        for start, stop in pairwise([0, *reader.cuts(file, split_size, settings), file.size])
    ]
    for share in [pieces] if together else ([piece] for piece in pieces):
        yield from reader.read(share, settings)


def pairs(*arguments, **options):
    return [pair for records in batches(*arguments, **options) for pair in zip(records.keys, records.values)]


def values(*arguments, **options):
    return [value for _, value in pairs(*arguments, **options)]


def places(*arguments, **options):
    found = [records.place(row) for records in batches(*arguments, **options) for row in range(len(records))]
    return [int(place.rpartition(":")[2]) for place in found]


def with_rejections(*arguments, **options):
    """The good values, and (line, problem) for each bad record."""
    rejected = []

    def reject(place, record, problem):
        rejected.append((int(place.rpartition(":")[2]), problem))

    return values(*arguments, reject=reject, **options), rejected


def write_part(given, rows, chunk_rows=1 << 30, codec=None):
    """The part's bytes, and the format with its layout."""
    writer, file, layouts, chunks = formats.output_format(given), io.BytesIO(), Layouts(), []
    for at in range(0, len(rows), chunk_rows):
        encoded = encode_pairs(writer, *map(column, zip(*rows[at : at + chunk_rows])), "strict")
        layouts.add("part", encoded.layout, writer)
        chunks.append(encoded.chunk)
    writer = writer.with_layout(layouts.get("part"))
    writer.write(chunks, file, codec)
    return file.getvalue(), writer


def written(*arguments, **options):
    return write_part(*arguments, **options)[0]


def read_back(given, rows, folder, **options):
    data, writer = write_part(given, rows, **options)
    (folder / "part").write_bytes(data)
    return pairs(folder / "part", writer.reader())
