"""Temperature excursions per freezer: runs of consecutive readings above the limit, from JSON Lines."""

import json
from itertools import groupby
from operator import itemgetter
from typing import Any

from mapmill import Job, Mapper

LIMIT_C = -15.0
MIN_READINGS = 2


def to_celsius(reading: dict[str, Any]) -> float:
    value = float(reading["value"])
    match reading.get("unit", "C"):
        case "C":
            return value
        case "F":
            return (value - 32) * 5 / 9
        case unit:
            raise ValueError(f"unknown unit {unit!r}")


class Readings(Mapper):
    def map(self, _, line):
        try:
            event = json.loads(line)
            record = str(event["device"]), (int(event["ts"]), to_celsius(event["temperature"]))
        except (KeyError, TypeError, ValueError) as error:
            self.context.count("rejected", type(error).__name__)
            return
        yield record


def excursions(device, readings):
    ordered = sorted(readings, key=itemgetter(0))
    runs = [list(run) for warm, run in groupby(ordered, key=lambda r: r[1] > LIMIT_C) if warm]
    runs = [run for run in runs if len(run) >= MIN_READINGS]
    if runs:
        longest = max(run[-1][0] - run[0][0] for run in runs)
        peak = max(celsius for run in runs for _, celsius in run)
        yield device, (len(runs), longest, f"{peak:.1f}")


job = Job(mapper=Readings, reducer=excursions)
