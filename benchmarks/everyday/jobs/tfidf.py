"""TF-IDF: the three most telling words of each document. A line is a document's id, a tab and its text."""

import heapq
import math
from collections import Counter

from mapmill import Job

DOCUMENTS = 1_000_000


def term_frequencies(_, line):
    doc, _, text = line.partition("\t")
    words = text.lower().replace(",", "").replace(".", "").split()
    for word, n in Counter(words).items():
        yield word, (doc, n / len(words))


def weigh(word, postings):
    postings = list(postings)
    idf = math.log(DOCUMENTS / len(postings))
    for doc, tf in postings:
        yield doc, (tf * idf, word)


def keywords(doc, scored):
    yield doc, " ".join(word for _, word in heapq.nlargest(3, scored))


job = Job(mapper=term_frequencies, reducer=weigh).then(Job(reducer=keywords))
