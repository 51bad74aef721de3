"""--profile: add up the samples of the driver and of every task."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterator, Mapping

from mapmill.model import events
from mapmill.model.events import Activity, Cost

_LISTED_LINES, _LEAST_SHARE = 10, 0.005


class Profile:
    """A listener that gathers what tasks have sampled."""

    def __init__(self) -> None:
        self._seconds: dict[Activity, float] = {}

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.TaskFinished):
            self.add(event.samples)

    def add(self, samples: Mapping[Activity, float]) -> None:
        for activity, seconds in samples.items():
            self._seconds[activity] = self._seconds.get(activity, 0.0) + seconds

    def event(self) -> events.Profiled:
        ranked = sorted(self._seconds.items(), key=lambda entry: -entry[1])
        least = _LEAST_SHARE * sum(self._seconds.values())
        own = [(activity, seconds) for activity, seconds in ranked if activity.file]
        engine = [(activity, seconds) for activity, seconds in ranked if not activity.file]
        return events.Profiled(
            sum(seconds for _, seconds in own),
            sum(seconds for _, seconds in engine),
            list(_costs_of_lines([each for each in own if each[1] >= least][:_LISTED_LINES])),
            [Cost(seconds, "", activity.name) for activity, seconds in engine if seconds >= least],
        )


def _costs_of_lines(ranked: list[tuple[Activity, float]]) -> Iterator[Cost]:
    files = {activity.file for activity, _ in ranked}
    are_alike = len(set(map(os.path.basename, files))) < len(files)
    for activity, seconds in ranked:
        place = f"{activity.file if are_alike else os.path.basename(activity.file)}:{activity.line}"
        if activity.is_compiled:
            yield Cost(seconds, place, f"all of {activity.name}, compiled", is_compiled=True)
        else:
            linecache.checkcache(activity.file)
            source = linecache.getline(activity.file, activity.line).strip()
            yield Cost(seconds, place, source[:100] or f"in {activity.name}")
