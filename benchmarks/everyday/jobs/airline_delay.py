"""Average arrival delay and share of late flights, per airline."""

from mapmill import Job, Mapper, Reducer

CARRIER = 3
ARR_DELAY = 8
CANCELLED = 10


class DelayMapper(Mapper):
    def map(self, key, value):
        if key == 0:  # header
            return
        cols = value.split(",")
        if len(cols) > CANCELLED and cols[CANCELLED] != "1":
            delay = cols[ARR_DELAY]
            if delay not in ("NA", ""):
                try:
                    yield cols[CARRIER].upper(), (int(delay), 1)
                except ValueError:
                    pass


class DelayReducer(Reducer):
    LATE = 15

    def reduce(self, key, values):
        total = 0
        n = 0
        late = 0
        for minutes, one in values:
            total += minutes
            n += one
            if minutes > self.LATE:
                late = late + 1
        yield key, f"{total / n:.3f}\t{100 * late / n:.1f}%\t{n}"


job = Job(mapper=DelayMapper, reducer=DelayReducer, name="airline delay")
