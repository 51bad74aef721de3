"""On a cluster, scratch also holds the job itself, pages of indexes and lists of runs."""

import fsspec
import pytest
from damage import CHAIN, DAMAGES, NUMBERS, TOTALS, stop_half_way
from stores import contents, litter, on, put

from mapmill import JobError
from mapmill.model.events import JobStarted
from mapmill.runtime.planning import memory


@pytest.fixture
def options(dask, place, request, monkeypatch):
    if "://" not in place:  # Indexes go to scratch in pages. A store would be slow at so many requests.
        request.getfixturevalue("tiny_limits")
        monkeypatch.setattr(memory, "_INDEX_ENTRIES", 1)
    put(f"{place}/in/in.txt", NUMBERS)
    return {"cluster": dask.client, "split_size": 4000, "quiet": True}


def damage_all(place, prefix, how):
    found = {name: data for name, data in contents(place).items() if f"/{prefix}" in name}
    assert found
    for name, data in found.items():
        store, path = fsspec.url_to_fs(f"{place}/{name}")
        store.rm_file(path)
        put(f"{place}/{name}", DAMAGES[how](data))


@pytest.mark.parametrize(
    ("place", "step", "prefix", "how"),
    [
        ("disk", 1, "pages", "one bit"),
        ("disk", 1, "pairs0", "one bit"),
        ("s3", 0, "runs0", "emptied"),
        ("hdfs", 0, "runs0", "cut short"),
    ],
    indirect=["place"],
)
def test_resume_does_damaged_work_again(options, place, step, prefix, how):
    stop_half_way(f"{place}/in", f"{place}/out", step, "map" if step else "reduce", **options)
    damage_all(place, prefix, how)
    damage_all(place, "slots", "zeroed")
    CHAIN.run(f"{place}/in", f"{place}/out", resume=True, **options)
    assert contents(f"{place}/out")["part-r-00000"].decode() == TOTALS
    assert not litter(place)


@on("disk")
def test_a_damaged_copy_of_the_job_is_not_run(options, place):
    def spoil(event):
        if isinstance(event, JobStarted):
            damage_all(place, "job-", "one bit")

    with pytest.raises(JobError, match=r"the job's copy in .* is damaged"):
        CHAIN.run(f"{place}/in", f"{place}/out", listeners=[spoil], **options)
    CHAIN.run(f"{place}/in", f"{place}/out", resume=True, **options)
    assert contents(f"{place}/out")["part-r-00000"].decode() == TOTALS
