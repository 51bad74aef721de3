"""Score customers by recency, frequency and spend, then size each segment."""

import csv
from dataclasses import dataclass
from datetime import date
from functools import reduce

from mapmill import Job, Mapper, Sum

AS_OF = date(2025, 1, 1)
COLUMNS = ("invoice", "customer", "date", "description", "quantity", "unit_price")


@dataclass(frozen=True)
class Activity:
    last_seen: date
    purchases: int
    cents: int

    def merge(self, other: "Activity") -> "Activity":
        return Activity(
            max(self.last_seen, other.last_seen), self.purchases + other.purchases, self.cents + other.cents
        )

    @property
    def segment(self) -> str:
        r = score(-(AS_OF - self.last_seen).days, (-180, -90, -30))
        f = score(self.purchases, (2, 5, 20))
        m = score(self.cents, (2_000, 10_000, 50_000))
        return f"R{r}F{f}M{m}"


def score(value: int, thresholds: tuple[int, ...]) -> int:
    return 1 + sum(value >= threshold for threshold in thresholds)


class ReadInvoices(Mapper):
    def map(self, _, line: str):
        row = dict(zip(COLUMNS, next(csv.reader([line]), [])))
        if not row.get("customer") or row["invoice"].startswith("C"):
            return
        try:
            cents = int(row["quantity"]) * round(float(row["unit_price"]) * 100)
            activity = Activity(date.fromisoformat(row["date"]), 1, cents)
        except (KeyError, ValueError, OverflowError):
            self.context.count("rfm", "malformed")
        else:
            yield row["customer"], activity


def merge(customer: str, activities):
    yield customer, reduce(Activity.merge, activities)


def by_segment(_, activity: Activity):
    yield activity.segment, (1, activity.cents)


job = Job(mapper=ReadInvoices, combiner=merge, reducer=merge).then(Job(mapper=by_segment, reducer=Sum))
