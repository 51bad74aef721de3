"""Headcount and lowest / mean / highest salary per department, from the HR export."""

import csv

import mapmill


class SalaryMapper(mapmill.Mapper):
    def map(self, offset, line):
        # names are "Last, First", so split(",") is no good here
        try:
            row = next(csv.reader([line]))
            dept = row[2].strip().title()
            salary = int(row[5].replace("$", "").replace(",", ""))
            active = row[6] == "active"
        except (IndexError, ValueError):
            self.context.count("hr", "bad rows")
            return
        if active and salary > 0:
            yield dept or "Unknown", salary


def summarise(dept, salaries):
    s = list(salaries)
    avg = sum(s) // len(s)
    yield dept, "n=" + str(len(s)) + " min=" + str(min(s)) + " avg=" + str(avg) + " max=" + str(max(s))


job = mapmill.Job(mapper=SalaryMapper, reducer=summarise)
