"""Random programs give on columns what they give in the interpreter. MAPMILL_SEEDS=5000 digs deeper."""

import os
import random

import pytest
from programs import Writer, lines, load

from mapmill import Job, MapmillError
from mapmill.columns import column
from mapmill.kernels import kernel
from mapmill.model.context import Context
from mapmill.vectorize import stages
from mapmill.vectorize.meanings import UnsettledError
from mapmill.vectorize.source import UnsupportedError

SEEDS = int(os.environ.get("MAPMILL_SEEDS", 400))


def interpreted(kind, records):
    stage = kind()
    stage.context = Context()
    return [repr(pair) for record in records for pair in stage.map(*record)], stage.context.counters


def raises(kind, record):
    try:
        interpreted(kind, [record])
    except Exception:
        return True
    return False


def on_columns(kind, program, records):
    stage = stages.VectorizedMapper(kind, program)
    stage.context = Context()
    stage.setup()
    try:
        [(keys, values)] = stage.run(*(column(list(side)) for side in zip(*records)))
    except UnsettledError:
        assert not stage.context.counters
        return None
    return [repr(pair) for pair in zip(keys, values)], stage.context.counters


def compare_mapper(seed):
    """Whether the program ran on columns and gave pairs."""
    rng = random.Random(seed)
    source = Writer(rng).mapper()
    kind = load(source)["Step"]
    try:
        program = stages.compile_stage(kind, "map")
    except UnsupportedError:
        return False
    records = list(enumerate(lines(rng, 40)))
    good = [record for record in records if not raises(kind, record)]
    if len(good) < len(records):
        assert on_columns(kind, program, records) is None, f"seed {seed} lost an error\n{source}"
    if not good or (found := on_columns(kind, program, good)) is None:
        return False
    assert found == interpreted(kind, good), f"seed {seed}\n{source}"
    return bool(found[0])


@pytest.mark.parametrize("mode", ["compiled", "python"])
def test_mappers(mode, monkeypatch):
    monkeypatch.setattr(kernel, "mode", mode)
    seeds = range(SEEDS) if mode == "compiled" else range(-SEEDS // 4, 0)
    assert sum(map(compare_mapper, seeds)) > len(seeds) * 0.6


def outcome(job, text, **options):
    try:
        return repr(job.collect(text, workers=1, split_size=300, **options))
    except MapmillError as error:
        return str(error)


@pytest.mark.parametrize("limits", ["roomy", "tiny_limits"])
def test_jobs(limits, monkeypatch, request, capsys):
    monkeypatch.setattr(stages, "SMALLEST_BATCH", 0)
    if limits == "tiny_limits":
        request.getfixturevalue(limits)
    seeds = range(SEEDS // 3) if limits == "roomy" else range(-SEEDS // 8, 0)
    for seed in seeds:
        rng = random.Random(seed)
        source = Writer(rng).job()
        names, text = load(source), lines(rng, 40)
        job = Job(names["mapper"], reducer=names["reducer"], sort_values=rng.random() < 0.1)
        assert outcome(job, text, explain=True) == outcome(job, text, vectorize=False), (
            f"seed {seed}\n{source}"
        )
    said = capsys.readouterr().err
    assert said.count("runs on columns") > len(seeds) * 1.9
    assert said.count("on the map side") > len(seeds) * 0.1
