"""Bike hire: the trips, total time and longest trip from each station on each day."""

from datetime import datetime, timedelta

from mapmill import Job


def trip(_, line):
    try:
        _id, started, ended, station, _rider = line.split(",")
        start, end = datetime.fromisoformat(started), datetime.fromisoformat(ended)
        length = end - start
    except (ValueError, TypeError):
        return
    if length > timedelta(minutes=1):
        yield (start.date(), station), length


def usage(key, lengths):
    lengths = list(lengths)
    total = sum(lengths, timedelta())
    yield key, (len(lengths), int(total.total_seconds()), max(lengths) // timedelta(minutes=1))


job = Job(mapper=trip, reducer=usage)
