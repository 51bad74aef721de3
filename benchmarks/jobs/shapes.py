"""Plain jobs that each lean on one part of the engine. A sale is `customer,city,product,price,quantity`."""

from dataclasses import dataclass

from mapmill import Count, Job, Join, Sum


def by_city_and_product(offset, line):
    _, city, product, _, quantity = line.split(",")
    yield (city, product), int(quantity)


def by_price(offset, line):
    yield float(line.split(",")[3]), 1


@dataclass
class Sale:
    product: str
    quantity: int


def as_objects(offset, line):
    customer, _, product, _, quantity = line.split(",")
    yield customer, Sale(product, int(quantity))


def products_and_units(customer, sales):
    sales = list(sales)
    yield customer, (len({sale.product for sale in sales}), sum(sale.quantity for sale in sales))


def quantities(offset, line):
    fields = line.split(",")
    yield fields[0], int(fields[4])


def by_last_digit(customer, reducers):
    return int(customer[-1]) % reducers


def tagged_customer(offset, line):
    customer, name = line.split(",")
    yield customer, ("name", name)


def tagged_sale(offset, line):
    fields = line.split(",")
    yield fields[0], ("sale", fields[2])


def joined(customer, values):
    _, name = next(values)
    for _, product in values:
        yield name, product


def by_total(customer, total):
    yield total, 1


def by_first_ten(offset, line):
    yield line[:10], line[11:]


tuple_keys = Job(mapper=by_city_and_product, reducer=Sum)
float_keys = Job(mapper=by_price, reducer=Sum)
object_values = Job(mapper=as_objects, reducer=products_and_units)
sorted_values = Job(mapper=quantities, reducer=Join(","), sort_values=True)
partitioner = Job(mapper=quantities, reducer=Sum, reducers=4, partitioner=by_last_digit)
join = Job(
    mapper={"customers.txt": tagged_customer, "sales.txt": tagged_sale}, reducer=joined, sort_values=True
)
chain = Job(mapper=quantities, reducer=Sum).then(Job(mapper=by_total, reducer=Count))
sort = Job(mapper=by_first_ten)
