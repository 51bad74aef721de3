"""Compare with mrjob 0.7.4 itself."""

import gzip
import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from support import mapmill, parts, python, run, write

MRJOB = os.environ.get("MAPMILL_MRJOB_PYTHON")
pytestmark = pytest.mark.skipif(not MRJOB, reason="needs mrjob on Python 3.11: see .ci/setup/mrjob.sh")
TEXT = (
    "the mill grinds the grain\tand the river turns it\n\n"
    '"the" mill! the_mill a a! a" a\\ 磨坊 😀 café the\n'
    "a\tb\tc\nextraordinarily long words, and short ones \x7f \x01\n"
).encode()
OWN_ARGUMENTS = ["-n", "2", "--memory", "--extra", "elsewhere/extra.txt"]
OWN_ARGUMENTS += ["-D", "my.line=a b", "--cmdenv", "GIVEN=yes"]
INLINE = ["Count", "AllHooks", "Kinds", "SortedValues", "SortedText", "Chain", "Pickled", "OwnProtocol"]
INLINE += ["RawSides", "RawBytes", "ReducerOnly", "Settings", "NearlySums", "Streams", "OwnLoop"]
LOCAL = ["WholeFiles", "Filters", "Commands"]


@pytest.fixture
def folder(tmp_path):
    shutil.copy(Path(__file__).with_name("mrjobs.py"), write(tmp_path / "job/stop.txt", "the").parent)
    write(tmp_path / "job/tables/t.txt", "mill")
    write(tmp_path / "elsewhere/extra.txt", "river")
    with zipfile.ZipFile(tmp_path / "job/more.zip", "w") as archive:
        archive.writestr("m.txt", "grain")
    write(tmp_path / "a.txt", TEXT * 3)
    write(tmp_path / "b.txt", b"saved on Windows\r\nin latin-1: caf\xe9\r\n")
    write(tmp_path / "c.txt.gz", gzip.compress(b"the packed mill\n"))
    return tmp_path


@pytest.mark.parametrize("name", INLINE + LOCAL)
def test_the_output_is_the_same(folder, name):
    arguments = [folder / "a.txt", folder / "b.txt", folder / "c.txt.gz"]
    arguments += OWN_ARGUMENTS if name == "Settings" else []
    # Only the local runner can run commands, and only it unpacks a file for mapper_raw.
    runner = ["-r", "inline" if name in INLINE else "local", "--num-cores", "1", "--no-conf"]
    environment = {"JOB": name, "LC_ALL": "C", "PYTHONUTF8": "1"}
    run([MRJOB, "job/mrjobs.py", *arguments, *runner, "-o", "mrjob"], env=environment, cwd=folder)
    mapmill("run", f"job/mrjobs.py:{name}", *arguments, "ours", "--workers", "2", env=environment, cwd=folder)
    ours, theirs = (b"".join(parts(folder / who).values()) for who in ("ours", "mrjob"))
    assert theirs
    if name in ("RawSides", "Chain"):  # With no reducer at the end, the order is that of mrjob's own splits.
        ours, theirs = sorted(ours.split(b"\n")), sorted(theirs.split(b"\n"))
    assert ours == theirs


def test_a_main_block_and_relative_input_names_have_the_same_effect(folder):
    script = """
import os
from mrjob.job import MRJob
SKIPPED = set()
class Index(MRJob):
    def mapper(self, _, line):
        for word in set(line.split()) - SKIPPED:
            yield word, [-len(line), os.environ["map_input_file"], self.options.step_num]
    def reducer(self, word, places):
        yield word, list(places)
def main():
    Index.SORT_VALUES = True
    Index.run()
if __name__ == "__main__":
    SKIPPED = {"the"}
    main()
"""
    write(folder / "index.py", script)
    theirs = run(
        [MRJOB, "index.py", "--no-conf", "job/stop.txt", "a.txt", "--num-cores", "1"], cwd=folder
    ).stdout
    assert '"file://a.txt"' in theirs
    assert '"the"\t' not in theirs
    assert (
        mapmill("run", "index.py", "job/stop.txt", "a.txt", "-", "--workers", "2", cwd=folder).stdout
        == theirs
    )


