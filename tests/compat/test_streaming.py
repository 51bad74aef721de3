import io
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path

import psutil
import pytest
from support import FRAMEWORK, MAPMILL, ROOT, mapmill, output_text, parts, write

from mapmill import InputError, JobError, UsageError
from mapmill.compat.archives import unpack
from mapmill.compat.programs import split_words
from mapmill.compat.settings import read_settings
from mapmill.compat.streaming.job import Streaming
from mapmill.compat.streaming.paths import expand

MAPPER, REDUCER = (f'"{ROOT / "examples/streaming" / name}"' for name in ("mapper.py", "reducer.py"))
COMPARATOR = "mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def script(code):
    """A command, in the one language that every test machine has."""
    path = Path(f"script{len(os.listdir())}.py")
    write(path, f"import os, sys, time\nstdin, stdout = sys.stdin.buffer, sys.stdout.buffer\n{code}")
    return f'"{sys.executable}" -S "{path.resolve()}"'


def cat():
    return script("stdout.writelines(stdin)")


def stream(content, *defines, options=None, **arguments):
    source = content if isinstance(content, Path) else write(Path("input"), content)
    job = Streaming(conf=read_settings([], defines), **arguments).job()
    return job.run(source, "out", quiet=True, overwrite=True, **options or {})


def streamed(*arguments, **keywords):
    return b"".join(parts(stream(*arguments, **keywords).path).values())


def test_word_count_from_the_command_line():
    write(Path("a.txt"), "to be or\n"), write(Path("b.txt"), "not to be\n"), write(Path("c.txt"), "磨坊")
    commands = ["-mapper", MAPPER, "-combiner", REDUCER, "-reducer", REDUCER]
    mapmill(
        "stream",
        "-Dmapred.reduce.tasks=3",
        "-input",
        "a.txt",
        "b.txt",
        "-input",
        "c*",
        "-output",
        "o",
        *commands,
    )
    assert sorted(os.listdir("o")) == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    assert sorted(output_text("o").splitlines()) == ["be\t2", "not\t1", "or\t1", "to\t2", "磨坊\t1"]


def test_the_line_protocol():
    mapper = script(r"stdout.write(b'b\t1\t2\r\nno tab\ra\t\xff\xfe\n\nlast\t')")
    reducer = script("for line in stdin: print(line)")
    seen = [rb"b'\t\n'", rb"b'a\t\xff\xfe\n'", rb"b'b\t1\t2\n'", rb"b'last\t\n'", rb"b'no tab\t\n'"]
    assert streamed("", mapper=mapper, reducer=reducer) == b"".join(line + b"\t\n" for line in seen)
    assert streamed("", mapper=mapper, reducer="NONE") == b"b\t1\t2\nno tab\t\na\t\xff\xfe\n\t\nlast\t\n"


def test_any_bytes_pass_through_unless_an_encoding_is_named():
    gbk = "磨坊\t水\n".encode("gbk")
    assert streamed(gbk + b"\0\t\1\n", mapper=cat(), reducer=cat()) == b"\0\t\1\n" + gbk
    assert streamed(gbk, mapper=cat(), options={"encoding": "gbk"}) == "磨坊\t水\n".encode()
    with pytest.raises(InputError, match="input:1: this is not gbk"):
        stream(b"\xff\xff\n", mapper=cat(), options={"encoding": "gbk"})


def test_key_fields_and_separators():
    defines = ["stream.map.output.field.separator=::", "stream.num.map.output.key.fields=2"]
    defines += ["stream.reduce.input.field.separator=|", "stream.reduce.output.field.separator=|"]
    output = streamed("b::a::1::x\na::b::2\na::b\na\n", *defines, mapper=cat(), reducer=cat())
    assert output == b"a\t\na::b\t2\na::b\t\nb::a\t1::x\n"


