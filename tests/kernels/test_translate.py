"""The translator from kernels to LLVM IR, against Python running the same kernels."""

from __future__ import annotations

import itertools

import numpy as np
import pytest

from mapmill.kernels import kernel as kernels
from mapmill.kernels.kernel import F64, I64, helper, kernel, rare_helper

PRIMES = 2, 3, 5


@helper
def _halves(x: int) -> tuple[int, float]:
    return x // 2, x / 2


@rare_helper
def _depth(x: int) -> int:
    return 1 + _depth(x >> 1) if x > 0 else 0


@kernel
def _arithmetic(a: int, b: int, out: I64, floats: F64) -> int:
    out[0], out[1], out[2], out[3] = a // b, a % b, a // 4, a % 10
    out[4], floats[0] = _halves(a)
    out[5] = (a < b) + (0 < a < b) * 2 + (a and b) + (a or b) + (not a) + (a in PRIMES) + PRIMES[abs(b) % 3]
    out[6] = min(a, b, 1) * max(a, b) + _depth(a) + int(floats[0] * 1.5) + (~a >> 1)
    for i in range(b, a, -2):
        if i == 3:
            continue
        if i < -4:
            break
        out[7] += i
    return -a


@kernel
def _read(values: I64, at: int) -> int:
    return _read_there(values, at)


@rare_helper
def _read_there(values: I64, at: int) -> int:
    return values[at]


@kernel
def _allocates(count: int) -> int:
    return len([0] * count)


def test_compiled_arithmetic_is_pythons(monkeypatch):
    def results(mode):
        monkeypatch.setattr(kernels, "mode", mode)
        for a, b in itertools.product(range(-7, 8), (-3, -1, 2, 7)):
            out, floats = np.zeros(8, np.int64), np.zeros(1)
            yield _arithmetic(a, b, out, floats), out.tolist(), floats.tolist()

    assert list(results("python")) == list(results("compiled")) == list(results("checked"))


@pytest.mark.parametrize("at", [-1, 3])
def test_checked_kernels_notice_an_index_outside_an_array(monkeypatch, at):
    monkeypatch.setattr(kernels, "mode", "checked")
    with pytest.raises(IndexError, match="_read went outside"):
        _read(np.arange(3), at)
    assert _read(np.arange(3), 2) == 2


def test_what_a_kernel_cannot_do_is_refused_with_its_line(monkeypatch):
    monkeypatch.setattr(kernels, "mode", "compiled")
    with pytest.raises(TypeError, match=r"test_translate.py:\d+: a kernel cannot do `\[0\]`"):
        _allocates(1)