def test_a_script_with_a_runner_sees_the_same_pairs_and_counters(folder):
    script = """
import io
from mrjobs import AllHooks
job = AllHooks(["--no-conf", "-"]).sandbox(stdin=io.BytesIO(open("../a.txt", "rb").read()))
with job.make_runner() as runner:
    runner.run()
    print(sorted(job.parse_output(runner.cat_output())))
    print([sorted((group, sorted(n.items())) for group, n in step.items()) for step in runner.counters()])
"""
    theirs = run([MRJOB, "-c", script], cwd=folder / "job").stdout
    assert "('lines; all', [('read', 15)])" in theirs
    assert python("-c", f"import mapmill.compat.mrjob\n{script}", cwd=folder / "job").stdout == theirs


@pytest.fixture(scope="module")
def examples():
    return Path(run([MRJOB, "-c", "import mrjob.examples as e; print(e.__path__[0])"]).stdout.strip())


def both(script, *arguments, expect=0, **options):
    """What `python script` prints with the real mrjob, and what `mapmill mrjob script` prints."""
    theirs = run([MRJOB, script, *arguments], expect, **options).stdout
    return theirs, mapmill("mrjob", script, *arguments, expect=expect, **options).stdout


def warc_record(url, text):
    headers = f"WARC-Type: conversion\r\nWARC-Target-URI: {url}\r\nContent-Type: text/plain\r\n"
    return f"WARC/1.0\r\n{headers}Content-Length: {len(text)}\r\n\r\n{text}\r\n\r\n"


#: Each example that needs neither Spark nor Java, with its arguments.
EXAMPLES = {
    "boom": [],
    "count_lines_by_file": [],
    "count_lines_right": [],
    "count_lines_wrong": [],
    "grep": ["-e", "the m"],
    "log_sampler": ["--sample-size", "1000"],
    "most_used_word": [],
    "next_word_stats": [],
    "nick_nack": [],
    "nick_nack_input_format": [],
    "phone_to_url": [],
    "text_classifier": [],
    "wc": [],
    "word_freq_count": [],
    "words_containing_u_freq_count": [],
}


def test_no_example_is_left_out(examples):
    names = {path.stem.removeprefix("mr_") for path in examples.glob("mr_*.py")}
    assert {name for name in names if "spark" not in name and "jar" not in name} == EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_mrjobs_own_examples(examples, tmp_path, name):
    inputs = sorted((examples / "docs-to-classify").iterdir())[: 6 if name == "text_classifier" else 2]
    if name == "phone_to_url":
        pages = warc_record("http://a.example/x", "call 415-555-0100 ") + warc_record("http://b.example", "-")
        inputs = [write(tmp_path / "pages.wet", pages)]
    runner = "local" if name in ("grep", "words_containing_u_freq_count") else "inline"
    theirs, ours = both(
        examples / f"mr_{name}.py",
        *[*inputs, *EXAMPLES[name], "-r", runner, "--no-conf", "--num-cores", "1"],
        expect=int(name == "boom"),
        env={"PYTHONPATH": str(examples.parents[1])},  # For mrjob.examples and warcio.
        cwd=tmp_path,
    )
    assert theirs or name == "boom"

    def comparable(output):
        if name == "count_lines_wrong":  # It prints a count for each split, which is what it warns of.
            return sum(int(line.split()[1]) for line in output.splitlines())
        if name == "text_classifier":  # Its dicts are filled from sets, whose order differs between runs.
            return sorted(
                json.dumps(list(map(json.loads, line.split("\t"))), sort_keys=True)
                for line in output.splitlines()
            )
        return sorted(output.splitlines())  # mrjob prints its part files in the order of a folder's listing.

    assert comparable(ours) == comparable(theirs)


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["--mapper"], "the mill\r\nthe\n"),
        (["--combiner", "--step-num=1"], '"a"\t1\n"a"\t2\n"b"\t1\n"a"\t1\n'),
        (["--reducer", "--step-num", "2"], '"a"\t3\n'),
        (["--mapper", "--step-num", "4"], '2\t["a"]\n'),
        (["--mapper", "c.txt.gz", "-"], "more\n"),
    ],
)
def test_one_task_as_a_filter(folder, flags, text):
    theirs, ours = both("job/mrjobs.py", *flags, input=text, env={"JOB": "Chain"}, cwd=folder)
    assert ours == theirs != ""