def test_secondary_sort_survives_spills_long_groups_and_a_combiner(tiny_limits):
    rows = [(f"s{n % 3}", n * 7 % 11 - 5, n) for n in range(600)] + [("s0", 2, n) for n in range(600, 900)]
    defines = [COMPARATOR, "mapred.text.key.comparator.options=-k1,1 -k2,2nr"]
    defines += ["stream.num.map.output.key.fields=2", "stream.num.reduce.output.key.fields=2"]
    text = "".join("{}\t{}\t{}\n".format(*row) for row in rows)
    expected = "".join("{}\t{}\t{}\n".format(*row) for row in sorted(rows, key=lambda row: (row[0], -row[1])))
    for commands in {"reducer": cat()}, {"combiner": cat()}:
        assert streamed(text, *defines, mapper=cat(), **commands).decode() == expected


def test_text_that_is_no_number_sorts_by_its_leading_digits():
    defines = COMPARATOR, "mapred.text.key.comparator.options=-n"
    output = streamed("10\n2x\nabc\n1.50\n-0\n1.5\n007\n-3\n\n", *defines, mapper=cat())
    assert output.split(b"\t\n") == [b"", b"-3", b"-0", b"abc", b"1.5", b"1.50", b"2x", b"007", b"10", b""]


def test_a_reducer_with_no_input_writes_nothing():
    stream("a\n", mapper=cat(), reducer=script("print(len(stdin.readlines()))"), reducers=3)
    assert sorted(parts("out").values()) == [b"", b"", b"1\t\n"]


def test_counters_and_status(capfd):
    lines = "reporter:counter:g,n,2", "reporter:counter:g,n,-1", "reporter:counter:x,y", "reporter:status:磨"
    mapper = script(f"for _ in stdin: print(*{lines}, 'plain', sep='\\n', file=sys.stderr)\nprint('k')")
    counters = stream("1\n2\n3\n", mapper=mapper).counters
    assert (counters["g"], counters["x"]) == ({"n": 3}, {})
    assert (counters[FRAMEWORK]["MAP_INPUT_RECORDS"], counters[FRAMEWORK]["MAP_OUTPUT_RECORDS"]) == (3, 1)
    assert capfd.readouterr().err == "counter:x,y\nstatus:磨\nplain\n" * 3


def test_the_environment():
    names = "map_input_file mapreduce_map_input_start mapreduce_task_partition mapreduce_task_ismap"
    names += " mapred_task_id mapred_reduce_tasks my_own_key GIVEN"
    show = f"print(*(os.environ.get(name) for name in {names.split()}))"
    source = write(Path("a b/c.txt"), "1234\n5678\n")
    arguments = {
        "mapper": script(show),
        "reducer": script(f"stdout.writelines(stdin); stdout.flush(); {show}"),
    }
    output = streamed(
        source, "my.own-key=v", variables={"GIVEN": "x y"}, options={"split_size": 5}, **arguments
    )
    uri = "file:/" + source.resolve().as_posix().lstrip("/")
    assert output.decode().split("\t\n") == [
        f"{uri} 0 0 true attempt_local_0001_m_000000_0 1 v x y",
        f"{uri} 5 1 true attempt_local_0001_m_000001_0 1 v x y",
        "None None 0 false attempt_local_0001_r_000000_0 1 v x y",
        "",
    ]


def test_shipped_files_and_archives(scratch):
    write(Path("a/x.txt"), "one"), write(Path("b/x.txt"), "two"), write(Path("big"), "3" * 300_000)
    write(Path("lib/helper.py"), "def read(name): return open(name).read(5)")
    names = ["x.txt", "other", "big", "b/x.txt", "z/in.txt", "t.tgz/x.txt"]
    write(Path("job/map.py"), f"import helper\nprint(*map(helper.read, {names}))\nopen('x.txt', 'w')")
    write(Path("unshipped.py"), "print(input())")
    with zipfile.ZipFile("z.jar", "w") as archive:
        archive.writestr("in.txt", "zip")
    with tarfile.open("t.tgz", "w:gz") as archive:
        archive.add("a/x.txt", "x.txt")
    shipped = ["-file", "job/map.py", "lib/helper.py", "-files", "a/x.txt,b/x.txt#other,big,b"]
    shipped += ["-archives", "z.jar#z,t.tgz", "-mapper", "map.py", "-reducer", "python unshipped.py"]
    done = mapmill("stream", "-input", "a", "-output", "-", *shipped)
    assert done.stdout == "one two 33333 two zip one\t\n"
    assert Path("a/x.txt").read_text() == "one"
    assert not [path for path in scratch.rglob("*") if path.is_file()]


