"""An inverted index as it is usually taught: two jobs, the second reading the first one's folder.

    mapmill run examples/index_dashed.py:count examples/data/pages step1
    mapmill run examples/index_dashed.py:gather step1 -

It goes wrong on a word or file name with a hyphen. `mapmill index` does not.
"""

from mapmill import Job, Mapper


class WordsInFile(Mapper):
    def setup(self):
        self.file = self.context.input_file.name

    def map(self, offset, line):
        for word in line.split():
            yield f"{word}-{self.file}", 1


def total(word_in_file, counts):
    yield word_in_file, sum(counts)


def by_word(offset, line):
    word_in_file, count = line.split("\t")
    word, file = word_in_file.split("-")
    yield word, f"{file}-{count}"


def joined(word, postings):
    yield word, " ".join(postings)


count = Job(mapper=WordsInFile, reducer=total)
gather = Job(mapper=by_word, reducer=joined)
