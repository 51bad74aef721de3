"""Weekly retention: of the users first seen in a week, how many came back 1, 2, ... weeks later."""

import datetime as dt
from collections import defaultdict

from mapmill import Job


def monday_of(timestamp):
    day = dt.datetime.fromtimestamp(timestamp, tz=dt.UTC).date()
    return day - dt.timedelta(days=day.weekday())


def user_weeks(_, line):
    try:
        user, timestamp, *rest = line.split("|")
        week = monday_of(int(timestamp))
    except (ValueError, OverflowError, OSError):
        return
    if user and not user.startswith("test_"):
        yield user, week


def weeks_since_first(user, weeks):
    weeks = set(weeks)
    cohort = min(weeks)
    for week in sorted(weeks):
        yield cohort.isoformat(), (week - cohort).days // 7


def cohort_table(cohort, offsets):
    active = defaultdict(int)
    for offset in offsets:
        active[offset] += 1
    for offset, users in sorted(active.items()):
        yield cohort, (f"week {offset}", users, f"{100 * users / active[0]:.1f}")


job = Job(mapper=user_weeks, reducer=weeks_since_first).then(Job(reducer=cohort_table))