def test_with_nothing_shipped_commands_run_in_this_folder():
    write(Path("table.txt"), "here")
    assert streamed("", mapper=script("print(open('table.txt').read())")) == b"here\t\n"


@pytest.mark.parametrize("start", ["#!/usr/bin/env python3\r\n", "\ufeff#!/no/such/python -S\r\n", ""])
def test_a_script_runs_as_windows_saves_it(start):
    write(Path("map.py"), f"{start}print(input().upper())\r\n")
    assert streamed("café 磨\n", mapper="map.py") == "CAFÉ 磨\t\n".encode()


@pytest.mark.parametrize("role", ["mapper", "combiner", "reducer"])
def test_a_failure_shows_the_exit_code_and_the_end_of_stderr(role):
    failing = script("for n in range(30_000): print('noise', n, file=sys.stderr)\nsys.exit(3)")
    with pytest.raises(JobError, match=f"the {role} .* failed with exit code 3") as failure:
        stream("a line that nobody reads\n" * 100_000, **{"mapper": cat(), role: failing})
    assert str(failure.value).endswith("  noise 29998\n  noise 29999")
    assert len(str(failure.value)) < 1000
    assert not Path("out").exists()


def test_a_failure_may_be_allowed():
    mapper = script("print('kept'); sys.exit(1)")
    assert streamed("", "stream.non.zero.exit.is.failure=false", mapper=mapper) == b"kept\t\n"


def test_a_missing_program_is_named():
    with pytest.raises(JobError, match="no-such-program is neither a file of the job nor on the PATH"):
        stream("", mapper="no-such-program -x")


def test_no_order_of_reading_and_writing_hangs():
    text = ("x" * 99 + "\n") * 60_000
    writes_first = script("stdout.write((b'k' * 999 + b'\\n') * 6000); stdin.read()")
    assert len(streamed(text, mapper=writes_first, reducer="NONE")) == 6000 * 1001
    assert streamed(text, mapper=script("print(len(input()))")) == b"99\t\n"
    one_long_line = script("sys.stderr.write('e' * 2_000_000); print('k' * 3_000_000)")
    assert len(streamed(text, mapper=one_long_line)) == 3_000_002


def is_gone(pid):
    for _ in range(200):
        if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
            return True
        time.sleep(0.05)
    return False


SLEEPER = "open('pid.partial', 'w').write(str(os.getpid())); os.rename('pid.partial', 'pid'); time.sleep(600)"


def test_a_silent_command_is_ended_and_a_slow_one_is_not():
    with pytest.raises(JobError, match=r"neither read nor wrote for 2 s \(mapreduce.task.timeout\)"):
        stream("x\n" * 10**6, "mapred.task.timeout=2000", mapper=script(SLEEPER))
    assert is_gone(int(Path("pid").read_text()))
    slow = script("for _ in range(30): time.sleep(0.1); print('alive', file=sys.stderr)\nprint('k')")
    arguments = ["-Dmapred.task.timeout=2000", "-input", "input", "-output", "-", "-mapper", slow]
    assert mapmill("stream", *arguments).stdout == "k\t\n"


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGTERM")
def test_ending_the_job_ends_its_commands():
    arguments = ["-input", write(Path("input"), ""), "-output", "out", "-mapper", script(SLEEPER)]
    with subprocess.Popen([*MAPMILL, "stream", "--workers", "2", *arguments]) as process:
        while not Path("pid").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert is_gone(int(Path("pid").read_text()))


