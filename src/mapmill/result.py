"""Result, and the ways to read a job's output back: as pairs, as a table, and in a notebook."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

from mapmill.columns import Column, classes
from mapmill.formats.base import OutputFormat, Piece, ReadSettings
from mapmill.formats.rows.pairs import PAIR_NAMES, is_row
from mapmill.formats.written import WrittenOutput
from mapmill.model.counters import FRAMEWORK, JOB, Counters
from mapmill.model.errors import DamagedScratchError, MapmillError, UsageError, brief
from mapmill.model.messages import printable
from mapmill.runtime.output.kept import Kept
from mapmill.runtime.output.parts import MAIN_OUTPUT
from mapmill.runtime.output.reading_back import reader_of, written_files
from mapmill.runtime.scratch.stored_pairs import StoredPairs
from mapmill.storage.listing import InputFile

_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_COUNTERS = 10, 30, 30


@dataclass(frozen=True)
class Result:
    """What `Job.run` returns: the counters, and the pairs. It can be the input of another run."""

    #: The output folder: a Path, a URL as text, or None if the output was printed or is kept in scratch.
    path: Path | str | None
    #: counters[group][name], added up over a chain's steps.
    counters: Counters
    #: Each step's own counters.
    step_counters: Sequence[Counters] = field(repr=False)
    _format: OutputFormat = field(repr=False)
    _layouts: Mapping[str, Any] = field(repr=False)
    _kept: Kept | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # The run's reference cycles hold `_kept` until a garbage collection, but they do not hold the result.
        if self._kept:
            weakref.finalize(self, self._kept.close)

    def close(self) -> None:
        """Remove the pairs that a run with no output has kept. An output folder is left as it is."""
        if self._kept:
            self._kept.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def pairs(self, output: str = MAIN_OUTPUT) -> Iterator[tuple[Any, Any]]:
        """The output, or a side output, part by part. Kept pairs have their types, and text gives strings."""
        files = self._files(output)

        def read() -> Iterator[tuple[Any, Any]]:
            for keys, values in self._batches(files):
                with self._own_classes(files):
                    pairs = zip(keys.to_list(), values.to_list())
                yield from pairs

        return read()

    def _files(self, output: str = MAIN_OUTPUT) -> Sequence[InputFile]:
        """The parts, as inputs that know how they are read."""
        if self._kept:
            return self._kept.parts(output)
        if self.path is None:
            raise UsageError("the output was printed, so it cannot be read back")
        reader = WrittenOutput(reader_of(self._format.with_layout(self._layouts.get(output)), output))
        return [replace(file, reader=reader) for file in written_files(str(self.path), output)]

    def _batches(self, files: Sequence[InputFile]) -> Iterator[tuple[Column, Column]]:
        """The generator holds `self`, so the kept pairs are not removed while they are being read."""
        if self._kept:
            batches = chain.from_iterable(file.read() for file in files if isinstance(file, StoredPairs))
        else:
            pieces = [Piece(file, number, 0, file.size) for number, file in enumerate(files)]
            batches = files[0].reader.read(pieces, ReadSettings()) if files else chain()
        try:
            for records in filter(len, batches):
                yield records.keys, records.values
        except DamagedScratchError:
            self._files()  # If the result was closed meanwhile, this says so.
            raise

    @staticmethod
    def _own_classes(files: Sequence[InputFile]) -> Any:
        """Values come back as instances of the caller's classes, and not of the job's copies of them."""
        return classes.using(getattr(files[0], "classes", {}))

    def _table(self) -> Any:
        from mapmill.formats.parquet.streams import PairsTable

        files = self._files()
        return PairsTable(functools.partial(self._batches, files), self._format)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """The main output as a stream of Arrow batches, with the columns that Parquet output would have."""
        return self._table().reader().__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> Any:
        """The main output as a pyarrow.Table, with the columns that Parquet output would have."""
        return self._table().whole()

    def to_pandas(self) -> Any:
        """The main output as a pandas DataFrame. Integers that have a None among them stay exact."""
        from mapmill.formats.parquet.streams import as_data_frame

        return as_data_frame(self.to_arrow())

    def _repr_html_(self) -> str:
        """For notebooks: the first rows, and the job's own counters."""
        try:
            files = self._files()
            heads = (
                zip(keys[: _SHOWN_ROWS + 1], values[: _SHOWN_ROWS + 1])
                for keys, values in self._batches(files)
            )
            rows = _pairs_as_html(list(islice(chain.from_iterable(heads), _SHOWN_ROWS + 1)))
        except MapmillError as error:
            rows = f"<p>{_escaped(str(error))}</p>"
        counts = [
            (group, name, amount)
            for group, amounts in sorted(
                self.counters.items(), key=lambda entry: (entry[0] == FRAMEWORK, entry[0])
            )
            for name, amount in sorted(amounts.items())
            if group != JOB and (group != FRAMEWORK or (amount and name.endswith(" records")))
        ]
        totals = _html_table(("group", "counter", "total"), counts, _SHOWN_COUNTERS)
        # Without these classes, a notebook would take the text between two dollar signs for a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{rows}{totals}</div>'


def _pairs_as_html(pairs: list[tuple[Any, Any]]) -> str:
    if not pairs or not all(is_row(*pair) for pair in pairs):
        return _html_table(PAIR_NAMES, pairs, _SHOWN_ROWS)
    names = list(dict.fromkeys(name for _, row in pairs for name in row))[:_SHOWN_COLUMNS]
    return _html_table(names, [[row.get(name) for name in names] for _, row in pairs], _SHOWN_ROWS)


def _html_table(names: Sequence[str], rows: Sequence[Sequence[Any]], most: int) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        texts = (
            cell[:200] + "..." * (len(cell) > 200) if type(cell) is str else brief(cell) for cell in cells
        )
        return f"<tr>{''.join(f'<{tag}>{_escaped(text)}</{tag}>' for text in texts)}</tr>"

    body = [line("td", row) for row in rows[:most]] + [line("td", ["..."] * len(names))] * (len(rows) > most)
    return f"<table><thead>{line('th', names)}</thead><tbody>{''.join(body)}</tbody></table>"


def _escaped(text: str) -> str:
    import html

    return html.escape(printable(text))
