"""composed.py JOB INPUT OUTPUT: work that takes several runs, each of which reads an earlier one's result."""

import sys

from mapmill import Job, Sum

QUIETLY = {"quiet": True}


def friends(offset, line):
    user, _, listed = line.partition("\t")
    yield int(user), (1.0, [int(friend) for friend in listed.split(",") if friend])


def share_out(user, state):
    rank, links = state
    for link in links:
        yield link, rank / len(links)


def add_up(user, states, shares):
    for _, links in states:
        yield user, (0.15 + 0.85 * sum(shares), links)


def pagerank(source, out, rounds=20):
    one_round = Job(mapper={"states": None, "shares": share_out}, reducer=add_up, cogroup=True)
    ranks = Job(mapper=friends).run(source, **QUIETLY)
    for _ in range(rounds):
        ranks = one_round.run({"states": ranks, "shares": ranks}, **QUIETLY)
    Job(mapper=lambda user, state: [(user, f"{state[0]:.4f}")]).run(ranks, out, **QUIETLY)


def rounds(source, out):
    pagerank(source, out, 100)


def customer(offset, row):
    yield int(row["id"]), row["country"]


def product(offset, row):
    yield int(row["id"]), (row["category"], int(row["cents"]))


def order(offset, row):
    yield int(row["customer"]), (int(row["product"]), int(row["quantity"]))


def with_country(customer, countries, orders):
    for country in countries:
        for product, quantity in orders:
            yield product, (country, quantity)


def with_price(product, products, orders):
    for category, cents in products:
        for country, quantity in orders:
            yield (country, category), cents * quantity


def three_tables(source, out):
    joining = {"cogroup": True, "input_format": "csv"}
    placed = Job(mapper={"customers": customer, "orders": order}, reducer=with_country, **joining).run(
        {"customers": f"{source}/customers.csv", "orders": f"{source}/orders.csv"}, **QUIETLY
    )
    priced = Job(mapper={"products": product, "orders": None}, reducer=with_price, **joining)
    priced.then(Job(reducer=Sum)).run(
        {"products": f"{source}/products.csv", "orders": placed}, out, **QUIETLY
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
