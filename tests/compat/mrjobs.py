"""Jobs written for mrjob, which real mrjob and mapmill both run. The variable JOB picks one for mrjob."""

import os
import re
from collections import Counter

from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep

WORD = re.compile(r"[\w']+")


class Count(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield word, 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield word, sum(counts)


class NearlySums(Count):
    """What looks like a plain sum, or is one of numbers that 64 bits do not hold."""

    def mapper(self, _, line):
        for word in line.split():
            yield word, 2**62 if word == "the" else len(word)

    def reducer(self, word, counts):
        """Not the sum."""
        yield word, sum(counts, 1)


class AllHooks(MRJob):
    """Nothing here depends on how the input is split, or on how many reducers there are."""

    def mapper_init(self):
        self.seen = Counter()

    def mapper(self, _, line):
        self.seen.update(WORD.findall(line))
        self.increment_counter("lines, all", "read")
        self.set_status("reading")

    def mapper_final(self):
        yield from self.seen.items()

    def combiner_init(self):
        self.held = []

    def combiner(self, word, counts):
        self.held.append((word, {"n": sum(counts)}))

    def combiner_final(self):
        return self.held

    def reducer_init(self):
        self.lines = []

    def reducer(self, word, counts):
        self.lines.append((word, sum(count["n"] for count in counts)))
        self.increment_counter("words", len(word), 2)

    def reducer_final(self):
        return self.lines


class Kinds(MRJob):
    def mapper(self, _, line):
        reused = []
        for word in line.split():
            reused.append(word)
            yield len(word) * 3, reused
            yield (word[0], len(word)), (word, 0.1 * len(word))
            yield {"k": word[-1]}, len(word) ** 30
            yield None, word.islower()
            yield len(word) / 7 + 0.01, [word, 2.5, None, 7][len(word) % 4]

    def reducer(self, key, values):
        yield repr(key), list(map(repr, values))


class SortedValues(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        for word in line.split():
            yield word[0], len(word) * 3
            yield word[0], word

    def reducer(self, letter, values):
        yield letter, list(values)


class SortedText(SortedValues):
    INTERNAL_PROTOCOL = protocol.ReprProtocol
    OUTPUT_PROTOCOL = protocol.ReprValueProtocol


class Chain(MRJob):
    def steps(self):
        return [
            MRStep(mapper=self.words),
            MRStep(mapper=lambda word, n: [(word.lower(), n)], combiner=self.total, reducer=self.total),
            MRStep(reducer=self.by_count),
            MRStep(combiner=self.same, reducer=self.gather),
            MRStep(mapper=self.swap),
        ]

    def words(self, _, line):
        return [(word, 1) for word in WORD.findall(line)]

    def total(self, word, counts):
        yield word, sum(counts)

    def by_count(self, word, counts):
        yield next(counts), word

    def same(self, key, values):
        return ((key, value) for value in values)

    def gather(self, count, words):
        yield count, sorted(words)

    def swap(self, key, value):
        yield value, key


class Word:
    def __init__(self, text):
        self.text = text


class Pickled(MRJob):
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.PickleProtocol

    def mapper(self, _, line):
        for word in line.split():
            yield (len(word), b"\t\n\\"), Word(word)

    def reducer(self, key, words):
        yield key, " ".join(word.text for word in words)


class Commas:
    def read(self, line):
        key, value = line.decode().split(",", 1)
        return int(key), value

    def write(self, key, value):
        return f"{key},{value}".encode()


class OwnProtocol(MRJob):
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = Commas

    def mapper(self, _, line):
        for word in line.split():
            yield len(word), word

    def reducer(self, length, words):
        for word in words:
            yield length, word


class RawSides(MRJob):
    INPUT_PROTOCOL = protocol.RawProtocol
    OUTPUT_PROTOCOL = protocol.TextProtocol

    def mapper(self, key, value):
        yield key, value
        yield value, key
        yield None, "two\nlines\rof it"


class RawBytes(MRJob):
    INPUT_PROTOCOL = protocol.BytesValueProtocol
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = protocol.BytesProtocol

    def mapper(self, _, line):
        yield line[:2].replace(b"\t", b" "), line[::-1]

    def reducer(self, key, values):
        yield key, b"|".join(values)


class ReducerOnly(MRJob):
    INPUT_PROTOCOL = protocol.TextProtocol
    OUTPUT_PROTOCOL = protocol.JSONValueProtocol

    def reducer(self, key, values):
        yield None, {key: list(values)}


class Settings(MRJob):
    FILES = ("stop.txt#skip.txt",)
    DIRS = ("tables",)
    ARCHIVES = ("more.zip#more",)
    JOBCONF = {"my.job": "job", "my.flag": True, "my.step": "job", "mapred.job.name": "named"}  # noqa: RUF012

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("-n", "--least", type=int, default=1)
        self.add_passthru_arg("--memory", action="store_true")  # Also the name of one of mapmill's flags.
        self.add_file_arg("--extra")

    def steps(self):
        step = MRStep(mapper_init=self.load, mapper=self.words, reducer=self.show, jobconf={"my.step": 1})
        return [step]

    def load(self):
        self.skipped = set()
        for path in "skip.txt", "tables/t.txt", "more/m.txt", self.options.extra:
            with open(path) as file:
                self.skipped.update(file.read().split())

    def words(self, _, line):
        for word in line.split():
            if word not in self.skipped and len(word) >= self.options.least:
                yield word, [jobconf_from_env("map.input.file"), jobconf_from_env("mapreduce.map.input.file")]

    def show(self, word, files):
        names = "my.job", "my.flag", "my.step", "my.line", "mapreduce.job.name", "mapred.task.is.map", "unset"
        settings = [jobconf_from_env(name, "default") for name in names]
        yield word, [next(files), settings, os.environ["GIVEN"], self.options.memory, self.options.extra]


class WholeFiles(MRJob):
    def mapper_raw(self, path, uri):
        with open(path, "rb") as file:
            yield uri, len(file.read())

    def reducer(self, uri, sizes):
        yield uri, sum(sizes)


class Filters(Count):
    def mapper_pre_filter(self):
        return "grep -a e | tr a-z A-Z"

    def combiner_pre_filter(self):
        return "grep -v THE"

    def reducer_pre_filter(self):
        return "grep -v MILL"


class Commands(MRJob):
    def steps(self):
        return [
            MRStep(mapper_cmd="tr -s ' \t' '\n\n'", combiner_cmd="cat", reducer_cmd=["uniq", "-c"]),
            MRStep(mapper=self.parse, reducer=self.most),
        ]

    def parse(self, _, line):
        yield int(line.split()[0]), 1

    def most(self, count, ones):
        yield count, sum(ones)


class Streams(MRJob):
    """Mixes what it writes itself with the pairs that it yields."""

    def mapper(self, _, line):
        yield "line", line
        self.stdout.write(b'"length"\t%d\n' % len(line))

    def mapper_final(self):
        assert self.stdin.read() == b""

    def reducer(self, key, values):
        self.stdout.write(f"{key};".encode())
        yield key, sorted(values)


class OwnLoop(Count):
    def map_pairs(self, pairs, step_num=0):
        for word, count in super().map_pairs(pairs, step_num):
            yield word.upper(), count


if __name__ == "__main__":
    globals()[os.environ["JOB"]].run()
