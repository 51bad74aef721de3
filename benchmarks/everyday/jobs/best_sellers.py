"""The five products with the highest mean price in each store, with the built-in reducers."""

from mapmill import Job, Mean, Top


def sale(_, line):
    try:
        _day, _time, store, product, price, _payment = line.split("\t")
        yield (store, product), float(price)
    except ValueError:
        pass


def by_store(key, mean):
    store, product = key
    if mean == mean:
        yield store, (round(mean + 1e-9, 2), product)


job = Job(mapper=sale, reducer=Mean).then(Job(mapper=by_store, reducer=Top(5)))
