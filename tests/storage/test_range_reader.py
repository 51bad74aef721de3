"""A remote file gives the right bytes however it is read, and a piece of text needs few requests."""

import random
from itertools import pairwise
from types import SimpleNamespace

import pytest

from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.text import blocks
from mapmill.storage import StoreError, remote_files
from mapmill.storage.remote_files import RangeReader


def reader_of(data, requests):
    def fetch(start, size):
        requests.append((start, start + size))
        return data[start : start + size]

    return RangeReader(fetch, len(data))


def test_any_mix_of_seeks_reads_and_hints_gives_the_files_bytes(monkeypatch):
    monkeypatch.setattr(remote_files, "_LEAST_READ", 4)
    monkeypatch.setattr(remote_files, "_SCANNED_RANGE", 32)
    chance = random.Random(1)
    data = chance.randbytes(500)
    with reader_of(data, []) as file:
        for _ in range(2000):
            if chance.random() < 0.1:
                file.fetch_ahead(start := file.seek(chance.randrange(500)), start + chance.randrange(1, 300))
            if chance.random() < 0.2:
                file.seek(chance.randrange(520))
            at, size = file.tell(), chance.randrange(70)
            assert file.read(size) == data[at : at + size]


def test_a_range_that_is_fetched_ahead_and_comes_back_short_is_an_error():
    with RangeReader(lambda start, size: b"short", 100) as file:
        file.fetch_ahead(0, 100)
        for _ in range(2):
            with pytest.raises(StoreError, match="and got 5"):
                file.read(10)


def test_a_piece_of_text_is_fetched_once_in_large_ranges(monkeypatch):
    data, requests = b"123456789\n" * 3_000_000, []
    monkeypatch.setattr(blocks, "_open", lambda file: reader_of(data, requests))
    file = SimpleNamespace(path="s3://data/a.txt", name="a.txt", size=len(data))
    found = blocks.read_blocks(Piece(file, 0, 1_000_005, 25_165_825), ReadSettings())
    assert b"".join(block for _, block in found) == data[1_000_010:25_165_830]
    assert requests == list(pairwise([1_000_004, 8 << 20, 16 << 20, 25_165_825 + (32 << 10)]))
