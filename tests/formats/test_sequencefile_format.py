import random
import struct
import zlib

import pyarrow as pa
import pytest
from reading import batches, pairs, read_back, written
from support import write

from mapmill.formats import SequenceFileOutput
from mapmill.formats.sequencefile import input, output
from mapmill.model.errors import InputError, JobError

LAYOUTS = [
    ("block", None),
    *((layout, codec) for layout in ("record", "block") for codec in SequenceFileOutput.codecs),
]
MARKER = bytes(range(16))


def text(data):
    return bytes([len(data)]) + data


def header(key, value, codec=None, in_blocks=False):
    """Written out from the format's description, with one pair of metadata."""
    names = [text(b"org.apache.hadoop.io." + name) for name in (key, value, b"compress." + (codec or b""))]
    flags = bytes([bool(codec), in_blocks]) + (names[2] if codec else b"")
    return b"SEQ\6" + names[0] + names[1] + flags + struct.pack(">i", 1) + text(b"k") + text(b"v") + MARKER


def record(key, value):
    return struct.pack(">ii", len(key) + len(value), len(key)) + key + value


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(output, "SYNC_BYTES", 200)
    monkeypatch.setattr(output, "BLOCK_BYTES", 200)
    monkeypatch.setattr(input, "BLOCK_BYTES", 150)


@pytest.mark.parametrize(("layout", "codec"), LAYOUTS)
def test_any_chunks_and_any_splits(layout, codec, tmp_path, small_blocks):
    rng = random.Random(0)
    rows = [("中" * rng.choice([0, 1, 50, 100]), b"\xff" * rng.randrange(30)) for _ in range(20)]
    [data] = {written(f"sequencefile:compression={layout}", rows, size, codec) for size in (1, 7, 100)}
    path = write(tmp_path / "a", data)
    for size in 1 if codec in (None, "deflate") else 50, 333, 1 << 20:
        assert pairs(path, "sequencefile", size) == rows
    assert len(list(batches(path, "sequencefile", 100))) > 3


@pytest.mark.parametrize("codec", [None, "gz"])
def test_every_writable(codec, tmp_path, every_kernel_mode):
    columns = {
        "Text": ["", "x" * 127, "x" * 128, "é" * 40_000],
        "BytesWritable": [b"", b"\0\xff"],
        "LongWritable": [-(2**63), 2**63 - 1],
        "IntWritable": [-(2**31), 2**31 - 1],
        "DoubleWritable": [0.1, -float("inf")],
        "FloatWritable": [0.5],
        "BooleanWritable": [True, False],
        "NullWritable": [None, None],
    }
    for name, values in columns.items():
        rows = list(zip(values, values))
        assert repr(read_back(SequenceFileOutput(name, name), rows, tmp_path, codec=codec)) == repr(rows)
        assert (name.encode() in written("sequencefile", rows)) == (
            name not in ("IntWritable", "FloatWritable")
        )
    assert read_back("sequencefile", [], tmp_path, codec=codec) == []


def test_the_bytes_of_a_plain_file():
    data = written("sequencefile:value_class=IntWritable", [("é", -2), ("x" * 128, 1)])
    assert data.startswith(
        b"SEQ\6\x19org.apache.hadoop.io.Text\x20org.apache.hadoop.io.IntWritable" + bytes(6)
    )
    assert data[85:] == record(b"\2\xc3\xa9", b"\xff\xff\xff\xfe") + record(
        b"\x8f\x80" + b"x" * 128, b"\0\0\0\1"
    )


def snappy(data):
    chunks = [pa.compress(half, "snappy", asbytes=True) for half in (data[:1], data[1:]) if half]
    return struct.pack(">i", len(data)) + b"".join(struct.pack(">i", len(chunk)) + chunk for chunk in chunks)


@pytest.mark.parametrize(("codec", "compress"), [(b"DefaultCodec", zlib.compress), (b"SnappyCodec", snappy)])
def test_files_put_together_by_the_description(codec, compress, tmp_path):
    sync, seven = b"\xff" * 4 + MARKER, struct.pack(">q", 7)
    by_record = header(b"Text", b"LongWritable", codec) + (record(text(b"a"), compress(seven)) + sync) * 2
    block = sync + b"\1" + b"".join(text(compress(buffer)) for buffer in (b"\2", text(b"a"), b"\x08", seven))
    by_block = header(b"Text", b"LongWritable", codec, True) + block + sync + block + sync
    for data in by_record, by_block:
        for size in 1, 1000:
            assert pairs(write(tmp_path / "a", data), "sequencefile", size) == [("a", 7)] * 2


def test_a_sequencefile_inside_another_does_not_mislead_a_split(tmp_path, small_blocks):
    rows = [(number, b"x" * 90) for number in range(9)]
    rows = [rows[0], (1, written("sequencefile", rows)), *rows]
    assert pairs(write(tmp_path / "a", written("sequencefile", rows)), "sequencefile", 40) == rows


def test_text_that_is_not_utf8(tmp_path):
    path = write(
        tmp_path / "a", written("sequencefile:key_class=Text", [(b"\xe4\xb8", 1), (b"\xad", 2), (b"a", 3)])
    )
    assert pairs(path, "sequencefile:decode=false")[0] == (b"\xe4\xb8", 1)
    assert pairs(path, "sequencefile", errors="replace") == [("\ufffd", 1), ("\ufffd", 2), ("a", 3)]
    assert pairs(path, "sequencefile", reject=lambda *_: None) == [("a", 3)]
    with pytest.raises(InputError, match=r"a, byte \d+: this Text is not UTF-8"):
        pairs(path, "sequencefile")


@pytest.mark.parametrize("codec", [None, "gz"])
def test_a_truncated_file_is_named(codec, tmp_path):
    data = written("sequencefile", [("key", "value")], codec=codec)
    body = len(written("sequencefile", [], codec=codec))
    for cut in {*range(1, len(data))} - {body, body + 20 * bool(codec)}:  # There, a file may end.
        with pytest.raises(InputError, match="cut is truncated"):
            pairs(write(tmp_path / "cut", data[:cut]), "sequencefile")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"plain text\n", "not a SequenceFile"),
        (header(b"Text", b"MapWritable"), "it uses MapWritable"),
        (header(b"Text", b"Text", b"LzoCodec"), "it uses compress.LzoCodec"),
        (header(b"Text", b"IntWritable") + record(b"\0", b"12345"), "wrong size for IntWritable"),
        (header(b"Text", b"Text") + record(b"\5ab", b"\0"), "wrong size for Text"),
        (header(b"Text", b"Text") + b"\xff" * 30, "damaged at byte"),
    ],
)
def test_what_cannot_be_read(data, message, tmp_path):
    with pytest.raises(InputError, match=message):
        pairs(write(tmp_path / "a", data), "sequencefile")


@pytest.mark.parametrize(
    ("given", "values", "message"),
    [
        ("sequencefile", [1, "a"], "LongWritable and Text"),
        ("sequencefile", [1, 2**63], "has 64 bits"),
        ("sequencefile:value_class=IntWritable", [1, 2**31], "has 32 bits"),
        ("sequencefile:value_class=IntWritable", [1, 1.5], "IntWritable cannot hold 1.5"),
    ],
)
def test_values_that_do_not_fit(given, values, message):
    for size in 1, 2:
        with pytest.raises(JobError, match=message):
            written(given, [("k", value) for value in values], size)
