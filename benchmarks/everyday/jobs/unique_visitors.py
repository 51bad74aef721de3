"""How many different users saw each page, with sets as values."""

from mapmill import Job


def visit(_, line):
    fields = line.split("\t")
    if len(fields) == 4:
        yield fields[2], {fields[1]}


def union(page, user_sets):
    users = set()
    for some in user_sets:
        users |= some
    yield page, users


def count(page, user_sets):
    yield page, len(set().union(*user_sets))


job = Job(mapper=visit, combiner=union, reducer=count)
