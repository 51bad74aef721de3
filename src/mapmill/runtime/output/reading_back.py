"""Find the part files of a finished output, and the format that reads them as pairs."""

from __future__ import annotations

import re
from dataclasses import replace

from mapmill.formats.base import InputFormat, OutputFormat
from mapmill.formats.rows.partitioning import KeysFromFolders
from mapmill.runtime.output.parts import MAIN_OUTPUT
from mapmill.storage.listing import InputFile, list_inputs


def written_files(folder: str, output: str) -> list[InputFile]:
    """The parts of the main output or of a side output: folder by folder, and in each by number."""
    found = []
    for file in list_inputs([folder], str):
        inner, _, name = file.name.rpartition("/")
        if name.startswith(f"{output}-"):
            # A `name=value` in the output's own path is no column that the job wrote.
            own = tuple(column for column in file.folder_columns if f"/{column[0]}=" in f"/{inner}")
            place = inner, [int(number) for number in re.findall(r"-(\d+)", name)]
            found.append((place, replace(file, folder_columns=own)))
    return [file for _, file in sorted(found, key=lambda entry: entry[0])]


def reader_of(output_format: OutputFormat, output: str) -> InputFormat:
    """`output_format` must have the output's layout."""
    keys_are_folders = output == MAIN_OUTPUT and tuple(output_format.folder_columns()) == ("key",)
    return KeysFromFolders(output_format.reader()) if keys_are_folders else output_format.reader()
