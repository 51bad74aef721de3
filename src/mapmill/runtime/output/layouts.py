"""What the parts of each output have in common, such as a Parquet schema, gathered from their chunks."""

from __future__ import annotations

from typing import Any

from mapmill.formats.base import OutputFormat


class Layouts(dict[str, Any]):
    """By the name of the output or side output."""

    def add(self, output: str, layout: Any, output_format: OutputFormat) -> None:
        """Call it in the order of the chunks."""
        if layout is not None:
            self[output] = output_format.merge_layouts(self[output], layout) if output in self else layout