def test_n_lines_to_a_mapper():
    mapper = script("print(stdin.read())")
    stream(
        "a\nb\nc\r\nd\ne",
        "mapred.line.input.format.linespermap=2",
        mapper=mapper,
        reducer="NONE",
        input_format="NLineInputFormat",
    )
    assert b"".join(parts("out").values()).split(b"\t\n")[:-1] == [
        rb"b'0\ta\n2\tb\n'",
        rb"b'4\tc\n7\td\n'",
        rb"b'9\te\n'",
    ]


def test_aggregate_names_a_bad_key_or_value():
    with pytest.raises(JobError, match="at the key b'Sum:a': a key must be Type:id"):
        stream("Sum:a\t1\n", mapper=cat(), reducer="aggregate")
    with pytest.raises(JobError, match=r"LongValueSum:a.*not a number.*1\.5"):
        stream("LongValueSum:a\t1.5\n", mapper=cat(), reducer="aggregate")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["-io", "typedbytes"], "-io is not supported"),
        (["-maper", "cat"], "-mapper"),
        (["-partitioner", "com.example.HashPartitioner"], "com.example.HashPartitioner is not supported"),
        (["-inputformat", "AutoInputFormat"], "AutoInputFormat is not supported"),
        (["-reducer", "org.apache.hadoop.mapred.lib.LongSumReducer"], "LongSumReducer is not supported"),
        (["-D", "stream.map.output=rawbytes"], "stream.map.output is not supported"),
        (["-D", "textinputformat.record.delimiter=;"], "textinputformat.record.delimiter is not supported"),
        (["-D", COMPARATOR, "-D", "mapred.text.key.comparator.options=-k1,1g"], "-k1,1g"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(arguments, named):
    assert named in mapmill("stream", "-input", "in", "-output", "out", *arguments, expect=2).stderr


def test_commands_are_split_as_hadoop_splits_them():
    assert split_words("""awk  -F'\t' "a 'b'"c '' C:\\x""") == ("awk", "-F", "\t", "a 'b'", "c", "C:\\x")
    with pytest.raises(UsageError, match="never closed"):
        split_words("sed 's/a/b/")


def test_lists_of_inputs():
    for name in "a1", "b1", "b2", "x,y":
        write(Path(name), "")
    assert expand("{a,c,b}1,b[^1],missing") == ["a1", "b1", "b[!1]", "missing"]
    assert expand("x,y") == ["x,y"]


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a shell")
@pytest.mark.parametrize("command", ["pick.sh mill", "sh -e pick.sh mill"])
def test_a_shell_script_saved_on_windows_means_the_same(command):
    write(Path("pick.sh"), b"#!/bin/sh\r\nword=$1\r\ngrep $word\r\n")
    assert streamed("a mill\nno\n", mapper=command) == b"a mill\t\n"


@pytest.mark.parametrize("name", ["a.LZO", "a.7z"])
def test_a_packed_file_is_refused_and_not_passed_on_as_lines(name):
    with pytest.raises(InputError, match=f"cannot read {name}: .* Unpack it first"):
        stream(write(Path(name), "bytes"))


BY_VALUE = "for line in stdin.readlines(): print(int(line.split()[-1]) % int(sys.argv[1]))"


@pytest.mark.parametrize("combines", [False, True])
def test_a_partitioner_program_sees_whole_lines(combines):
    rows = [(n * 7 % 1000, n) for n in range(90_000)]  # These fill several blocks.
    defines = COMPARATOR, "mapred.text.key.comparator.options=-nr"
    commands = {"mapper": cat(), "combiner": cat() if combines else None, "partitioner": script(BY_VALUE)}
    stream("".join(f"{key}\t{value}\n" for key, value in rows), *defines, reducers=3, **commands)
    rows.sort(key=lambda row: -row[0])
    expected = ["".join(f"{key}\t{value}\n" for key, value in rows if value % 3 == n) for n in range(3)]
    assert [part.decode() for part in parts("out").values()] == expected


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print(0)", "was given 2 lines, but printed fewer numbers"),
        ("print(0, 1, 0, sep='\\n')", "was given 2 lines, but printed more numbers"),
        ("print(0, 2, sep='\\n')", "printed '2', which is not a number from 0 to 1"),
        ("print(0, 'x', sep='\\n')", "printed 'x', which is not a number"),
        ("sys.exit(4)", "failed with exit code 4"),
    ],
)
def test_a_wrong_partitioner_program_fails_the_job(code, message):
    with pytest.raises(JobError, match=f"the partitioner .* {message}"):
        stream("a\nb\n", mapper=cat(), partitioner=script(code), reducers=2)


