"""TF-IDF: how much each word says about each file, in a chain of three steps.

mapmill run examples/patterns/tf_idf.py examples/data/pages -

tf = times in the file / words in the file, and idf = ln(files / files with the word).
Each step regroups the pairs by whatever the next figure is counted over.
"""

import math

from mapmill import Job, Mapper, Reducer, Sum


class WordsInFile(Mapper):
    def map(self, offset, line):
        for word in line.split():
            yield (word, self.context.input_file.as_posix()), 1


def by_file(word_in_file, times):
    word, file = word_in_file
    yield file, (word, times)


def term_frequency(file, counts):
    counts = list(counts)  # Values can be read only once, and these are needed twice.
    length = sum(times for _, times in counts)
    for word, times in counts:
        yield word, (file, times / length)


class Weigh(Reducer):
    """Each word's tf * idf in each file that has it."""

    independent_keys = True

    def reduce(self, word, frequencies):
        frequencies = list(frequencies)
        idf = math.log(len(self.context.input_names) / len(frequencies))
        for file, tf in frequencies:
            yield (word, file), round(tf * idf, 6)


job = (
    Job(mapper=WordsInFile, reducer=Sum, name="count")
    .then(Job(mapper=by_file, reducer=term_frequency, name="tf"))
    .then(Job(reducer=Weigh, name="idf"))
)
