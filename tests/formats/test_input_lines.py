"""Every split size, block size, codec and encoding gives the lines of the clean file."""

import bz2
import codecs
import gzip
import io
import lzma
import random
import sys
import zlib

import numpy as np
import pytest
from reading import batches, pairs, places, values, with_rejections
from support import mapmill, parts, write

from mapmill import Job
from mapmill.formats.text import blocks, lines
from mapmill.formats.text.utf8 import is_utf8
from mapmill.model.errors import InputError
from mapmill.storage import compression

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSORS = {
    "gz": (gzip.compress, gzip.decompress),
    "bz2": (bz2.compress, bz2.decompress),
    "xz": (lzma.compress, lzma.decompress),
    "zst": (zstd.compress, zstd.decompress),
    "deflate": (zlib.compress, zlib.decompress),
}


@pytest.fixture(params=[4, 7, 1 << 20])
def block_bytes(request, monkeypatch):
    for module in blocks, lines:
        monkeypatch.setattr(module, "BLOCK_BYTES", request.param)


def hadoop_lines(data):
    found, offset = [], 0
    for line in data.splitlines(keepends=True):
        text = line.removeprefix(codecs.BOM_UTF8) if not offset else line
        found += [(offset, text.rstrip(b"\r\n").decode())] if text else []
        offset += len(line)
    return found


@pytest.mark.parametrize("seed", range(12))
def test_every_split_size_gives_the_same_lines_offsets_and_places(seed, tmp_path, block_bytes):
    rng = random.Random(seed)
    alphabet = ["\n", "\r", "\r\n", "\r\n", "a", "word ", "中", "😀", "\u2028", "\f", "\x85", "\ufeff", "\0"]
    data = ("\ufeff" * (seed % 2) + "".join(rng.choices(alphabet, k=2 * seed))).encode()
    path, expected = write(tmp_path / "a", data), hadoop_lines(data)
    for size in 1, 2, 3, 5, 11, 1000:
        for together in False, True:
            assert pairs(path, "text", size, together) == expected
            assert places(path, "text", size, together) == list(range(1, len(expected) + 1))
        assert pairs(path, "text", size, skip_header=True) == expected[1:]


def test_files_in_one_batch_keep_their_own_lines(tmp_path, block_bytes):
    contents = ["a\r", "\nb", "\ufeff", "", "\ufeffc\nd", "\r", "e"]
    for number, content in enumerate(contents):
        write(tmp_path / str(number), content)
    expected = [pair for content in contents for pair in hadoop_lines(content.encode())]
    assert pairs(tmp_path, together=True) == expected
    assert places(tmp_path, together=True) == [1, 1, 2, 1, 2, 1, 1]
    assert values(tmp_path, together=True, skip_header=True) == ["b", "d"]


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_members_may_be_cut_anywhere_padded_or_empty(codec, tmp_path, block_bytes):
    data, compress = "\ufeffone\r\n二\rthree".encode(), COMPRESSORS[codec][0]
    members = [compress(data[:2]), compress(data[2:7]), bytes(8), compress(b""), compress(data[7:]), bytes(4)]
    assert pairs(write(tmp_path / f"a.{codec.upper()}", b"".join(members)), "text", 1) == hadoop_lines(data)
    assert pairs(write(tmp_path / f"empty.{codec}", b"")) == []
    assert pairs(write(tmp_path / f"nothing.{codec}", compress(b""))) == []


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_a_truncated_or_damaged_member_is_named(codec, tmp_path):
    member, path = COMPRESSORS[codec][0](b"some text\n" * 9), tmp_path / f"a.{codec}"
    for cut in range(1, len(member)):
        for data in member[:cut], member + member[:cut]:
            with pytest.raises(InputError, match=f"a.{codec} is truncated"):
                pairs(write(path, data))
    for data in b"plain text, though its name says otherwise", member + b"?" + member[1:]:
        with pytest.raises(InputError, match=f"cannot read .*a.{codec}"):
            pairs(write(path, data))


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_compressed_bytes_depend_on_neither_writes_nor_threads(codec, tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "MEMBER_BYTES", 100_000)
    data, results = random.Random(0).randbytes(150_000).hex("\n", 20).encode(), set()
    for step, threads in (1000, 1), (100_000, 2), (len(data), 4):
        file = io.BytesIO()
        compressing = compression.Compressing(file, codec, threads)
        for at in range(0, len(data), step):
            compressing.write(data[at : at + step])
        compressing.finish()
        results.add(file.getvalue())
    [result] = results
    assert COMPRESSORS[codec][1](result) == data
    assert values(write(tmp_path / f"a.{codec}", result)) == data.decode().split("\n")


