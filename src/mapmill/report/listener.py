"""--report: write a page about a run when it ends, whether it succeeded, failed or was interrupted."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from mapmill.model import events
from mapmill.model.errors import MapmillError, OutputError, OutputExistsError, UsageError, os_errors_as
from mapmill.model.options import PathLike
from mapmill.report.history import History
from mapmill.report.page import OPENING, render


class Report:
    """A listener that writes one self-contained HTML page. It checks its path when it is created."""

    observes = events.Detail.FIGURES

    def __init__(self, path: PathLike) -> None:
        self._label, self._history = os.fspath(path), History()
        if not self._label.lower().endswith((".html", ".htm")):
            raise UsageError(f"the report's name must end in .html: {self._label}")
        if "://" in self._label:
            raise UsageError(f"the report must be a local file, not {self._label}")
        self._path = Path(os.path.realpath(path))
        with self._writing():
            self._check()

    def __call__(self, event: events.Event) -> None:
        history = self._history
        history.add(event)
        if history.end is None:
            return
        self._history = History()
        try:
            with self._writing():
                self._check()
                self._path.write_bytes(render(history).encode(errors="backslashreplace"))
        except MapmillError as error:
            if isinstance(event, events.JobFinished):
                raise OutputError(f"the job finished, but mapmill {error}") from None
            print(f"mapmill: {error}", file=sys.stderr)  # Raising would hide the job's own error.

    def _check(self) -> None:
        """Raise unless the page can be written without destroying a file of the user's."""
        if not self._path.parent.exists():
            raise OSError("its folder does not exist")
        if not self._path.exists():
            tempfile.TemporaryFile(dir=self._path.parent).close()
            return
        with self._path.open("r+b") as file:
            start = file.read(len(OPENING))
        # Inputs are often web pages, and `--report *.html` would name one of them by mistake.
        if start not in (b"", OPENING.encode()):
            raise OutputExistsError(f"will not overwrite {self._label}: it is not a mapmill report")

    def _writing(self) -> contextlib.AbstractContextManager[None]:
        return os_errors_as(OutputError, f"cannot write the report {self._label}")
