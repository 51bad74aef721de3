"""A checkout funnel: how many users reach each step in order, by the campaign that first brought them."""

import json
from operator import itemgetter

from mapmill import Job, Sum

STEPS = ["view_item", "add_to_cart", "checkout", "purchase"]


def dig(obj, path, default=None):
    for name in path.split("."):
        if not isinstance(obj, dict) or obj.get(name) is None:
            return default
        obj = obj[name]
    return obj


def parse_event(_, line):
    try:
        event = json.loads(line)
    except json.JSONDecodeError:
        return
    user, ts, name = dig(event, "user.id"), dig(event, "ts"), dig(event, "event.name")
    if user is None or not isinstance(ts, int) or name not in STEPS:
        return
    campaign = dig(event, "context.utm.campaign", default="organic")
    yield str(user), {"ts": ts, "step": STEPS.index(name), "campaign": str(campaign)}


def walk_funnel(user, events):
    events = sorted(events, key=itemgetter("ts"))
    reached = 0
    for event in events:
        if event["step"] == reached:
            reached += 1
    for i, step in enumerate(STEPS[:reached], 1):
        yield (events[0]["campaign"], i, step), 1


job = Job(mapper=parse_event, reducer=walk_funnel).then(Job(reducer=Sum))
