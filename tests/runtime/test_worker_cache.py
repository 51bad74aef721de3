"""context.cached loads a thing once in each worker, and never keeps it for another job."""

import os

import pytest

from mapmill import Job, Mapper


@pytest.mark.parametrize("workers", [1, 2])
def test_each_worker_loads_once(tmp_path, workers):
    log = tmp_path / "loads"

    def load():
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        return os.getpid()

    class Loader(Mapper):
        def setup(self):
            self.loaded_by = self.context.cached("model", load)

        def map(self, _, line):
            yield line, self.loaded_by == os.getpid()

    files = {f"{number:02}.txt": [f"{number:02}"] for number in range(30)}
    for _ in range(2):
        assert Job(mapper=Loader).collect(files, workers=workers) == [
            (line, True) for [line] in files.values()
        ]
        loads = log.read_text().split()
        assert len(loads) == len(set(loads)) == workers
        log.unlink()
