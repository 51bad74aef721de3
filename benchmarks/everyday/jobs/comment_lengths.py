"""Median and standard deviation of comment length by hour of day, from a forum's XML dump."""

import math
import re
from datetime import datetime

from mapmill import Job

ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')


def xml_to_dict(line):
    return dict(ATTRIBUTE.findall(line))


def mapper(_, line):
    row = xml_to_dict(line)
    if "CreationDate" not in row or "Text" not in row:
        return
    try:
        created = datetime.strptime(row["CreationDate"], "%Y-%m-%dT%H:%M:%S.%f")
    except ValueError:
        return
    yield created.hour, len(row["Text"])


def reducer(hour, values):
    lengths = list(values)
    lengths.sort()
    n = len(lengths)
    if n % 2 == 0:
        median = (lengths[n // 2 - 1] + lengths[n // 2]) / 2.0
    else:
        median = float(lengths[n // 2])
    mean = sum(lengths) / n
    squares = 0.0
    for x in lengths:
        squares += (x - mean) * (x - mean)
    deviation = math.sqrt(squares / (n - 1)) if n > 1 else 0.0
    yield hour, f"{median:.1f}\t{deviation:.3f}"


job = Job(mapper=mapper, reducer=reducer)
