"""Clean a CRM export: tidy names, phones and dates, count the rejects, and keep each address's newest row."""

import csv
import re
from datetime import datetime

from mapmill import Job, Mapper, Reducer

EMAIL = re.compile(r"[a-z0-9._+-]+@[a-z0-9-]+(\.[a-z0-9-]+)+")
DATE_FORMATS = ("%Y-%m-%d", "%m/%d/%Y", "%d %b %Y")
MISSING = {"", "n/a", "null", "-"}


class Rejected(Exception):
    pass


def clean_name(raw):
    if "," in raw:
        last, first = raw.split(",", 1)
        raw = first + " " + last
    return " ".join(part.capitalize() for part in raw.split())


def clean_phone(raw):
    digits = re.sub(r"\D", "", raw)
    if len(digits) == 11 and digits.startswith("1"):
        digits = digits[1:]
    return f"{digits[:3]}-{digits[3:6]}-{digits[6:]}" if len(digits) == 10 else "unknown"


def clean_date(raw):
    for fmt in DATE_FORMATS:
        try:
            return datetime.strptime(raw, fmt).date().isoformat()
        except ValueError:
            continue
    raise Rejected("bad date")


class Clean(Mapper):
    def map(self, offset, line):
        try:
            row = [cell.strip() for cell in next(csv.reader([line]), [])]
            if len(row) != 5:
                raise Rejected("wrong number of columns")
            name, email, phone, company, updated = row
            email = email.lower()
            if not EMAIL.fullmatch(email):
                raise Rejected("bad email")
            if company.lower() in MISSING:
                self.context.count("filled in", "company")
                company = "unknown"
            record = (clean_date(updated), clean_name(name), clean_phone(phone), company)
        except (Rejected, csv.Error) as reason:
            self.context.count("rejected", str(reason))
        else:
            yield email, record


class Newest(Reducer):
    def reduce(self, email, records):
        records = list(records)
        if len(records) > 1:
            self.context.count("rejected", "duplicate", len(records) - 1)
        yield email, max(records)


job = Job(mapper=Clean, reducer=Newest)
