"""Join orders to their customers in the mapper. The customers must fit in memory; nothing is shuffled.

mapmill run examples/patterns/map_side_join.py examples/patterns/data/orders.txt -
"""

from pathlib import Path

from mapmill import Job, Mapper


class LookUpCustomer(Mapper):
    """Each order with its customer's name."""

    def setup(self):
        table = self.context.file("customers.txt").read_text(encoding="utf-8-sig")
        self.names = dict(line.split(",") for line in table.splitlines())

    def map(self, offset, line):
        order, customer, product, kilos = line.split(",")
        if customer in self.names:
            yield self.names[customer], (order, product, int(kilos))
        else:
            self.context.count("Join", "Orders with no customer")


job = Job(mapper=LookUpCustomer, reducers=0, files=[Path(__file__).parent / "data" / "customers.txt"])
