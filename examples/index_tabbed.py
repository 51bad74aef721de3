"""The same index with `---` in the key, sorted postings, and a colon between them.

mapmill run examples/index_tabbed.py:count examples/data/pages step1
mapmill run examples/index_tabbed.py:gather step1 -
"""

from mapmill import Job, Join, Mapper, Sum


class WordsInFile(Mapper):
    def setup(self):
        self.file = self.context.input_file.name

    def map(self, offset, line):
        for word in line.split():
            yield f"{word}---{self.file}", 1


def by_word(offset, line):
    word, file_and_count = line.split("---")
    yield word, file_and_count


count = Job(mapper=WordsInFile, reducer=Sum)
gather = Job(mapper=by_word, reducer=Join(":"), sort_values=True)
