"""NumPy's arrays and numbers give compiled, bit for bit, what they give in the interpreter."""

import random

import numpy as np
import pytest
from comparing import compare
from programs import load
from test_jobs import explained, job_of, mapper_of

pytestmark = pytest.mark.filterwarnings("error")


def reasons_for(body, values, role="mapper"):
    return compare(load(f"def function(key, x):\n    {body}")["function"], values, role)


def test_sums_of_every_length_round_as_numpys_do():
    rng = np.random.default_rng(0)
    vectors = [rng.normal(size=n) * 10.0 ** rng.integers(-3, 9, n) for n in (*range(1, 280), 1000, 8192)]
    body = "yield x.sum(), (x.mean(), x.std(), np.median(x), x.argmin(), x[1:].sum(), sum(x), x.round(2))"
    assert not any(reasons_for(body, vectors))
    reasons_for(body, [rng.normal(size=30_000)])  # Versions of NumPy differ here.


def test_a_matrix_is_added_by_rows_and_by_columns():
    rng = np.random.default_rng(0)
    matrices = [rng.normal(size=(rows, width)) for rows in (1, 3, 20, 200) for width in (1, 2, 9, 150)]
    body = "yield x.shape, (x.sum(0), x.sum(1), x.std(axis=0), np.linalg.norm(x - x[0], axis=1), x.argmin(1))"
    assert not any(reasons_for(body, matrices))


@pytest.mark.parametrize(
    "result", ["x * 1e308", "x / 0", "x[0] / 0", "x[0] // 0", "np.sqrt(-x)", "x * 2**62", "x[:0].mean()"]
)
def test_what_numpy_warns_of_or_wraps_falls_back(result):
    body = f"try:\n        yield 1, {result}\n    except Exception:\n        yield 2, 2"
    assert all(reasons_for(body, [np.array([4, 5])]))


def test_other_settings_fall_back():
    with np.errstate(under="raise"):
        assert all(reasons_for("yield 1, x * 1e-300", [np.array([1e-300])]))


def test_an_array_of_another_type_falls_back_alone():
    reasons = reasons_for("yield 1, x + x", [np.ones(2), np.ones(2, np.float32), np.ones(3), np.ones(2, int)])
    assert list(map(bool, reasons)) == [False, True, False, True]


def test_comparisons_give_numpys_bools():
    assert not any(reasons_for("yield x[0] < 2, (int(x[1] == 2), 0 < x[0] < 1, not x[0] > 1)", [np.ones(2)]))
    assert all(reasons_for("yield 1, (x[0], 1) < (2, 1)", [np.ones(2)]))


def test_k_means_runs_natively():
    source = mapper_of(
        "point = np.array(line.split(), dtype=float)\n"
        "yield np.argmin([((point - centre) ** 2).sum() for centre in CENTRES]), (point, 1)"
    )
    source += (
        "def reducer(key, values):\n    total, count = np.zeros(3), 0\n    for point, n in values:\n"
        "        total += point\n        count += n\n"
        "    yield key, (total / count, total.max(), total.tolist())"
    )
    rng = random.Random(0)
    lines = [f"{rng.random()} {rng.gauss(0, 2)} {rng.randrange(9)}" for _ in range(300)]
    assert explained(job_of(source), lines).count("runs natively on all") == 2


@pytest.mark.parametrize("change", ["row = CENTRES[0]\nrow += 1", "np.asarray(WEIGHTS)[1:][0] = offset"])
def test_changing_a_global_array_is_left_to_the_interpreter(change):
    job = job_of(mapper_of(f"{change}\nyield CENTRES[0].sum(), WEIGHTS.sum()"))
    assert "is interpreted" in explained(job)
