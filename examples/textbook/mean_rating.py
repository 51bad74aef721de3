"""The mean rating of each film that has at least three.

mapmill run examples/textbook/mean_rating.py examples/textbook/data/ratings.csv -
"""

from mapmill import Job


def mapper(offset, line):
    if line.startswith("userId"):
        return
    _user, film, rating, _time = line.strip().split(",")
    yield film, float(rating)


def reducer(film, ratings):
    ratings = list(ratings)
    if len(ratings) >= 3:
        yield film, sum(ratings) / len(ratings)


job = Job(mapper=mapper, reducer=reducer)
