# HW1 question 3
import string

from mapmill import Job


def myMap(k, v):
    for w in v.lower().split():
        w = w.strip(string.punctuation)
        if len(w) > 2 and w.isalpha():
            letters = "".join(sorted(w))
            yield (letters, w)


def myReduce(k, vs):
    group = sorted(set(vs))
    # print(k, group)
    if len(group) > 1:
        yield (" ".join(group), len(group))


job = Job(mapper=myMap, reducer=myReduce)
