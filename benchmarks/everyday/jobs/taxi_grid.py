"""Taxi rides by pick-up cell of 0.01 degrees: how many, and their median and 90th-percentile distance."""

import statistics
from math import asin, ceil, cos, floor, radians, sin, sqrt

from mapmill import Job

EARTH_RADIUS_M = 6_371_000
CITY = {"south": 40.5, "north": 41.0, "west": -74.3, "east": -73.7}


def in_city(lat: float, lon: float) -> bool:
    return CITY["south"] <= lat <= CITY["north"] and CITY["west"] <= lon <= CITY["east"]


def haversine(start: tuple[float, float], end: tuple[float, float]) -> float:
    lat1, lon1, lat2, lon2 = map(radians, [*start, *end])
    a = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_M * asin(sqrt(a))


def bin_ride(_, line: str):
    try:
        lat1, lon1, lat2, lon2 = (float(x) for x in line.split(",")[2:6])
    except ValueError:
        return
    pickup, dropoff = (lat1, lon1), (lat2, lon2)
    if all(in_city(*point) for point in (pickup, dropoff)):
        yield (floor(lat1 * 100), floor(lon1 * 100)), round(haversine(pickup, dropoff))


def describe(cell, metres):
    metres = sorted(metres)
    p90 = metres[ceil(len(metres) * 9 / 10) - 1]
    yield f"{cell[0] / 100:.2f},{cell[1] / 100:.2f}", (len(metres), f"{statistics.median(metres):.1f}", p90)


job = Job(mapper=bin_ride, reducer=describe)
