"""Each station's hottest day and total rain for each year, with a dataclass for a reading."""

from dataclasses import dataclass
from datetime import date

from mapmill import Job


@dataclass
class Reading:
    day: date
    temperature: float
    rain: int | None


def parse(_, line):
    try:
        station, day, temperature, rain = line.split(",")
        reading = Reading(date.fromisoformat(day), float(temperature), int(rain) if rain else None)
    except ValueError:
        return
    yield (station, reading.day.year), reading


def summarise(key, readings):
    readings = list(readings)
    hottest = max(readings, key=lambda r: (r.temperature, r.day))
    rain = sum(r.rain for r in readings if r.rain is not None)
    yield key, (hottest.day, hottest.temperature, rain)


job = Job(mapper=parse, reducer=summarise)
