"""Compare with Hadoop 3.5 itself, on its local runner."""

import gzip
import os
import random
import shlex
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import pytest
import reading
from support import FRAMEWORK, ROOT, mapmill, parts, run, shared, total, words, write

from mapmill import Job
from mapmill.compat.settings import read_settings
from mapmill.compat.streaming.java import double_text
from mapmill.compat.streaming.job import Streaming
from mapmill.formats import SequenceFileOutput

pytestmark = pytest.mark.xdist_group("hadoop")
LIB = "org.apache.hadoop.mapred.lib."
EXAMPLES = ROOT / "examples/streaming"


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory):
    """Runs commands of Reference.java in one JVM, and returns what they print."""
    jars = os.environ.get("MAPMILL_HADOOP_JARS")
    if not jars or not shutil.which("javac"):
        pytest.skip("needs Java and Hadoop's jars: see .ci/setup/hadoop.sh")
    classes = tmp_path_factory.mktemp("classes")
    path = os.pathsep.join(map(str, [classes, *Path(jars).glob("*.jar")]))
    run(["javac", "-d", classes, "-cp", path, Path(__file__).with_name("Reference.java")])

    def commands(*lines, **options):
        text = "".join("\t".join(map(str, line)) + "\n" for line in lines)
        java = ["java", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={tempfile.gettempdir()}", "-cp", path]
        return run([*java, "Reference"], input=text, **options).stdout.splitlines()

    return commands


def defines(conf):
    return [f"-D{name}={value}" for name, value in conf.items()]


@pytest.mark.parametrize("reducers", [1, 7])
def test_books_give_the_same_parts_and_counters(hadoop, tmp_path, reducers):
    with tarfile.open(shared("data/books.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    books, conf = tmp_path / "books", {"mapreduce.job.reduces": reducers}
    counters = dict(map(str.split, hadoop(["wordcount", *defines(conf), books, tmp_path / "hadoop"])))
    expected = parts(tmp_path / "hadoop")
    assert len(expected) == reducers
    assert len(counters) == 4

    result = Job(words, combiner=total, reducer=total).run(books, tmp_path / "ours", conf=conf, quiet=True)
    assert parts(tmp_path / "ours") == expected
    assert {name: str(result.counters[FRAMEWORK][name]) for name in counters} == counters

    mapmill("wordcount", books, tmp_path / "built-in", *defines(conf))
    assert parts(tmp_path / "built-in") == expected

    scripts = ["-mapper", EXAMPLES / "mapper.py", "-reducer", EXAMPLES / "reducer.py"]
    mapmill("stream", *defines(conf), "-input", books, "-output", tmp_path / "streamed", *scripts)
    assert parts(tmp_path / "streamed") == {name.replace("-r-", "-"): part for name, part in expected.items()}


def compare(hadoop, folder, source, cases):
    """Each case is (settings for both, settings for Hadoop alone, the Streaming arguments that they mean)."""
    hadoop(
        *(
            ["identity", *defines(conf | classes), source, folder / f"hadoop{number}"]
            for number, (conf, classes, _) in enumerate(cases)
        )
    )
    for number, (conf, _, arguments) in enumerate(cases):
        settings = read_settings([], [word[2:] for word in defines(conf)])
        arguments = {"input_format": "KeyValueTextInputFormat"} | arguments
        job = Streaming(
            reducers=int(settings.get("mapred.reduce.tasks", 1)), conf=settings, **arguments
        ).job()
        job.run(source, folder / f"ours{number}", quiet=True)
        expected = parts(folder / f"hadoop{number}")
        assert any(expected.values())
        assert parts(folder / f"ours{number}") == expected, conf


def test_key_field_partitioner(hadoop, tmp_path):
    rng = random.Random(1)
    pieces = [b"", b"a", b"bc", b"hello", "é".encode(), "磨坊".encode(), "😀".encode(), b"\xff", b"x\xe7\xa3"]
    keys = {b".".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(600)}
    source = write(tmp_path / "keys", b"".join(key + b"\tv\n" for key in sorted(keys, key=lambda k: k[::-1])))
    common = {"mapred.reduce.tasks": 7, "map.output.key.field.separator": "."}
    specs = ["-k1,1", "-k2", "-k1,2", "-k3,3 -k1,1", "-k1.2,1.4", "-k 2.2,3.1", "-k2.3,2", "-k4,9", "-k1,1nr"]
    confs = [{}, {"num.key.fields.for.partition": 2}]
    confs += [{"mapred.text.key.partitioner.options": spec} for spec in specs]
    name = LIB + "KeyFieldBasedPartitioner"
    cases = [(common | conf, {"mapred.partitioner.class": name}, {"partitioner": name}) for conf in confs]
    compare(hadoop, tmp_path, source, [*cases, (common, {}, {})])


def test_key_field_comparator(hadoop, tmp_path):
    rng = random.Random(2)
    numbers = ["0", "1", "9", "10", "-1", "-10", "-9.5", "-9.25", "0.5", "0.25", "12.125", "-0.5"]
    numbers += ["0.1", "0.10000000000000000001", "123456789012345678901234567890", "-0.10000000000000000001"]
    texts = ["a", "ab", "B", "é", "磨坊", "a b", "zz"]
    keys = {f"{rng.choice(numbers)},{rng.choice(texts)},{rng.choice(numbers)}" for _ in range(600)}
    source = write(tmp_path / "keys", "".join(f"{key}\tv\n" for key in sorted(keys, key=lambda k: k[::-1])))
    # Hadoop leaves ties in any order, so the last spec of each settles them.
    specs = ["-r", "-k1,1n -k1", "-k3,3nr -k2,2 -k1", "-k2,2r -k1,1n -k3n", "-nr -k1,1 -k3,3 -k2,2r"]
    specs += ["-k2.2,2.3 -k1r", "-k3,3rn -k1,2"]
    common = {
        "mapreduce.job.output.key.comparator.class": LIB + "KeyFieldBasedComparator",
        "mapreduce.map.output.key.field.separator": ",",
        "mapreduce.job.reduces": 2,
    }
    cases = [(common | {"mapreduce.partition.keycomparator.options": spec}, {}, {}) for spec in specs]
    compare(hadoop, tmp_path, source, cases)


def test_aggregate(hadoop, tmp_path):
    rng = random.Random(3)
    values = {
        "LongValueSum": lambda: rng.randint(-(10**12), 10**12),
        "longvaluemax": lambda: rng.randint(-99, -1),
        "LongValueMin": lambda: rng.randint(1, 99),
        # Sums of these are exact, so Hadoop's order of values does not show.
        "DoubleValueSum": lambda: rng.randint(-8, 8) * 2.0 ** rng.choice([-14, -12, 0, 26]),
        "StringValueMax": lambda: rng.choice(["a", "Z", "😀", "ｚ"]),
        "StringValueMin": lambda: rng.choice(["b", "😀", "ｚ"]),
        "UniqValueCount": lambda: rng.choice("abcdef"),
        "ValueHistogram": lambda: rng.choice(["a", "b", "c\t3", "d\t10"]),
    }
    lines = [f"{kind}:id:{rng.randrange(25)}\t{make()}\n" for kind, make in values.items() for _ in range(70)]
    source = write(tmp_path / "pairs", "".join(lines))
    classes = {"mapred.reducer.class": LIB + "aggregate.ValueAggregatorReducer"}
    compare(hadoop, tmp_path, source, [({"mapred.reduce.tasks": 3}, classes, {"reducer": "aggregate"})])


def test_records_and_their_offsets(hadoop, tmp_path):
    text = b"\xef\xbb\xbfk1=v\r\n\nk2\rk3=\xff=\xfe\n=k4\tx\nlast"
    source = write(tmp_path / "lines", text)
    by_offset = {"mapreduce.job.output.key.class": "org.apache.hadoop.io.LongWritable"}
    by_offset["mapred.input.format.class"] = "org.apache.hadoop.mapred.TextInputFormat"
    separators = {"key.value.separator.in.input.line": "=", "mapred.textoutputformat.separator": "::"}
    cases = [
        ({"mapred.reduce.tasks": 0, "mapred.map.tasks": 1}, by_offset, {"input_format": "TextInputFormat"}),
        ({"mapred.reduce.tasks": 2}, by_offset, {"input_format": "TextInputFormat"}),
        (separators | {"mapred.reduce.tasks": 0, "mapred.map.tasks": 1}, {}, {}),
    ]
    compare(hadoop, tmp_path, source, cases)


@pytest.mark.parametrize(
    ("codec", "decompress"), [("GzipCodec", gzip.decompress), ("DefaultCodec", zlib.decompress)]
)
def test_compressed_parts_have_the_same_names_and_content(hadoop, tmp_path, codec, decompress):
    source = write(tmp_path / "words", "to be or\nnot to be\n")
    conf = {"mapred.output.compress": "true"}
    conf["mapred.output.compression.codec"] = f"org.apache.hadoop.io.compress.{codec}"
    hadoop(["wordcount", *defines(conf), source, tmp_path / "hadoop"])
    mapmill("wordcount", source, tmp_path / "ours", *defines(conf))
    ours, theirs = (
        {name: decompress(data) for name, data in parts(tmp_path / who).items()} for who in ("ours", "hadoop")
    )
    assert ours == theirs != {}


def test_xml_settings(hadoop, tmp_path, monkeypatch):
    def xml(name, *properties):
        inner = "".join(f"<property><name>{key}</name>{rest}</property>" for key, rest in properties)
        return write(tmp_path / name, f"<?xml version='1.0'?><configuration>{inner}</configuration>")

    monkeypatch.setenv("SET", "here")
    monkeypatch.setenv("EMPTY", "")
    final = "<value>first</value><final>true</final>"
    first = xml("a.xml", ("kept", final), ("forced", final), (" plain ", "<value>first</value>"))
    second = xml(
        "b.xml",
        *((key, "<value> second 磨 </value>") for key in ("kept", "plain")),
        (
            "mapred.job.name",
            "<value>${plain}/${env.SET}/${env.UNSET:-x}/${env.EMPTY:-y}/${env.EMPTY-z}</value>",
        ),
        ("stops", "<value>${kept}${unknown}${kept}</value>"),
        ("own", "<value>${own}${kept}</value>"),
    )
    names = ["kept", "forced", "plain", "mapred.job.name", "stops", "own"]
    printed = hadoop(["get", "-conf", first, "-conf", second, "-Dforced=a=b", *names])
    settings = read_settings([first, second], ["forced=a=b"])
    assert [settings[name] for name in names] == printed


# Each writable: a random value, and how Reference.java reads and prints it.
WRITABLES = {
    "Text": (
        lambda rng: "a磨\t😀\n"[: rng.randrange(6)] * rng.randrange(40),
        lambda text: text.encode().hex(),
    ),
    "IntWritable": (lambda rng: rng.randrange(-(2**31), 2**31), str),
    "LongWritable": (lambda rng: rng.randrange(-(2**63), 2**63), str),
    "DoubleWritable": (lambda rng: rng.randint(-999, 999) * 2.0 ** rng.randint(-16, 20), double_text),
    "BytesWritable": (lambda rng: rng.randbytes(rng.randrange(300)), bytes.hex),
    "NullWritable": (lambda rng: None, lambda _: "(null)"),
}
LAYOUTS = [("NONE", None), ("RECORD", "deflate"), ("BLOCK", "deflate"), ("RECORD", "gz"), ("BLOCK", "gz")]
CODECS = {None: "DefaultCodec", "deflate": "DefaultCodec", "gz": "GzipCodec", "bz2": "BZip2Codec"}


@pytest.mark.parametrize(("layout", "codec"), [*LAYOUTS, ("BLOCK", "bz2")])
def test_sequence_files_written_by_each_are_read_by_the_other(hadoop, tmp_path, layout, codec):
    rng, names = random.Random(4), list(WRITABLES)
    cases = list(zip(names, names[1:] + names[:1]))
    commands, expected = [], {}
    for key, value in cases:
        (make_key, show_key), (make_value, show_value) = WRITABLES[key], WRITABLES[value]
        # The bytes fill several blocks, and every file has several sync marks.
        pairs = [(make_key(rng), make_value(rng)) for _ in range(15_000)]
        lines = [f"{show_key(first)},{show_value(second)}" for first, second in pairs]
        expected[key] = [f"{key} {value} {layout}", *lines], pairs
        text, ours = write(tmp_path / f"{key}.txt", "\n".join(lines)), tmp_path / f"{key}.ours"
        output = SequenceFileOutput(key, value, "record" if layout == "RECORD" else "block")
        job = Job(lambda *_, pairs=pairs: pairs, reducers=0, output_format=output)
        job.run(write(tmp_path / "one", "line"), ours, compress=codec, workers=1, quiet=True)
        commands.append(["read", *ours.glob("part-*"), tmp_path / f"{key}.read"])
        commands.append(["write", text, tmp_path / f"{key}.theirs", key, value, layout, CODECS[codec]])
    hadoop(*commands)
    for key, (lines, pairs) in expected.items():
        assert (tmp_path / f"{key}.read").read_text().splitlines() == lines
        copy = Job(reducers=0, input_format="sequencefile", output_format="sequencefile")
        result = copy.run(tmp_path / f"{key}.theirs", tmp_path / f"{key}.copy", split_size="150K", quiet=True)
        assert list(result.pairs()) == pairs


@pytest.mark.parametrize(("codec", "suffix"), [("SnappyCodec", "snappy"), ("Lz4Codec", "lz4")])
def test_what_hadoop_compresses_in_blocks_is_read(hadoop, tmp_path, codec, suffix):
    rng = random.Random(3)
    pairs = [(f"{number:06}", f"磨坊 {rng.random()}") for number in range(30_000)]
    # A write of more than 256 KiB becomes one block of several chunks.
    pairs[9] = pairs[9][0], rng.randbytes(300_000).hex() + "a" * 700_000
    pairs[10] = pairs[10][0], ""
    text = write(tmp_path / "text", "".join(f"{key}\t{value}\n" for key, value in pairs))
    hexes = "".join(f"{key.encode().hex()},{value.encode().hex()}\n" for key, value in pairs[:5000])
    conf = {"mapred.output.compress": "true"}
    conf["mapred.output.compression.codec"] = f"org.apache.hadoop.io.compress.{codec}"
    hadoop(
        ["identity", *defines(conf), text, tmp_path / "full"],
        ["identity", *defines(conf), write(tmp_path / "nothing", ""), tmp_path / "empty"],
        *(
            ["write", write(tmp_path / "hex", hexes), tmp_path / layout, "Text", "Text", layout, codec]
            for layout in ("RECORD", "BLOCK")
        ),
    )
    assert (tmp_path / f"full/part-00000.{suffix}").stat().st_size < text.stat().st_size
    assert reading.pairs(tmp_path / "full", "keyvalue") == pairs
    assert reading.pairs(tmp_path / "empty", "text") == []
    for layout in "RECORD", "BLOCK":
        assert reading.pairs(tmp_path / layout, "sequencefile") == pairs[:5000]


def test_streaming_reads_and_writes_sequence_files(hadoop, tmp_path):
    text, theirs = write(tmp_path / "pairs", "1.0E7,0aff\n0.5,6869\n"), tmp_path / "theirs"
    hadoop(["write", text, theirs, "DoubleWritable", "BytesWritable", "BLOCK", "SnappyCodec"])
    arguments = ["-inputformat", "org.apache.hadoop.mapred.SequenceFileAsTextInputFormat"]
    arguments += ["-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat"]
    arguments += ["-D", "mapred.output.compress=true"]
    mapmill("stream", "-input", theirs, "-output", tmp_path / "ours", "-mapper", "cat", *arguments)
    hadoop(["read", tmp_path / "ours/part-00000", tmp_path / "read"])
    rows = [f"{b'0.5'.hex()},{b'68 69'.hex()}", f"{b'1.0E7'.hex()},{b'0a ff'.hex()}"]
    assert (tmp_path / "read").read_text().splitlines() == ["Text Text RECORD", *rows]


VARIABLES = (
    "GIVEN my_own_key TMPDIR map_input_file mapreduce_map_input_file mapreduce_map_input_start"
    " mapreduce_map_input_length mapreduce_task_partition mapred_task_partition mapreduce_task_ismap"
    " mapred_task_is_map mapreduce_job_reduces mapreduce_job_user_name mapreduce_task_timeout"
    " mapreduce_input_fileinputformat_numinputfiles"
)
SCRIPTS = {
    "show.sh": 'cat > /dev/null; for word in "$@"; do echo "[$word]"; done',
    "variables.sh": f"cat > /dev/null; for name in {VARIABLES}; do echo $name=$(printenv $name); done"
    "; dirname $mapreduce_output_fileoutputformat_outputdir",
    "ragged.sh": r"cat > /dev/null; printf 'b\t1\t2\r\nno tab\ra\t\377\376\n\nlast\t'",
    "fail.sh": "cat; exit 3",
    "helper": "echo helped",
}
KEY_FIELDS = (
    "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2"
    " -D mapreduce.map.output.key.field.separator=. -D mapreduce.partition.keypartitioner.options=-k1,1"
    f" -D mapreduce.job.output.key.comparator.class={LIB}KeyFieldBasedComparator"
    " -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr'"
)
#: Arguments for both Hadoop's Streaming jar and `mapmill stream`, as they are typed in a shell.
STREAMING = {
    "word count": "-input a.txt,b.txt -mapper 'python mapper.py' -combiner 'python reducer.py'"
    " -reducer 'python reducer.py' -numReduceTasks 3",
    "lines with no tab": "-input a.txt -mapper cat -reducer 'sed -n l'",
    "line ends and bytes": "-input a.txt -mapper ragged.sh -reducer cat",
    "map only": "-input a.txt -mapper ragged.sh -reducer NONE",
    "quotes": r"""-input a.txt -mapper "show.sh a'b c'd '' x=\"\" \"it's\"  e\f *" -reducer NONE""",
    "key fields": f"{KEY_FIELDS} -input dotted -mapper cat -reducer cat -numReduceTasks 2"
    f" -partitioner {LIB}KeyFieldBasedPartitioner",
    "reducer's separators": "-D stream.reduce.input.field.separator=:"
    " -D stream.reduce.output.field.separator=. -D stream.num.reduce.output.key.fields=2"
    " -input dotted -mapper cat -reducer cat",
    "Aggregate ignores a combiner": "-input sums -mapper cat -combiner 'tail -1' -reducer Aggregate",
    "key and value": "-input sums -inputformat KeyValueTextInputFormat -mapper 'sed -n l' -reducer NONE",
    "n lines": "-D mapreduce.input.lineinputformat.linespermap=2 -input dotted"
    f" -inputformat {LIB}NLineInputFormat -mapper 'head -1'",
    "small files": f"-input a.txt,b.txt -inputformat {LIB}CombineTextInputFormat"
    " -mapper 'wc -lc' -reducer NONE",
    "floats": "-input floats -inputformat SequenceFileInputFormat -mapper cat -reducer NONE",
    "a mapper's variables": "-D my.own-key=v -input b.txt -cmdenv GIVEN=a=b"
    " -mapper variables.sh -reducer NONE",
    "a reducer's variables": "-input b.txt -mapper cat -reducer variables.sh",
    "programs in archives": "-archives kit.zip#z,kit.tar#t -files helper#linked -input b.txt -reducer NONE"
    """ -mapper "sh -c 'cat; z/helper; t/helper; ./linked'" """,
    "an allowed failure": "-D stream.non.zero.exit.is.failure=false -input a.txt -mapper fail.sh",
    "a failure": "-input a.txt -mapper cat -reducer fail.sh",
}


@pytest.fixture(scope="module")
def streamed_by_hadoop(hadoop, tmp_path_factory):
    """The folder with the inputs and Hadoop's outputs, the environment, and Hadoop's exit codes."""
    folder = tmp_path_factory.mktemp("streaming")
    write(folder / "a.txt", "to be or\nnot to be\n"), write(folder / "b.txt", "磨坊 be\n")
    write(folder / "dotted", "a.9.x\nb.1.y\na.10.z.z\nc.2.w\nb.-1.v\n")
    write(folder / "sums", "LongValueSum:a\t1\nLongValueSum:a\t2\nLongValueMax:b\t7\n")
    floats = Job(
        lambda *_: [("k", 0.1), ("l", 1.1e-7)], output_format="sequencefile:value_class=FloatWritable"
    )
    floats.run(folder / "b.txt", folder / "floats")
    for name in "mapper.py", "reducer.py":
        shutil.copy(EXAMPLES / name, folder)
    for name, code in SCRIPTS.items():
        write(folder / name, f"#!/bin/sh\n{code}\n")
    with zipfile.ZipFile(folder / "kit.zip", "w") as zipped, tarfile.open(folder / "kit.tar", "w") as tarred:
        zipped.write(folder / "helper", "helper"), tarred.add(folder / "helper", "helper")
    environment = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}
    environment["TMPDIR"] = tempfile.gettempdir()
    commands = (
        ["stream", *shlex.split(text), "-output", f"hadoop{n}"] for n, text in enumerate(STREAMING.values())
    )
    return folder, environment, hadoop(*commands, cwd=folder, env=environment)


@pytest.mark.parametrize("name", STREAMING)
def test_the_streaming_jar_gives_the_same_parts(streamed_by_hadoop, name):
    folder, environment, exit_codes = streamed_by_hadoop
    number = list(STREAMING).index(name)
    fails = name == "a failure"
    assert int(exit_codes[number]) == fails
    arguments = [*shlex.split(STREAMING[name]), "-output", f"ours{number}"]
    mapmill("stream", *arguments, expect=int(fails), cwd=folder, env=environment)
    assert parts(folder / f"ours{number}") == parts(folder / f"hadoop{number}")
    assert fails or any(parts(folder / f"hadoop{number}").values())
