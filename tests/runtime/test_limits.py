"""A container's limits count, in both versions of Linux's control groups."""

import pytest
from support import write

from mapmill.runtime.planning import memory


@pytest.mark.parametrize(
    ("own_group", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000"}, 16),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("4:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "100000"}, 16),
        # Docker mounts the container's own group as the root.
        ("4:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_a_cpu_quota_limits_the_cores(tmp_path, monkeypatch, own_group, files, expected):
    for name, text in files.items():
        write(tmp_path / name, f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", write(tmp_path / "own", f"{own_group}\n"))
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_machine", lambda: (16, 1 << 30))
    assert memory.cores() == expected
