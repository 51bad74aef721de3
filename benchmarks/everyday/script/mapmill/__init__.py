"""What one would write with no engine: one thread, a dict of lists, and the same functions.

It has just enough of mapmill's names for the everyday jobs. Combiners are never run.
"""

import collections
import heapq
import json


class Mapper:
    def setup(self):
        pass

    def map(self, key, value):
        yield key, value

    def cleanup(self):
        pass


class Reducer:
    def setup(self):
        pass

    def reduce(self, key, values):
        yield from ((key, value) for value in values)

    def cleanup(self):
        pass


def Sum(key, values):
    first = next(values)
    yield key, tuple(map(sum, zip(first, *values))) if type(first) is tuple else sum(values, 0 + first)


def Min(key, values):
    yield key, min(values)


def Max(key, values):
    yield key, max(values)


def Count(key, values):
    yield key, sum(1 for _ in values)


def Mean(key, values):
    values = list(values)
    yield key, sum(values) / len(values)


def Top(n):
    return lambda key, values: ((key, value) for value in heapq.nlargest(n, values))


class Context:
    def __init__(self, input_file):
        self.input_file = input_file

    def count(self, group, name, n=1):
        pass


def _apply(step, method, records, context):
    """Run a function, or one new instance of a class, over the records."""
    instance = step() if isinstance(step, type) else Mapper()
    instance.context = context
    call = getattr(instance, method) if isinstance(step, type) else step
    yield from instance.setup() or ()
    for key, value in records:
        yield from call(key, value) or ()
    yield from instance.cleanup() or ()


def _lines(path, kind):
    """(byte offset, line). bytes.splitlines breaks at LF, CRLF and CR, and nowhere else."""
    offset = 0
    for raw in path.read_bytes().splitlines(keepends=True):
        line = raw.rstrip(b"\r\n").decode()
        yield offset, json.loads(line) if kind == "jsonl" else line
        offset += len(raw)


def _field(side):
    return "\t".join(map(str, side)) if isinstance(side, (tuple, list)) else str(side)


class Job:
    def __init__(
        self,
        mapper=Mapper,
        combiner=None,
        reducer=Reducer,
        reducers=1,
        sort_values=False,
        name=None,
        input_format="text",
        output_format="text",
    ):
        self.steps, self.reads, self.writes = [(mapper, reducer, sort_values)], input_format, output_format

    def then(self, second):
        chain = Job(input_format=self.reads, output_format=second.writes)
        chain.steps = self.steps + second.steps
        return chain

    def lines(self, folder):
        files = sorted(file for file in folder.iterdir() if not file.name.startswith("_"))  # As in Hadoop.
        pieces = [(file, _lines(file, self.reads)) for file in files]
        for mapper, reducer, sort_values in self.steps:
            groups = collections.defaultdict(list)
            for file, records in pieces:
                for key, value in _apply(mapper, "map", records, Context(file)):
                    groups[key].append(value[:] if type(value) is list else value)
            calls = (
                (key, iter(sorted(groups[key]) if sort_values else groups[key])) for key in sorted(groups)
            )
            pieces = [(None, list(_apply(reducer, "reduce", calls, Context(None))))]
        for key, value in pieces[0][1]:
            if self.writes == "jsonl":
                yield json.dumps(value, separators=(",", ":"), ensure_ascii=False) + "\n"
            else:
                yield "\t".join(_field(side) for side in (key, value) if side is not None) + "\n"
