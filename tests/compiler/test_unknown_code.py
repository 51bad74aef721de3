"""Programs whose answer changes if their code is skipped, repeated or regrouped."""

import heapq
from collections import Counter
from datetime import date
from functools import partial

import pytest

from mapmill import Job, Mapper, Sum

heapify_max = getattr(heapq, "heapify_max", None) or heapq._heapify_max
counts = None


def both_ways(job, lines):
    """`explain` makes even a small input be compiled."""
    pairs = job.collect(lines, explain=True)
    assert pairs == job.collect(lines, vectorize=False)
    return pairs


def tally(word):
    counts[word] += 1


def test_a_global_that_setup_makes():
    class Words(Mapper):
        def setup(self):
            global counts
            counts = Counter()

        def map(self, _, line):
            for word in line.split():
                tally(word)

        def cleanup(self):
            yield from counts.items()

    assert both_ways(Job(Words, reducer=Sum), ["apple pear apple"] * 999) == [("apple", 1998), ("pear", 999)]


def test_a_helper_behind_partial_that_changes_its_argument():
    def pad(fields, width):
        fields.extend([""] * (width - len(fields)))

    pad_row = partial(pad, width=3)

    def mapper(_, line):
        fields = line.split(",")
        pad_row(fields)
        yield len(fields), 1

    assert both_ways(Job(mapper, reducer=Sum), ["a,b,c", "a"] * 500) == [(3, 1000)]


def test_heapify_max():
    def reducer(key, readings):
        heap = list(readings)
        heapify_max(heap)
        yield key, heap[0]

    job = Job(lambda _, line: [(int(line) % 300, int(line))], reducer=reducer)
    assert both_ways(job, list(map(str, range(900)))) == [(n, 600 + n) for n in range(300)]


def test_a_table_that_holds_itself():
    class Categories(Mapper):
        def setup(self):
            root = {"name": "fruit", "children": []}
            self.nodes = {"apple": {"parent": root}}
            root["children"] += self.nodes.values()

        def map(self, _, line):
            yield self.nodes[line]["parent"]["name"], 1

    assert both_ways(Job(Categories, reducer=Sum), ["apple"] * 999) == [("fruit", 999)]


def test_a_generator_is_not_run_past_the_break():
    def powers_of_two():
        power = 1
        while power < 1 << 200:
            yield power
            power *= 2
        pytest.fail("too many items were drawn")

    def mapper(_, line):
        for bucket in powers_of_two():
            if bucket >= len(line):
                yield bucket, 1
                break

    assert both_ways(Job(mapper, reducer=Sum), ["abc"] * 999) == [(4, 999)]


@pytest.mark.parametrize("digits", range(16, 23))
def test_a_number_with_two_points_is_no_float(digits):
    def mapper(_, line):
        try:
            yield float(line), 1
        except ValueError:
            yield None, 1

    lines = ["1.5"] * 999 + [f".{1:0{digits - 10}}.000000001"]
    assert both_ways(Job(mapper, reducer=Sum), lines) == [(None, 1), (1.5, 999)]


def test_a_sum_that_raises_before_a_return():
    def reducer(key, values):
        total = 0
        try:
            for value in values:
                if value == -1:
                    return
                total += value
        except TypeError:
            yield key, "incomplete"
            return
        yield key, total

    job = Job(lambda _, line: [(line[:3], None if line[3:] == "NA" else int(line[3:]))], reducer=reducer)
    lines = [f"{n:03}1" for n in range(500)] + ["000NA", "000-1"]
    assert both_ways(job, lines)[:2] == [("000", "incomplete"), ("001", 1)]


def test_summing_one_field_of_tuples_that_hold_dates():
    def mapper(_, line):
        try:
            cents = int(line)
        except ValueError:
            cents = 0
        yield "k", (date.fromisoformat("2024-01-01"), cents)

    def reducer(key, sales):
        yield key, sum(cents for _, cents in sales)

    assert both_ways(Job(mapper, reducer=reducer), ["2"] * 999 + ["NA"]) == [("k", 1998)]
