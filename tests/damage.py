"""What a power cut, a bad disk or a cleaner of temporary files does to a file, and a run to do it to."""

import pytest

from mapmill import Job, JobError, Sum
from mapmill.model.events import TaskFinished
from mapmill.storage import StoreError


def _flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


#: Each gives a file's new content from the old, or None to remove it.
DAMAGES = {
    "removed": lambda data: None,
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "one bit": lambda data: _flipped(data, len(data) // 2),
}


def damage(path, how):
    if (data := DAMAGES[how](path.read_bytes())) is None:
        path.unlink()
    else:
        path.write_bytes(data)


def by_remainder(offset, line):
    yield int(line) % 750, int(line)


def by_last_digit(remainder, total):
    yield remainder % 10, total


def listed(digit, totals):
    yield digit, sum(list(totals))


CHAIN = Job(by_remainder, reducer=listed, reducers=2).then(Job(by_last_digit, reducer=Sum))
NUMBERS = "".join(f"{n}\n" for n in range(1500))
TOTALS = "".join(f"{digit}\t{sum(range(digit, 1500, 10))}\n" for digit in range(10))


def stop_half_way(source, output, step, phase, **options):
    """Leave the chain's scratch folder as a lost store does, after a task of that step and phase."""

    def stop(event):
        if isinstance(event, TaskFinished) and (event.step, event.phase) == (step, phase):
            raise StoreError(None, "it is gone")

    with pytest.raises(JobError, match="it is gone"):
        CHAIN.run(source, output, listeners=[stop], **options)
