"""Join orders to their customers in the reducer. Both tables may be of any size.

mapmill run examples/patterns/reduce_side_join.py examples/patterns/data/{customers,orders}.txt -

Each table has a mapper of its own, which keys its rows by customer and tags them with their table.
"customer" sorts ahead of "order", so the reducer gets the name first and need not hold the orders.
"""

from mapmill import Job, Reducer


def customers(offset, line):
    customer, name = line.split(",")
    yield (customer, "customer"), ("customer", name)


def orders(offset, line):
    order, customer, product, kilos = line.split(",")
    yield (customer, "order"), ("order", (order, product, int(kilos)))


class JoinOrders(Reducer):
    """Each order with its customer's name."""

    independent_keys = True

    def reduce(self, key, rows):
        name = None
        for table, row in rows:
            if table == "customer":
                name = row
            elif name is not None:
                yield name, row
            else:
                self.context.count("Join", "Orders with no customer")


job = Job(mapper={"customers*": customers, "orders*": orders}, reducer=JoinOrders, group_by=1)
