"""A job as one file in scratch, from which a cluster's workers take its plan, side files and modules."""

from __future__ import annotations

import io
import os
import pickle
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

from mapmill import storage
from mapmill.columns import pickling
from mapmill.model.checksums import checksum
from mapmill.model.errors import DamagedScratchError
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.shuffle.spool import Stored


class _Summing:
    """Passes bytes on to a file, and keeps their size and checksum."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size, self.checksum = file, 0, 0

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.size, self.checksum = self.size + len(data), checksum(data, self.checksum)


def pack(plan: Plan, modules: Mapping[str, Path]) -> Stored:
    """`modules` are source files, by their paths below a folder on sys.path."""
    originals = sorted({path for step in plan.steps for path in step.files.values()})
    inside = {path: f"files/{n}/{os.path.basename(path)}" for n, path in enumerate(originals)}
    steps = [
        replace(step, files={name: inside[path] for name, path in step.files.items()}) for step in plan.steps
    ]
    pickled = pickling.dumps(replace(plan, steps=steps))
    name, file = plan.scratch.create("job")
    summing = _Summing(file)
    with (
        file,
        tarfile.open(
            fileobj=cast(BinaryIO, summing), mode="w|", dereference=True, bufsize=1 << 16
        ) as archive,
    ):
        header = tarfile.TarInfo("plan")
        header.size = len(pickled)
        archive.addfile(header, io.BytesIO(pickled))
        for original, place in inside.items():
            archive.add(original, place)
        for place, source in modules.items():
            archive.add(source, f"modules/{place}")
    return Stored(plan.scratch.file(name), 0, summing.size, summing.checksum)


def unpack(bundle: Stored, local_scratch: ScratchFolder) -> None:
    """The bundle is copied and checked first, so that nothing is unpacked from a damaged one."""
    folder = local_scratch.make().path
    with storage.open_file(bundle.file, "rb") as file, tempfile.TemporaryFile(dir=folder) as copy:
        shutil.copyfileobj(file, summing := _Summing(cast(BinaryIO, copy)))
        if (summing.size, summing.checksum) != (bundle.size, bundle.checksum):
            raise DamagedScratchError(f"the job's copy in {bundle.file} is damaged")
        copy.seek(0)
        with tarfile.open(fileobj=copy, mode="r|") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Missing before Python 3.11.4.
            archive.extractall(folder)


def load_plan(local_scratch: ScratchFolder) -> Plan:
    """This puts the job's modules on sys.path, so a job that has any must call it in its own process."""
    if os.path.isdir(modules := local_scratch.file("modules")):
        sys.path.insert(0, modules)
    plan: Plan = pickle.loads(Path(local_scratch.file("plan")).read_bytes())
    steps = [
        replace(
            step, files={name: str(Path(local_scratch.path, place)) for name, place in step.files.items()}
        )
        for step in plan.steps
    ]
    return replace(plan, steps=steps, scratch=replace(plan.scratch, local_scratch=local_scratch))