def test_a_large_compressed_file_is_read_ahead_in_order(tmp_path):
    data = random.Random(0).randbytes(2_000_000).hex("\n", 50)
    packed = gzip.compress(data.encode(), 1)
    assert values(write(tmp_path / "a.gz", packed)) == data.split("\n")
    with pytest.raises(InputError, match="truncated"):
        values(write(tmp_path / "a.gz", packed[:-5]))


@pytest.mark.parametrize("encoding", ["gbk", "gb18030", "utf-16", "utf-16-be", "utf-32", "utf-8-sig", "big5"])
def test_other_encodings(encoding, tmp_path, block_bytes):
    data = "中文 上\r\n\r不\n三 a".encode(encoding)  # In UTF-16, 上 and 不 hold the bytes of LF and CR.
    for path in write(tmp_path / "a", data), write(tmp_path / "a.gz", gzip.compress(data)):
        for size in 1, 5, 100:
            assert values(path, "text", size, encoding=encoding) == ["中文 上", "", "不", "三 a"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "ascii"])
def test_a_bad_byte_has_its_line_and_the_flag_to_try(encoding, tmp_path, block_bytes):
    path = write(tmp_path / "a.txt", b"one\r\ntwo\nb\xffd\r\nfour\n\xe4")
    for size in 1, 4, 100:
        with pytest.raises(InputError, match=rf"a.txt:3: this is not {encoding} text.*--encoding"):
            values(path, "text", size, encoding=encoding)
        good, rejected = with_rejections(path, "text", size, encoding=encoding)
        assert (good, [line for line, _ in rejected]) == (["one", "two", "four"], [3, 5])
        replaced = values(path, "text", size, encoding=encoding, errors="replace")
        assert replaced == ["one", "two", "b\ufffdd", "four", "\ufffd"]


def test_a_skipped_header_need_not_decode(tmp_path):
    assert values(write(tmp_path / "a", b"caf\xe9\nrow\n"), skip_header=True) == ["row"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", ""])
def test_the_line_limit_is_exact_wherever_the_cuts_fall(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 8)
    monkeypatch.setattr(blocks, "LONGEST_LINE", 20)
    for before in range(9):
        fitting = write(tmp_path / "fits", "b" * before + "\r\n" + "x" * 20 + ending + "z" * len(ending))
        too_long = write(tmp_path / "long", "b" * before + "\r\n" + "x" * 21 + ending + "z" * len(ending))
        for size in 1, 7, 100:
            assert values(fitting, "text", size)[1] == "x" * 20
            with pytest.raises(InputError, match="long:2: the line is longer than the limit"):
                values(too_long, "text", size)


def test_an_endless_line_is_refused_without_reading_it(tmp_path):
    write(tmp_path / "a.zst", zstd.compress(b"short\n") + zstd.compress(b"x" * (16 << 20)) * 1000)
    done = mapmill("wordcount", tmp_path / "a.zst", "-", "--memory", "512M", expect=1)
    assert "a.zst:2: the line is longer than the limit of 32.0 MiB" in done.stderr


@pytest.mark.parametrize("name", ["text", "csv", "jsonl", "parquet"])
def test_larger_batches_hold_the_same_records(tmp_path, name):
    rows = [{"id": str(n), "note": f'say "{n}",' * 30} for n in range(14_000)]
    Job(reducers=0, output_format=name).run(rows, tmp_path / "out")
    usual, large = ([*batches(tmp_path / "out", name, batch_scale=scale)] for scale in (1, 3))
    assert len(large) < len(usual)
    read_pairs = [[pair for each in read for pair in zip(each.keys, each.values)] for read in (usual, large)]
    assert read_pairs[0] == read_pairs[1] and len(read_pairs[0]) == len(rows)
    assert pairs(tmp_path / "out", name, split_size=30_000, together=True) == read_pairs[0]


def test_the_check_for_utf8_agrees_with_python(every_kernel_mode):
    rng = random.Random(1)
    edges = b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf3\xf4\xf5\xff"
    valid = 0
    for _ in range(3000):
        character = bytes([rng.choice(edges), *rng.choices(edges[:9], k=rng.randrange(4))])
        data = b"x" * rng.randint(53, 60) + character + rng.choice(["", "y", "中" * 30]).encode()
        valid += (is_valid := data.decode(errors="ignore").encode() == data)
        assert is_utf8(np.frombuffer(data, np.uint8)) == is_valid, data
    assert valid > 200


def test_output_is_utf8_under_any_locale(tmp_path):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "latin-1"}
    path = write(tmp_path / "a", "中文 中文".encode("gbk"))
    assert mapmill("wordcount", path, "-", "--encoding", "gbk", env=locale).stdout == "中文\t2\n"


