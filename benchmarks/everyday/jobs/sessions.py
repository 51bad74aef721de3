"""Visits in an Apache log: a gap of over half an hour starts a new one."""

import re
from datetime import datetime, timedelta

from mapmill import Job

LOG = re.compile(
    r'(?P<ip>\S+) \S+ \S+ \[(?P<ts>[^\]]+)\] "(?P<method>\S+) (?P<url>\S+) [^"]*" (?P<status>\d+) (?P<size>\d+|-)'
)


def parse(_, line):
    m = LOG.match(line)
    if not m:
        return
    yield m["ip"], (datetime.strptime(m["ts"], "%d/%b/%Y:%H:%M:%S %z"), m["url"])


def sessions(ip, hits):
    start = last = None
    n = 0
    for ts, url in hits:
        if last is not None and ts - last > timedelta(minutes=30):
            yield ip, (start.strftime("%Y-%m-%d %H:%M:%S"), int((last - start).total_seconds()), n)
            start, n = None, 0
        start = start or ts
        last = ts
        n += 1
    yield ip, (start.strftime("%Y-%m-%d %H:%M:%S"), int((last - start).total_seconds()), n)


job = Job(mapper=parse, reducer=sessions, sort_values=True)
