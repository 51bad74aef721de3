"""Scans of a CSV file's splits, each on its own, find the records that one pass from the start finds."""

import random
from itertools import pairwise

import pytest
from support import write

from mapmill.formats.base import Piece, ReadSettings, even_cuts
from mapmill.formats.csv import splitting
from mapmill.formats.csv.records import Dialect, read_records
from mapmill.formats.csv.splitting import record_starts, scan_split
from mapmill.formats.text import blocks
from mapmill.storage.listing import list_inputs

FIELDS = [
    "a",
    "",
    '""',
    '"x,y"',
    '"two\nlines"',
    '"\n\n\r\n"',
    '"""\n"""',
    '5" nail',
    ' "s\n"',
    '"\n"",""\n"',
]


@pytest.mark.parametrize("seed", range(40))
def test_cuts_are_the_first_records_of_the_splits(tmp_path, monkeypatch, seed):
    rng, settings = random.Random(seed), ReadSettings()
    monkeypatch.setattr(blocks, "BLOCK_BYTES", rng.choice([8, 50, 1 << 20]))
    monkeypatch.setattr(splitting, "_END_BYTES", 1 + seed)
    rows = (",".join(rng.choices(FIELDS, k=3)) + rng.choice(["\n", "\r\n"]) for _ in range(40))
    text = rng.choice(["", "\ufeff"]) + "".join(rows) + '"\n"' * (seed % 2)
    dialect = Dialect(",", skips_spaces=True, quoting=seed % 10 > 0)
    [file] = list_inputs([str(write(tmp_path / "a.csv", text.encode()))], str)
    whole = read_records(Piece(file, 0, 0, file.size), settings, dialect)
    records = [offset for block in whole for offset in block.offsets.tolist()]
    wanted = even_cuts(file, rng.choice([5, 17, 200]))
    expected = {next((offset for offset in records if offset >= cut), 0) for cut in wanted} - {0}
    splits = (Piece(file, 0, *bounds) for bounds in pairwise([0, *wanted, file.size]))
    assert record_starts(scan_split(split, settings, dialect) for split in splits) == sorted(expected)
