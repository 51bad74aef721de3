"""How the files of an output are identified, and what the files of one output have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from mapmill.formats.base import OutputFormat
from mapmill.formats.rows.partitioning import FolderValues
from mapmill.runtime.scratch.chunks import Chunk

MAIN_OUTPUT = "part"


class Part(NamedTuple):
    """One file of the output, such as part-r-00003."""

    #: MAIN_OUTPUT, the name of a side output, or the name of a plain file.
    output: str
    #: "m" if a mapper wrote it, and "r" if a reducer did.
    side: str
    number: int
    #: Under `partition_by`, what its rows have in those columns.
    folder_values: FolderValues = ()
    #: The folders that stand for those values, such as `day=2026-03-01/`, once all values are known.
    folder: str = ""

    @property
    def is_plain_file(self) -> bool:
        """Whether `output` is the file's whole name, and its chunks are bytes to write as they are."""
        return self.output.startswith("_")


#: Each part with its chunks. Read all of a part's chunks before asking for the next part.
Parts = Iterable[tuple[Part, Iterable[Chunk]]]


class Layouts(dict[str, Any]):
    """What all parts of an output must agree on, such as a Parquet schema, by the name of the output."""

    def add(self, output: str, layout: Any, output_format: OutputFormat) -> None:
        """Merge in the layout of one more chunk. Call it in the order of the chunks."""
        if layout is not None:
            self[output] = output_format.merge_layouts(self[output], layout) if output in self else layout
