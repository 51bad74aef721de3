"""A JobError has the user's exception as its cause, wherever the task ran."""

import copyreg
import threading

import pytest

from mapmill import Job, JobError, Sum


class RefusedError(Exception):
    def __init__(self, line, why):
        super().__init__(f"{line} is {why}")
        self.line, self.lock = line, threading.Lock()


def refuse(offset, line):
    raise RefusedError(line, "bad")


def cause(job, **options):
    with pytest.raises(JobError) as caught:
        job.collect(["a", "b"], **options)
    return caught.value.__cause__


@pytest.mark.parametrize(
    "options", [{"workers": 1}, {"workers": 1, "max_bad_records": 1}, {"task_timeout": 60}]
)
def test_the_cause_is_of_the_callers_own_class(options):
    found, line = cause(Job(mapper=refuse), **options), "ab"[options.get("max_bad_records", 0)]
    assert (type(found), str(found), vars(found)) == (RefusedError, f"{line} is bad", {"line": line})


def test_built_in_exceptions_keep_their_attributes(monkeypatch):
    # Importing Dask's `distributed` registers a way to pickle exceptions that loses these.
    monkeypatch.setitem(copyreg.dispatch_table, UnicodeDecodeError, lambda error: (ValueError, ()))

    class Opening(Sum):
        def setup(self):
            open("no such file").close()

    missing = cause(Job(reducer=Opening))
    assert (type(missing), missing.filename) == (FileNotFoundError, "no such file")
    undecoded = cause(Job(reducer=lambda key, values: [(key, b"a\xff".decode())]))
    assert (type(undecoded), undecoded.start) == (UnicodeDecodeError, 1)
    assert type(cause(Job(reducers=2, partitioner=lambda key, n: 1 // 0))) is ZeroDivisionError


def test_an_argument_that_does_not_pickle_becomes_text():
    def mapper(offset, line):
        raise ValueError(threading.Lock())

    found = cause(Job(mapper=mapper))
    assert type(found) is ValueError
    assert "_thread.lock" in str(found)