def test_configuration_files_and_settings_that_are_read_at_import(folder):
    script = """
import os
from mrjob.job import MRJob
from settings import AT_IMPORT
GIVEN = os.environ.get("GIVEN")
class Show(MRJob):
    JOBCONF = {"b": "job", "c": "job"}
    FILES = ["settings.py"]
    def mapper(self, _, line):
        yield line, [AT_IMPORT, GIVEN, os.environ["MY_PATH"], open("extra.txt").read()]
if __name__ == "__main__":
    Show.run()
"""
    write(folder / "show.py", script)
    names = ["a", "b", "c", "d", "mapred.task.is.map"]
    write(
        folder / "settings.py",
        f"from mrjob.compat import *\nAT_IMPORT = list(map(jobconf_from_env, {names}))",
    )
    base = {"jobconf": {"a": "base", "d": True}, "cmdenv": {"MY_PATH": "base"}}
    write(folder / "conf/base.json", json.dumps({"runners": {"local": base}}))
    conf = """
include: base.json
runners:
  hadoop: {setup: [never]}
  local:
    jobconf: {a: conf, b: conf}
    cmdenv: {GIVEN: conf}
    upload_files: elsewhere/extra.txt
"""
    write(folder / "conf/mrjob.conf", conf)
    flags = ["-r", "local", "-c", "conf/mrjob.conf", "-D", "c=line", "--cmdenv", "MY_PATH=line"]
    theirs, ours = both("show.py", *flags, input="x\n", env={"MY_PATH": "own"}, cwd=folder)
    assert ours == theirs
    assert '[["conf", "job", "line", "true", "true"], "conf", "line:base:own", "river"]' in ours


def test_helpers_and_sandboxed_tasks_give_the_same(folder):
    script = """
import datetime, io, sys
from mrjob import conf, parse, py2, util
from mrjobs import AllHooks
for name in "a.tar.gz", ".rc", "..a.b", "plain":
    print(util.file_ext(name))
print(util.cmd_line(["a b", 1, "it's", ""]), util.shlex_split("a 'b c'"), list(util.unique("abca")))
print(list(util.to_lines([b"a", b"b\\nc\\n\\nd", b"", b"", b"e"])), util.safeeval("set(range(x))", {"x": 2}))
print(util.strip_microseconds(datetime.timedelta(seconds=-1.5)), util.expand_path(None), util.which("sh"))
print(py2.PY2, py2.string_types, py2.to_unicode(b"caf\\xe9"), py2.pathname2url("a b"), py2.xrange(2))
for uri in "s3://b/k/1", "s3://b", "hdfs:///a#b", "a b.txt":
    print(parse.is_uri(uri), parse.is_s3_uri(uri) and parse.parse_s3_uri(uri), parse.to_uri(uri))
print(conf.combine_dicts({1: 2}, None, {1: None}), conf.combine_lists([1], None, "ab", (2,)))
job = AllHooks(["--mapper"]).sandbox(stdin=io.BytesIO(b"a b a\\nc\\n"))
job.execute()
job.stderr.write(b"plain\\n")
print(job.is_task(), job.stdout.getvalue(), parse.parse_mr_job_stderr(job.stderr.getvalue()))
print(list(job.parse_output([job.stdout.getvalue()])))
print(list(AllHooks([]).sandbox().reduce_pairs([("a", {"n": 1})] * 2)))
"""
    theirs, ours = both(write(folder / "job/check.py", script), env={"PYTHONUTF8": "1"}, cwd=folder)
    assert ours == theirs
