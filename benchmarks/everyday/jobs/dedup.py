"""The latest event for each id."""

from mapmill import Job


def by_id(_, event):
    yield event["id"], event


def latest(id, events):
    yield None, max(events, key=lambda e: e["ts"])


job = Job(mapper=by_id, reducer=latest, input_format="jsonl", output_format="jsonl")
