"""One file that cannot be split is mapped by many tasks, with the result that one task gives."""

import gzip
import random

import pytest
from support import parts, total, words, write

from mapmill import InputError, Job, Mapper
from mapmill.formats.text import blocks
from mapmill.model.events import PhaseStarted
from mapmill.runtime.backends import executor
from mapmill.runtime.planning import memory
from mapmill.runtime.scheduling import one_large_file

RNG = random.Random(1)
LINES = [f"北京 {RNG.randrange(50)} {n}" for n in range(600)]
TEXT = "".join(line + RNG.choice(["\n", "\r\n", "\r"]) for line in LINES)
CSV = "n;note\n" + "".join(f'{n};"{"a;b" * (n % 3)}{chr(10) * (n % 7) * 40}""x"""\n' for n in range(100))


@pytest.fixture(autouse=True)
def small_blocks_and_no_processes(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    monkeypatch.setattr(executor.JobRequirements, "in_processes", False)
    monkeypatch.setattr(memory, "cores", lambda: 2)


def run(job, source, output, **options):
    """The parts, and how many map tasks there were."""
    seen = []
    result = job.run(source, output, listeners=[seen.append], quiet=True, **options)
    return parts(result.path), next(event.tasks for event in seen if isinstance(event, PhaseStarted)), result


def by_length(offset, record):
    yield len(str(record)) % 3, (offset, repr(record))


@pytest.mark.parametrize("reducers", [0, 2])
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.gz", gzip.compress(f"\ufeff{TEXT}".encode()), {"skip_header": True}),
        ("a.txt", TEXT.encode("gbk"), {"encoding": "gbk"}),
        ("a.txt", TEXT.encode("utf-16"), {"encoding": "auto"}),
        ("a.csv.gz", gzip.compress(CSV.encode()), {"input_format": "csv"}),
    ],
    ids=["gz", "gbk", "auto", "csv"],
)
def test_the_output_is_that_of_one_task(tmp_path, reducers, name, content, options):
    job, source = Job(mapper=by_length, reducers=reducers), write(tmp_path / name, content)
    alone, one, first = run(job, source, tmp_path / "alone", workers=1, **options)
    shared, many, second = run(job, source, tmp_path / "shared", workers=2, **options)
    assert (shared, one) == (alone, 1)
    assert many > 4
    assert second.counters["Files by encoding"] == first.counters["Files by encoding"]


@pytest.mark.parametrize("estimate", [900, 10**5])
def test_a_wrong_estimate_loses_nothing(tmp_path, monkeypatch, tiny_limits, estimate):
    monkeypatch.setattr(one_large_file, "estimate_text_bytes", lambda *_: estimate)
    sources = [write(tmp_path / name, "x") for name in ("first", "last")]
    sources.insert(1, write(tmp_path / "a.txt", TEXT.encode("utf-32") * 4))
    for small in sources[::2]:
        write(small, "x".encode("utf-32"))
    monkeypatch.setattr("mapmill.runtime.scheduling.splitting._SMALLEST_CUT", 100)
    job = Job(mapper=by_length, reducers=0)
    alone = run(job, sources, tmp_path / "alone", workers=1, encoding="utf-32")
    shared = run(job, sources, tmp_path / "shared", workers=2, encoding="utf-32")
    assert shared[0] == alone[0]
    assert shared[1] > alone[1]


def test_a_combiner_gets_the_same_lots_from_any_number_of_workers(tmp_path):
    def tenths(offset, line):
        yield "sum", 0.1 * offset

    job, source = Job(mapper=tenths, combiner=total), write(tmp_path / "a.gz", gzip.compress(TEXT.encode()))
    alone = run(job, source, tmp_path / "alone", workers=1)
    assert run(job, source, tmp_path / "shared", workers=2)[:2] == alone[:2]
    assert alone[1] > 4


def test_a_mapper_with_state_still_sees_the_whole_file(tmp_path):
    class Counting(Mapper):
        lines = 0

        def map(self, offset, line):
            self.lines += 1

        def cleanup(self):
            yield "lines", self.lines

    source = write(tmp_path / "a.gz", gzip.compress(TEXT.encode()))
    assert run(Job(mapper=Counting), source, tmp_path / "out", workers=2)[0] == {
        "part-r-00000": b"lines\t600\n"
    }


def test_errors_name_their_place(tmp_path, monkeypatch):
    job = Job(mapper=words, reducer=total)
    bad = write(tmp_path / "bad.gz", gzip.compress(TEXT.encode() + b"\xff\n" + TEXT.encode()))
    with pytest.raises(InputError, match=r"bad\.gz:601: this is not utf-8"):
        job.run(bad, tmp_path / "out", workers=2)
    monkeypatch.setattr("mapmill.formats.text.unpacking._MOST_SAMPLED_TEXT", 1)
    cut = write(tmp_path / "cut.txt.gz", gzip.compress(RNG.randbytes(140_000).hex("\n", 20).encode())[:-9])
    with pytest.raises(InputError, match="is truncated"):
        Job(mapper=lambda offset, line: None).run(cut, tmp_path / "out", workers=2)
