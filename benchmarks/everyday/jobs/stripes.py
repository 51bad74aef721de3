"""Word co-occurrence by stripes: the three words that most often stand within two places of each word."""

from collections import Counter, defaultdict

from mapmill import Job

WINDOW = 2


def stripes(_, line):
    words = line.lower().split()
    for i, word in enumerate(words):
        stripe = defaultdict(int)
        for other in words[max(0, i - WINDOW) : i] + words[i + 1 : i + 1 + WINDOW]:
            stripe[other] += 1
        yield word, dict(stripe)


def merge(word, stripes):
    total = Counter()
    for stripe in stripes:
        for other, n in stripe.items():
            total[other] += n
    top = sorted(total.items(), key=lambda item: (-item[1], item[0]))[:3]
    yield word, " ".join(f"{other}:{n}" for other, n in top)


job = Job(mapper=stripes, reducer=merge)
