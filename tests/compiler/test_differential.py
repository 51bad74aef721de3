"""Random programs give compiled what they give in the interpreter."""

import random

import pytest
from comparing import compare, seeds
from programs import Writer, lines, load

from mapmill import Job, MapmillError
from mapmill.model.context import Context


def native_share(seed, numpy_share=0):
    rng = random.Random(seed)
    source = Writer(rng, numpy_share).mapper()
    stage = load(source)["Step"]()
    stage.context = Context()
    try:
        reasons = compare(stage.map, lines(rng, 40), context=stage.context)
    except Exception as error:
        error.add_note(f"seed {seed}\n{source}")
        raise
    return reasons.count(None) / len(reasons)


def test_mappers():
    shares = list(map(native_share, seeds(40)))
    assert sum(shares) > len(shares) * 0.5  # The others have rare values, or make mistakes.


@pytest.mark.filterwarnings("error")  # A record for which NumPy warns must fall back.
def test_mappers_with_numpy():
    shares = [native_share(seed, 0.5) for seed in seeds(24)]
    assert sum(shares) > len(shares) * 0.2  # Most fall back whole, so a small sample would mislead.


def outcome(job, text, **options):
    try:
        return repr(job.collect(text, workers=1, split_size=300, **options))
    except MapmillError as error:
        return str(error)


@pytest.mark.parametrize("limits", ["roomy", "tiny_limits"])
def test_jobs(limits, request, capsys):
    if limits == "tiny_limits":
        request.getfixturevalue(limits)
    for seed in seeds(12):
        rng = random.Random(f"{limits}{seed}")
        source = Writer(rng).job()
        names, text = load(source), lines(rng, 40)
        job = Job(names["mapper"], reducer=names["reducer"], sort_values=rng.random() < 0.1)
        assert outcome(job, text, explain=True) == outcome(job, text, vectorize=False), (
            f"seed {seed}\n{source}"
        )
    assert capsys.readouterr().err.count("runs natively") > len(seeds(12))
