"""The most frequent words, in two steps, written for mrjob."""

import heapq

from mrjob.job import MRJob
from mrjob.step import MRStep


class TopWords(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--top", type=int, default=10, help="How many words to keep.")

    def steps(self):
        return [
            MRStep(mapper=self.words, combiner=self.subtotal, reducer=self.total),
            MRStep(reducer=self.most_frequent),
        ]

    def words(self, _, line):
        for word in line.lower().split():
            yield word, 1

    def subtotal(self, word, counts):
        yield word, sum(counts)

    def total(self, word, counts):
        yield None, (sum(counts), word)

    def most_frequent(self, _, totals):
        for count, word in heapq.nlargest(self.options.top, totals):
            yield word, count


if __name__ == "__main__":
    TopWords.run()
