"""Seeded, made-up inputs for the textbook jobs. Each function yields lines without end."""

import datetime
import itertools
import random

AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/120.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) Mobile/15E148",
    "Mozilla/5.0 (X11; Linux x86_64; rv:121.0) Gecko/20100101 Firefox/121.0",
    "curl/8.4.0",
] * 8 + ["Mozilla/5.0 (compatible; Googlebot/2.1)"]


def skewed(rng, count):
    """A number below `count`; small ones are the most common."""
    return int(count * rng.random() ** 3)


def access_log(rng, scale):
    start = datetime.datetime(2024, 3, 1)
    statuses = [200] * 16 + [301, 304, 304, 404, 404, 500]
    for tick in itertools.count():
        when = (start + datetime.timedelta(seconds=tick * 10_000 // scale)).strftime("%d/%b/%Y:%H:%M:%S")
        for _ in range(4):
            visitor, status = skewed(rng, 20 * scale), rng.choice(statuses)
            address = f"10.{visitor >> 16}.{visitor >> 8 & 255}.{visitor & 255}"
            query = f"?ref={rng.randrange(1000)}" if rng.random() < 0.2 else ""
            request = f"GET /articles/{skewed(rng, scale)}.html{query} HTTP/1.1"
            size = "-" if status == 304 else rng.randrange(200, 90_000)
            yield f'{address} - - [{when} +0000] "{request}" {status} {size} "-" "{rng.choice(AGENTS)}"'


def weather(rng, scale):
    while True:
        date = f"{2020 - skewed(rng, min(scale, 120))}{rng.randint(1, 12):02}{rng.randint(1, 28):02}"
        tenths = 9999 if rng.random() < 0.02 else round(rng.gauss(110, 90))
        head = f"0029{rng.randrange(10**6):06}99999{date}06004+64333+023450FM-12+000599999V0202701N0159"
        yield f"{head.ljust(87, '9')}{tenths:+05}{rng.choice('1111111259')}+99999102001ADDGF108991"


def phones(rng, scale):
    for number in itertools.count(1):
        site = "\twww.example.com" if rng.random() < 0.6 else ""
        flows = f"{rng.randrange(10_000)}\t{rng.randrange(100_000)}"
        address = f"192.168.{rng.randrange(256)}.{rng.randrange(256)}"
        yield f"{number}\t{13_000_000_000 + 7919 * skewed(rng, 10 * scale)}\t{address}{site}\t{flows}\t200"


def ratings(rng, scale):
    yield "userId,movieId,rating,timestamp"
    for row in itertools.count():
        film = skewed(rng, 3 * scale) + 1
        yield f"{row // 100 + 1},{film},{rng.randint(1, 10) / 2},{10**9 + rng.getrandbits(29)}"


def purchases(rng, scale):
    items, payments = ["Books", "Garden", "Music", "Pet Supplies", "Toys"], ["Cash", "Card", "Voucher"]
    for row in itertools.count():
        when = f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}\t{rng.randint(9, 17):02}:{row % 60:02}"
        cost = "n/a" if row % scale == 2 else rng.randrange(50_000) / 100
        store = f"Store {rng.randrange(min(scale, 100))}"
        yield f"{when}\t{store}\t{rng.choice(items)}\t{cost}\t{rng.choice(payments)}"


def write(path, lines_of, size=210_000_000, scale=10_000):
    """`scale` sets how many different keys there are."""
    lines = lines_of(random.Random(1), scale)
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        while size > 0:
            size -= file.write(next(lines) + "\n")
