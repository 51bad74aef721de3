"""Hashes of text are `hashlib`'s and `zlib`'s."""

import hashlib
import zlib

import pytest
from comparing import compare

SALT = b"\0\xff"
TEXTS = [("aé水😀" * 50)[:size] for size in range(40)] + ["x" * size for size in (*range(50, 135), 5000)]


@pytest.mark.parametrize("algorithm", [hashlib.md5, hashlib.sha1, hashlib.sha256])
def test_digests_of_every_length(algorithm):
    def mapper(_, text):
        hashed = algorithm(SALT + text.encode("utf-8"))
        digest, digits = hashed.digest(), hashed.hexdigest()
        yield digits, (int(digits, 16) % 1000, int(digits[:8], 16), int(digits[-16:], 16) % (len(text) + 1))
        yield int.from_bytes(digest[:4], "little"), (int.from_bytes(digest, "big") % 2**53, digest[3:5].hex())
        hashed.update(b"more")
        yield hashed.hexdigest()[:12].upper(), (zlib.crc32(text.encode()), zlib.crc32(digest, -len(text)))

    assert not any(compare(mapper, TEXTS))


@pytest.mark.parametrize(
    "use",
    [lambda n: n, lambda n: n % -5, lambda n: n % 0, lambda n: not n, lambda n: n == 0, lambda n: [n] * 0],
)
def test_only_the_remainder_of_a_whole_digest_is_compiled(use):
    def mapper(_, text):
        yield 1, use(int(hashlib.md5(text.encode()).hexdigest(), 16))

    assert all(compare(mapper, ["a"]))
