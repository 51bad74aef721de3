"""Share out the memory budget. The constants come from benchmarks/memory.py."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path

from mapmill.model.errors import UsageError
from mapmill.model.options import Options, show_size
from mapmill.model.records import record

MIB = 1 << 20
SMALLEST_BUDGET = 256 * MIB
_DRIVER = 110 * MIB  # Python, NumPy, LLVM and the plan.
_WORKER_PROCESS = 85 * MIB
STORE_CLIENT = 110 * MIB  # In each process: the library behind a URL, and what it buffers.
ARROW = 40 * MIB
_BATCHES = 55 * MIB  # What a task's current batches and their temporaries take.
_MOST_BATCH_SCALE = 4
_SMALLEST_TASK = _BATCHES + 25 * MIB
#: Sorting a full buffer takes this many times its size, and merging as many times its blocks.
_PEAK_FACTOR = 5
LARGEST_TASK = 128 * MIB  # Of input, so that a retry is cheap and progress shows.
_SMALLEST_BLOCK = 64 << 10
_INDEX_ENTRIES = 20_000
_WIDER_FAN_IN = 4  # Up to 512, with which one merge pass serves 262,144 runs.
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@record
class Limits:
    """The sizes that keep a job within its memory budget. None of them can change the job's output."""

    budget: int
    workers: int
    #: How much a task gathers before it sorts and spills.
    buffer_bytes: int
    #: How much of their output all finished tasks together may keep in memory.
    keep_bytes: int
    #: The most runs that are merged at once, and how much of them a merge holds.
    fan_in: int
    merge_bytes: int
    compressing_threads: int = 1
    #: How many times larger a mapper's batches may be. The Python between two batches holds the GIL.
    batch_scale: int = 1
    block_bytes: int = 256 << 10
    batch_bytes: int = 1 * MIB
    long_group_bytes: int = 4 * MIB
    #: The most that one task reduces, where a partition's keys may be shared out.
    range_bytes: int = 32 * MIB
    #: Whether each read of scratch is a request to another machine.
    counts_requests: bool = False
    #: Whether tasks run on other machines, so that no data may pass through the driver.
    on_cluster: bool = False
    #: On a cluster, how many pages each of a task's long indexes is cut into. See `paging`.
    index_cuts: int = 0

    @property
    def read_ahead_bytes(self) -> int:
        return 2 * self.buffer_bytes

    @property
    def encoding_threads(self) -> int:
        """For Parquet, and for small files. Idle workers keep their memory, so a thread needs a margin."""
        return min(self.compressing_threads, 1 + self.budget // (512 * MIB))

    def block_size(self, run_bytes: int, parts: int) -> int:
        """Each reducer reads about one block of each run in vain. On a cluster, smaller blocks save that."""
        if not self.on_cluster:
            return self.block_bytes
        return min(max(run_bytes // (16 * parts), _SMALLEST_BLOCK), self.block_bytes)

    @property
    def compiled_bytes(self) -> int:
        """The most that compiled code may build for one record, and the most output that it may hold."""
        return self.buffer_bytes * 3 // 2

    def whole_group_bytes(self, is_compiled: bool) -> int:
        """A longer group is read in parts, which only the interpreter can do."""
        return max(self.long_group_bytes, self.buffer_bytes // 2 * is_compiled)


def check_budget(options: Options) -> None:
    if options.memory and options.memory < SMALLEST_BUDGET:
        raise UsageError(f"{show_size(options.memory)} of memory is too little: give at least 256M")


def _budget(options: Options) -> int:
    return options.memory or max(_available() // 2, SMALLEST_BUDGET)


def check_room_to_read(options: Options, reader_bytes: int, label: str) -> None:
    if reader_bytes and (needed := _DRIVER + ARROW + reader_bytes) > _budget(options):
        raise UsageError(
            f"{label} has too many columns or row groups for {show_size(_budget(options))} of memory: "
            f"give --memory {-(-needed // (64 * MIB)) * 64}M or more"
        )


def plan_limits(
    options: Options, in_processes: bool, libraries: int, reader_bytes: int = 0, input_bytes: int = 0
) -> Limits:
    """Each process needs `libraries` for the likes of PyArrow, and each task `reader_bytes` for its input."""
    budget = _budget(options)
    overhead = reader_bytes + (_WORKER_PROCESS + libraries if in_processes else 0)
    free = budget * 7 // 8 - _DRIVER - libraries  # malloc holds on to some freed memory.
    workers = max(1, min(options.workers or cores(), free // (overhead + _SMALLEST_TASK)))
    spare = max(free - workers * (overhead + _SMALLEST_TASK), 0)
    # If most runs will go to disk anyway, the memory is better spent on making them longer.
    keep_bytes = min(spare // (2 if input_bytes < spare else 8), 16 * MIB if in_processes else spare)
    working = _SMALLEST_TASK - _BATCHES + (spare - keep_bytes) // workers
    # The largest batches fall out of the caches, so they pay only where many threads would wait for the GIL.
    wanted_scale = 1 if in_processes else min(max(workers // 2, 2), _MOST_BATCH_SCALE)
    batch_scale = min(wanted_scale, 1 + working // (3 * _BATCHES))
    working -= (batch_scale - 1) * _BATCHES
    # A larger buffer would only fall out of the processor's caches.
    buffer_bytes = min(working // _PEAK_FACTOR, 256 * MIB)
    fan_in, merge_bytes = min(buffer_bytes // Limits.block_bytes, 128), min(buffer_bytes // 2, 16 * MIB)
    # Each block has a fixed cost. Few workers make few runs, so a merge has room for larger blocks.
    block_bytes = max(min(merge_bytes // (4 * workers), buffer_bytes // fan_in), Limits.block_bytes)
    sizes = buffer_bytes, keep_bytes, fan_in, merge_bytes
    return Limits(budget, workers, *sizes, workers, batch_scale, block_bytes)


def for_few_requests(limits: Limits) -> Limits:
    """Merge many runs at once. The merge may take half of a task's memory, and reading ahead the rest."""
    block_bytes = min(limits.block_bytes, Limits.block_bytes)
    most_runs = max(limits.buffer_bytes // (2 * block_bytes), limits.fan_in)
    fan_in = min(limits.fan_in * _WIDER_FAN_IN, most_runs)
    return replace(limits, fan_in=fan_in, block_bytes=block_bytes, counts_requests=True)


def for_cluster(limits: Limits, slots: int, input_bytes: int) -> Limits:
    """A cluster's limits, from those of one worker. The driver's index stays small for any input."""
    tasks = max(4 * slots, input_bytes // LARGEST_TASK)
    cuts = max(_INDEX_ENTRIES // tasks, 1)
    # Few runs are merged at once in any case, so they can have large blocks, which cost less to pack.
    has_few_runs = 4 * tasks <= limits.fan_in
    return replace(
        replace(limits, counts_requests=True) if has_few_runs else for_few_requests(limits),
        workers=slots,
        compressing_threads=1,
        keep_bytes=0,
        range_bytes=1024 * MIB,
        on_cluster=True,
        index_cuts=cuts,
    )


def _machine() -> tuple[int, int]:
    """The cores that this process may run on, and the bytes of memory."""
    if sys.platform == "linux":  # Importing psutil would take a twentieth of a small job's time.
        return len(os.sched_getaffinity(0)), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import psutil

    process = psutil.Process()
    usable = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    return usable, psutil.virtual_memory().total


def cores() -> int:
    """How many cores this process may use, given its affinity and any container's CPU quota."""
    usable = _machine()[0]
    quotas = [text.split() for text in _cgroup_values("cpu.max")]  # Version 2 has both numbers in one file.
    quotas += map(
        list, zip(_cgroup_values("cpu.cfs_quota_us", "cpu"), _cgroup_values("cpu.cfs_period_us", "cpu"))
    )
    # A group with no quota has "max" or -1.
    return min([usable, *(-(-int(quota) // int(period)) for quota, period in quotas if quota.isdigit())])


def _available() -> int:
    limits = _cgroup_values("memory.max") + _cgroup_values("memory.limit_in_bytes", "memory")
    return min([_machine()[1], *(int(text) for text in limits if text.isdigit())])


def _cgroup_values(name: str, controller: str = "") -> list[str]:
    """A setting of this process's Linux control group and of each one above it."""
    values = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            for folder in (Path(group), *Path(group).parents):
                setting = Path(_CGROUP_ROOT, controller, *folder.parts[1:], name)
                if setting.exists():
                    values.append(setting.read_text().strip())
    return values
