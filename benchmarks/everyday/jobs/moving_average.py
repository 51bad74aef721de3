"""Each stock's closing price with its 5-day and 20-day moving averages, and which is on top."""

import math
from collections import deque

from mapmill import Job, Mapper, Reducer


class QuoteMapper(Mapper):
    def map(self, key, value):
        parts = value.strip().split(",")
        if len(parts) < 7 or parts[0] == "symbol":
            return
        try:
            close = float(parts[5])
        except ValueError:
            return
        if math.isfinite(close) and close > 0:
            yield parts[0], (parts[1], round(close * 100))


class MovingAverageReducer(Reducer):
    SHORT = 5
    LONG = 20

    def reduce(self, symbol, quotes):
        window = deque(maxlen=self.LONG)
        for day, cents in quotes:
            window.append(cents)
            if len(window) < self.LONG:
                continue
            short_avg = sum(list(window)[-self.SHORT :]) / self.SHORT
            long_avg = sum(window) / self.LONG
            trend = "UP" if short_avg > long_avg else "DOWN"
            yield symbol, f"{day},{cents / 100:.2f},{short_avg / 100:.4f},{long_avg / 100:.4f},{trend}"


job = Job(mapper=QuoteMapper, reducer=MovingAverageReducer, sort_values=True)
