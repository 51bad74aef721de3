"""A job as one file in scratch, from which a cluster's workers take its plan, side files and modules."""

from __future__ import annotations

import io
import os
import pickle
import sys
import tarfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import cloudpickle

from mapmill.formats import storage
from mapmill.runtime.plan import Plan
from mapmill.runtime.scratch import ScratchFolder


def pack(plan: Plan, modules: Mapping[str, Path]) -> str:
    """`modules` are source files, by their paths below a folder on sys.path. Returns the bundle's path."""
    originals = sorted({path for step in plan.steps for path in step.files.values()})
    inside = {path: f"files/{n}/{os.path.basename(path)}" for n, path in enumerate(originals)}
    steps = [
        replace(step, files={name: inside[path] for name, path in step.files.items()}) for step in plan.steps
    ]
    pickled = cloudpickle.dumps(replace(plan, steps=steps))
    name, file = plan.scratch.create("job")
    with file, tarfile.open(fileobj=file, mode="w|", dereference=True, bufsize=1 << 16) as archive:
        header = tarfile.TarInfo("plan")
        header.size = len(pickled)
        archive.addfile(header, io.BytesIO(pickled))
        for original, place in inside.items():
            archive.add(original, place)
        for place, source in modules.items():
            archive.add(source, f"modules/{place}")
    return plan.scratch.file(name)


def unpack(path: str, nearby: ScratchFolder) -> None:
    with storage.open_file(path, "rb") as file, tarfile.open(fileobj=file, mode="r|") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Missing before Python 3.11.4.
        archive.extractall(nearby.make().path)


def load_plan(nearby: ScratchFolder) -> Plan:
    """Where the job has modules, call it only in a process of the job's own."""
    if os.path.isdir(modules := nearby.file("modules")):
        sys.path.insert(0, modules)
    plan: Plan = pickle.loads(Path(nearby.file("plan")).read_bytes())
    steps = [
        replace(step, files={name: str(Path(nearby.path, place)) for name, place in step.files.items()})
        for step in plan.steps
    ]
    return replace(plan, steps=steps, scratch=replace(plan.scratch, nearby=nearby))
