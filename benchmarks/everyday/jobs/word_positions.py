"""An inverted index with positions: word -> document:position,position;..."""

from collections import defaultdict

from mapmill import Job

STOP_WORDS = set("the of and to a in is that it was for on with as".split())


def positions(_, line):
    doc, _, text = line.partition("\t")
    found = defaultdict(list)
    for i, token in enumerate(text.split()):
        word = token.strip(".,").lower()
        if word and word not in STOP_WORDS:
            found[word].append(i)
    for word, places in found.items():
        yield word, (doc, places)


def postings(word, entries):
    yield word, ";".join(f"{doc}:{','.join(map(str, places))}" for doc, places in sorted(entries))


job = Job(mapper=positions, reducer=postings)
