"""Build a Bloom filter of film ids for each rounded rating, and report how full each one is."""

import hashlib
from collections.abc import Iterator

from mapmill import Job, Mapper, Reducer

BITS = 1 << 20
HASHES = 3


def positions(item: str) -> Iterator[int]:
    digest = hashlib.md5(item.encode("utf-8")).hexdigest()
    h1, h2 = int(digest[:8], 16), int(digest[8:16], 16)
    for i in range(HASHES):
        yield (h1 + i * h2) % BITS


class HashMapper(Mapper):
    def map(self, _, line):
        try:
            film, rating, _votes = line.split("\t")
            stars = int(float(rating) + 0.5)
        except (ValueError, OverflowError):
            self.context.count("bloom", "skipped")
            return
        yield stars, list(positions(film))


class FilterReducer(Reducer):
    def setup(self):
        self.size = BITS // 8

    def reduce(self, stars, values):
        bits = bytearray(self.size)
        films = 0
        for indexes in values:
            films += 1
            for index in indexes:
                bits[index // 8] |= 1 << (index % 8)
        ones = sum(bin(byte).count("1") for byte in bits)
        yield stars, (films, ones, f"{(ones / BITS) ** HASHES:.8f}")


job = Job(mapper=HashMapper, reducer=FilterReducer)
