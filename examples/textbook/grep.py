"""The lines that hold some text. There is no reduce phase.

mapmill run examples/textbook/grep.py examples/textbook/data/access.log -
"""

from mapmill import Job

WANTED = "Googlebot"


def mapper(offset, line):
    if WANTED in line:
        yield None, line


job = Job(mapper=mapper, reducers=0)
