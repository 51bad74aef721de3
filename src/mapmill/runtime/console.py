"""What a run says on stderr: notices, a progress bar on a terminal, and a summary."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from mapmill.model import events
from mapmill.model.counters import FRAMEWORK, JOB
from mapmill.model.messages import counted, printable, show_seconds
from mapmill.model.options import show_size

_BAR_FROM_BYTES, _BAR_AFTER_SECONDS = 8 << 20, 0.3


class Console:
    """The listener that every run has. It prints the events that a user should see."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._label, self._done, self._total = "", 0, 0

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Notice() if event.important or not self._quiet:
                self._say(f"mapmill: {event.text}")
            case events.Profiled():
                self._stop_bar()
                self._say("\n".join(_profile_lines(event)))
            case _ if self._quiet:
                pass
            case events.JobStarted():
                self._job = event
            case events.PhaseStarted():
                steps = len(self._job.steps)
                self._label = f"step {event.step + 1}/{steps} {event.phase}" if steps > 1 else event.phase
                self._done, self._total = 0, event.tasks
                self._draw(event)
            case events.TaskFinished():
                self._done += 1
                self._draw(event)
            case events.TaskRetried():
                self._say(f"mapmill: retrying {event.phase} task {event.task}: {event.reason}")
            case events.JobFinished():
                self._stop_bar()
                source = f"{counted(self._job.files, 'file')}, {show_size(self._job.input_bytes)}"
                target = f" to {printable(event.output)}" if event.output else ""
                self._say(
                    f"Read {counted(event.records_in, 'record')} ({source}) and wrote {event.records_out:,}"
                    f"{target} in {event.at - self._job.at:.2f} s."
                )
                for group, counts in sorted(event.counters.items()):
                    if group not in (FRAMEWORK, JOB):
                        for name, amount in sorted(counts.items()):
                            self._say(printable(f"  {group}: {name} = {amount:,}"))
            case events.StepFinished() | events.JobFailed():  # A trace may be printed next.
                self._stop_bar()

    def _say(self, text: str) -> None:
        with contextlib.suppress(OSError):  # A closed stderr must not fail the job.
            print(text, file=sys.stderr)

    def _draw(self, event: events.Event) -> None:
        is_long = self._job.input_bytes > _BAR_FROM_BYTES or event.at - self._job.at > _BAR_AFTER_SECONDS
        if not self._bar and is_long and sys.stderr.isatty():
            from rich import console, progress

            columns = "{task.description}", progress.BarColumn(), progress.MofNCompleteColumn()
            terminal = console.Console(stderr=True)
            self._bar = progress.Progress(*columns, console=terminal, transient=True, redirect_stdout=False)
            self._row = self._bar.add_task("")
            self._bar.start()
        if self._bar:
            self._bar.update(self._row, description=self._label, completed=self._done, total=self._total)

    def _stop_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _profile_lines(profile: events.Profiled) -> Iterator[str]:
    def row(seconds: float, text: str) -> str:
        return f"{seconds / profile.seconds:6.1%} {show_seconds(seconds):>8}  {printable(text)}"

    yield f"Profile: {show_seconds(profile.seconds)}, added up over all workers"
    width = max((len(cost.place) + 2 for cost in profile.lines), default=0)
    for heading, seconds, costs in profile.sections if profile.seconds else ():
        yield row(seconds, heading)
        yield from (
            row(cost.seconds, f"  {cost.place and cost.place.ljust(width)}{cost.what}") for cost in costs
        )
    yield from filter(None, [profile.remark])
