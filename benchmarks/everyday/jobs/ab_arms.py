"""An A/B test: events and spending in each arm, with users split by a hash of their id."""

from hashlib import md5

from mapmill import Job


def bucket(user_id, buckets=100):
    return int(md5(user_id.encode()).hexdigest()[:8], 16) % buckets


def mapper(_, line):
    if line.count(",") != 2:
        return
    user, action, cents = line.split(",")
    arm = "treatment" if bucket(user) < 50 else "control"
    yield (arm, action), int(cents)


def reducer(key, amounts):
    n = total = 0
    for amount in amounts:
        n += 1
        total += amount
    yield key, (n, total)


job = Job(mapper=mapper, reducer=reducer)
