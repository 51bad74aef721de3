"""Denied connections per network owner and port, with a table of address ranges loaded in setup."""

import bisect
import csv
import ipaddress

from mapmill import Job, Mapper


class OwnerMapper(Mapper):
    def setup(self):
        with open(self.context.input_file.parent / "_networks.csv", newline="", encoding="utf-8") as f:
            self.ranges = sorted((int(r["first"]), int(r["last"]), r["owner"]) for r in csv.DictReader(f))
        self.starts = [r[0] for r in self.ranges]

    def owner_of(self, address):
        i = bisect.bisect_right(self.starts, address) - 1
        if i >= 0 and address <= self.ranges[i][1]:
            return self.ranges[i][2]
        return "unknown"

    def map(self, _, line):
        event = dict(item.split("=", 1) for item in line.split() if "=" in item)
        if event.get("action") != "deny":
            return
        try:
            source = int(ipaddress.IPv4Address(event["src"]))
            port = int(event["dport"])
            size = int(event.get("bytes", 0))
        except (KeyError, ValueError):
            self.context.count("firewall", "malformed")
            return
        yield (self.owner_of(source), port), (1, size)


def totals(key, values):
    attempts, sizes = zip(*values)
    yield key, (sum(attempts), sum(sizes))


job = Job(mapper=OwnerMapper, combiner=totals, reducer=totals)
