"""Compare with mrjob 0.7.4 itself."""

import gzip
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
INLINE += ["RawSides", "RawBytes", "ReducerOnly", "Settings", "NearlySums"]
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
