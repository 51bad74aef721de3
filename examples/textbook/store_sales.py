"""Each store's takings. Lines that cannot be read are counted and left out.

mapmill run examples/textbook/store_sales.py examples/textbook/data/purchases.tsv -
"""

from mapmill import Job, Mapper


class Sales(Mapper):
    def map(self, offset, line):
        try:
            _date, _time, store, _item, cost, _payment = line.strip().split("\t")
            yield store, float(cost)
        except ValueError:
            self.context.count("sales", "bad lines")


def reducer(store, costs):
    total = 0
    for cost in costs:
        total += cost
    yield store, f"{total:.2f}"


job = Job(mapper=Sales, reducer=reducer)
