"""Join orders to their customers in the reducer. Both tables may be of any size.

mapmill run examples/patterns/reduce_side_join.py examples/patterns/data/{customers,orders}.txt -

Each table has a mapper of its own, which keys its rows by customer. With `cogroup=True`, the reducer gets a
list from each mapper. The last list may be larger than memory, so the orders come last.
"""

from mapmill import Job, Reducer


def customers(offset, line):
    customer, name = line.split(",")
    yield customer, name


def orders(offset, line):
    order, customer, product, kilos = line.split(",")
    yield customer, (order, product, int(kilos))


class JoinOrders(Reducer):
    """Each order with its customer's name."""

    def reduce(self, customer, names, orders):
        if not names:
            self.context.count("Join", "Orders with no customer", len(orders))
        for name in names:
            for order in orders:
                yield name, order


job = Job(mapper={"customers*": customers, "orders*": orders}, reducer=JoinOrders, cogroup=True)
