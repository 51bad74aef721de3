import dataclasses
import tempfile

import pytest

from mapmill.kernels import kernel
from mapmill.runtime.backends import spares
from mapmill.runtime.planning import memory


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """The temporary folder of this test and of the processes that it starts."""
    folder = tmp_path_factory.mktemp("scratch")
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield folder
    spares.dismiss()


@pytest.fixture(params=["python", "compiled", "checked"])
def every_kernel_mode(request, monkeypatch):
    monkeypatch.setattr(kernel, "mode", request.param)


@pytest.fixture
def tiny_limits(monkeypatch):
    """Limits so small that a few hundred pairs spill, merge in several passes and make long groups."""
    plan_limits = memory.plan_limits
    sizes = {"buffer_bytes": 1500, "block_bytes": 300, "merge_bytes": 700, "batch_bytes": 400}

    def shrunk(*arguments):
        return dataclasses.replace(
            plan_limits(*arguments), keep_bytes=2000, fan_in=3, long_group_bytes=500, **sizes
        )

    monkeypatch.setattr(memory, "plan_limits", shrunk)
