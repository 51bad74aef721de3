"""What a benchmark row is made of. Each file in rows/ has a list called ROWS."""

import os
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
HOME = Path(os.environ.get("MAPMILL_BENCH", Path.home() / ".cache/mapmill-bench"))
SHARED = Path(os.environ.get("MAPMILL_SHARED", ROOT.parent / "shared"))
DATA = HOME / "data"
CORES = os.cpu_count()
#: The interpreter that has the peers installed, and the command under test.
PEER_PYTHON = HOME / "venv/bin/python"
MAPMILL = [sys.executable, "-m", "mapmill"]


def output_lines(out: Path):
    """The lines of an output file, or of an output folder's parts."""
    for part in sorted(out.glob("part-*")) if out.is_dir() else [out]:
        with open(part, "rb") as file:
            yield from file


def unordered(out: Path, normal: Callable[[bytes], bytes] = bytes):
    """The number of lines, and a checksum that ignores their order."""
    count = checksum = 0
    for line in output_lines(out):
        count, checksum = count + 1, checksum + zlib.crc32(normal(line))
    return count, checksum


def made(name: str, make: Callable[[Path], None]) -> Callable[[], Path]:
    """An input that `make` writes the first time it is needed."""

    def path() -> Path:
        if not (DATA / name).exists():
            make(DATA / f"partial-{name}")
            (DATA / f"partial-{name}").rename(DATA / name)
        return DATA / name

    return path


@dataclass(frozen=True)
class Row:
    #: group/job; a row is run when its name contains a word given to race.py.
    name: str
    #: A corpus that `setup` builds, or a function from `made`.
    input: str | Callable[[], Path]
    #: Commands, with {in} and {out}. The first is mapmill's. If there is no {out}, stdout is the output.
    engines: dict[str, list]
    #: From an output to something that must be equal for all engines.
    digest: Callable[[Path], object] = unordered
