"""Word-list sentiment of product reviews, with negation: the three worst-liked products in each category."""

import heapq
import json
import re

from mapmill import Job, Mapper

LEXICON = "great:3 love:3 good:2 nice:1 slow:-1 bad:-2 broken:-3 awful:-3"
NEGATIONS = frozenset({"not", "never", "isn't"})
WORD_RE = re.compile(r"[a-z']+")


class ScoreReviews(Mapper):
    def setup(self):
        self.weights = {}
        for entry in LEXICON.split():
            word, weight = entry.split(":")
            self.weights[word] = int(weight)

    def sentiment(self, text):
        tokens = WORD_RE.findall(text.lower())
        total = 0
        for i, token in enumerate(tokens):
            if token in self.weights:
                sign = -1 if i > 0 and tokens[i - 1] in NEGATIONS else 1
                total += sign * self.weights[token]
        return total

    def map(self, _, line):
        try:
            review = json.loads(line)
        except json.JSONDecodeError:
            self.context.count("reviews", "bad json")
            return
        if review.get("verified") and review.get("reviewText"):
            yield (review.get("category", "unknown"), review["asin"]), self.sentiment(review["reviewText"])


def mean_score(key, scores):
    category, asin = key
    scores = list(scores)
    if len(scores) >= 3:
        yield category, (sum(scores) / len(scores), asin, len(scores))


def worst(category, products):
    for rank, (mean, asin, reviews) in enumerate(heapq.nsmallest(3, products), start=1):
        yield category, (rank, asin, f"{mean:.2f}", reviews)


job = Job(mapper=ScoreReviews, reducer=mean_score).then(Job(reducer=worst))
