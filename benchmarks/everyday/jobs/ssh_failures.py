"""Addresses that keep failing to log in over SSH: failures, users tried, and whether one got in."""

import re
from collections import Counter
from enum import Enum
from typing import NamedTuple

from mapmill import Job

MIN_FAILURES = 5
LOGIN = re.compile(
    r"sshd\[\d+\]: (?P<outcome>Accepted|Failed) (?:password|publickey) for (?:invalid user )?"
    r"(?P<user>\S+) from (?P<ip>[\d.]+) port \d+"
)


class Outcome(Enum):
    ACCEPTED = "Accepted"
    FAILED = "Failed"


class Attempt(NamedTuple):
    user: str
    outcome: Outcome


def parse(_, line: str):
    if match := LOGIN.search(line):
        yield match["ip"], Attempt(user=match["user"], outcome=Outcome(match["outcome"]))


def assess(ip: str, attempts):
    failed: Counter[str] = Counter()
    accepted: set[str] = set()
    for attempt in attempts:
        if attempt.outcome is Outcome.FAILED:
            failed[attempt.user] += 1
        else:
            accepted.add(attempt.user)
    if failed.total() < MIN_FAILURES:
        return
    favourite, _ = min(failed.items(), key=lambda item: (-item[1], item[0]))
    verdict = "BREACH" if accepted & failed.keys() else "blocked"
    yield ip, (failed.total(), len(failed), favourite, verdict)


job = Job(mapper=parse, reducer=assess)