def test_keyvalue_cuts_at_the_first_separator(tmp_path):
    path = write(tmp_path / "a", "a\tb\tc\nalone\n\tv\n\nk→v→")
    assert pairs(path, "keyvalue", 1) == [("a", "b\tc"), ("alone", ""), ("", "v"), ("", ""), ("k→v→", "")]
    assert pairs(path, "keyvalue:separator=→")[-1] == ("k", "v→")


def test_wholefile_reads_any_line_end_as_lf_and_names_a_bad_byte(tmp_path):
    write(tmp_path / "in/a.txt", "\ufeffone\r\ntwo")
    write(tmp_path / "in/empty", "")
    write(tmp_path / "in/sub/b.gz", gzip.compress("中\n".encode()))
    expected = [("a.txt", "one\ntwo"), ("empty", ""), ("sub/b.gz", "中\n")]
    assert pairs(tmp_path / "in", "wholefile", 1, together=True) == expected
    bad = write(tmp_path / "bad", b"one\rtwo\n\xff")
    assert values(bad, "wholefile:decode=false") == [b"one\rtwo\n\xff"]
    assert values(bad, "wholefile", encoding="latin-1") == ["one\ntwo\nÿ"]
    with pytest.raises(InputError, match=r"bad:3: this is not utf-8"):
        values(bad, "wholefile")
    assert values(bad, "wholefile", errors="replace", skip_header=True) == ["two\n\ufffd"]
    wide = write(tmp_path / "wide", "中\r\n文".encode("utf-16"))
    assert values(wide, "wholefile", encoding="utf-16") == ["中\n文"]
    with pytest.raises(InputError, match=r"bad:3: this is not gbk"):
        values(bad, "wholefile", encoding="gbk", skip_header=True)


def test_keyvalue_needs_a_separator(tmp_path):
    source = write(tmp_path / "a", "k\tv")
    done = mapmill("wordcount", source, "-", "--input-format", "keyvalue:separator=", expect=2)
    assert "separator of keyvalue input cannot be empty" in done.stderr
    assert list(Job(output_format="text:separator=").run(source, tmp_path / "out").pairs()) == [("0k\tv", "")]


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_compressed_output_is_read_back(codec, tmp_path):
    job = Job(input_format="keyvalue", reducers=3)
    result = job.run(write(tmp_path / "a", "k\tv\n"), tmp_path / "out", compress=codec)
    found = {name: COMPRESSORS[codec][1](data) for name, data in parts(result.path).items()}
    assert list(found) == [f"part-r-0000{number}.{codec}" for number in range(3)]
    assert b"".join(found.values()) == b"k\tv\n"
    assert list(result.pairs()) == [("k", "v")]
