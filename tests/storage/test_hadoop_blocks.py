"""Snappy and LZ4 files that are damaged or come from other tools. test_real_hadoop.py has Hadoop's own."""

import pyarrow as pa
import pytest
from reading import pairs
from support import write

from mapmill import InputError

TEXT = "to be\n磨坊\n".encode() * 20


def block(suffix, *pieces):
    codec = "lz4_raw" if suffix == "lz4" else suffix
    chunks = [pa.compress(piece, codec, asbytes=True) for piece in pieces]
    return sum(map(len, pieces)).to_bytes(4) + b"".join(len(chunk).to_bytes(4) + chunk for chunk in chunks)


def lines(path):
    return [line for _, line in pairs(path, "text")]


@pytest.mark.parametrize("suffix", ["snappy", "lz4"])
def test_a_file_that_is_cut_inside_a_block_is_refused(suffix, tmp_path):
    data = block(suffix, TEXT[:8], TEXT[8:])
    assert lines(write(tmp_path / f"a.{suffix}", data + bytes(4) + data)) == ["to be", "磨坊"] * 40
    for cut in range(1, len(data)):
        with pytest.raises(InputError, match=f"a.{suffix} is truncated"):
            lines(write(tmp_path / f"a.{suffix}", data[:cut]))


@pytest.mark.parametrize("suffix", ["snappy", "lz4"])
def test_other_content_is_refused(suffix, tmp_path):
    too_long = (len(TEXT) - 1).to_bytes(4) + block(suffix, TEXT)[4:]
    for data in TEXT, too_long, b"\xff\x06\0\0sNaPpY", b"\0\0\0\5\0\0\0\0":
        with pytest.raises(InputError, match=f"is not in Hadoop's {suffix} format"):
            lines(write(tmp_path / f"a.{suffix}", data))


def test_the_lz4_commands_own_format_is_read_too(tmp_path):
    frame = pa.compress(TEXT, "lz4", asbytes=True)
    assert lines(write(tmp_path / "a.lz4", frame * 2)) == ["to be", "磨坊"] * 40
    for data in frame[:-3], frame + b"not a frame":
        with pytest.raises(InputError, match=r"cannot read .*a\.lz4"):
            lines(write(tmp_path / "a.lz4", data))