@pytest.mark.parametrize("ships", [False, True])
def test_a_command_may_be_a_path_with_spaces(ships):
    write(Path("my scripts/tom's map.py"), "print(input().upper())")
    files = ["my scripts/tom's map.py"] * ships
    mapper = "tom's map.py" if ships else "my scripts/tom's map.py"
    assert streamed("oak\n", mapper=mapper, files=files) == b"OAK\t\n"


@pytest.mark.parametrize("workers", [1, 2])
def test_combined_files_share_a_mapper_up_to_the_split_size(workers):
    for number in range(7):
        write(Path(f"small/{number}"), "123456789\n")
    arguments = {"mapper": script("print(len(stdin.readlines()))"), "input_format": "CombineTextInputFormat"}
    stream(Path("small"), reducer="NONE", options={"split_size": 30, "workers": workers}, **arguments)
    assert parts("out") == {"part-00000": b"3\t\n", "part-00001": b"3\t\n", "part-00002": b"1\t\n"}


def test_keys_that_a_combiner_changes_are_sorted_again():
    combiner = script("for line in stdin: stdout.write(line[1:])")
    assert streamed("az\nby\ncz\n", mapper=cat(), combiner=combiner, reducer=cat()) == b"y\t\nz\t\nz\t\n"


def tar_of(*members):
    """Each member is (name, type, the content or the link's target)."""
    with tarfile.open("kit.tar", "w") as archive:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            if kind == tarfile.REGTYPE:
                member.size = len(text)
            else:
                member.linkname = text
            archive.addfile(member, io.BytesIO(text.encode()))
    return Path("kit.tar")


FILE, SYMLINK, HARD_LINK = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")


@needs_links
def test_an_archive_keeps_its_links():
    members = ("bin/a", SYMLINK, "../lib/a"), ("/lib/a", FILE, "text"), ("b", HARD_LINK, "lib/a")
    unpack(tar_of(*members, ("python", SYMLINK, sys.executable)), Path("kit"))
    assert [Path("kit", name).read_text() for name in ("bin/a", "lib/a", "b")] == ["text"] * 3
    assert os.readlink("kit/python") == sys.executable


@needs_links
@pytest.mark.parametrize(
    "members",
    [
        [("../outside/file", FILE, "changed")],
        [("door", SYMLINK, "../outside"), ("door/file", FILE, "changed")],
        [("door", SYMLINK, "../outside"), ("door/new", SYMLINK, "file")],
        [("file", SYMLINK, "../outside/file"), ("file", FILE, "changed")],
        [("file", HARD_LINK, "../outside/file")],
        [("pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_no_member_of_an_archive_leaves_its_folder(members):
    write(Path("outside/file"), "mine")
    with pytest.raises(InputError, match=r"cannot unpack kit\.tar"):
        unpack(tar_of(*members), Path("kit"))
    assert {path.name: path.read_text() for path in Path("outside").iterdir()} == {"file": "mine"}


def test_a_zip_member_outside_its_folder_is_refused():
    with zipfile.ZipFile("kit.zip", "w") as archive:
        archive.writestr("../escaped", "")
    with pytest.raises(InputError, match="would lie outside"):
        unpack(Path("kit.zip"), Path("kit"))
    assert not Path("escaped").exists()


def test_every_task_of_a_python_command_has_one_hash(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    mapper = script("print(hash('mill'))")
    first, second = streamed("a\nb\n", mapper=mapper, input_format="NLineInputFormat").splitlines()
    assert first == second
