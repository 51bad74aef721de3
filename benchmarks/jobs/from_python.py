"""from_python.py run|collect|pairs INPUT OUTPUT: the plain word count, called from a script."""

import sys
from pathlib import Path

from mapmill import Job


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(counts)


job = Job(mapper=words, combiner=total, reducer=total)
way, source, out = sys.argv[1:]
if way == "run":
    job.run(source, out)
else:
    with open(source, encoding="utf-8") as lines:
        pairs = job.collect(lines) if way == "collect" else job.run(source, f"{out}.folder").pairs()
    Path(out).write_text("".join(f"{word}\t{count}\n" for word, count in pairs), "utf-8")
