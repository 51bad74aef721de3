"""Jobs run from wherever people write them."""

import json
import textwrap

import pytest
from support import mapmill, python, write

JOB = """
import collections, dataclasses, functools
import helpers
from helpers import clean
from mapmill import Job

helpers.SUFFIX = "!"

@dataclasses.dataclass
class Seen:
    times: int

@functools.cache
def shout(word):
    return word.upper() + helpers.SUFFIX

def at_least(length):
    def words(offset, line):
        import late
        for word in line.split():
            if len(word) >= length:
                yield shout(clean(word)), Seen(late.ONE)
    return words

job = Job(mapper=at_least(2), reducer=lambda word, seen: [(word, sum(s.times for s in seen))])
print("loaded")
"""
RUN = "print(job.collect(['a to, be to'], workers=2))"
EXPECTED = "loaded\n[('BE!', 1), ('TO!', 2)]\n"


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "code/helpers.py", "SUFFIX = ''\ndef clean(word): return word.strip(',')\n")
    write(tmp_path / "code/late.py", "ONE = 1\n")
    return tmp_path / "code"


@pytest.mark.parametrize("ending", [RUN, f"if __name__ == '__main__':\n    {RUN}"])
def test_from_a_script_with_or_without_a_guard(project, ending):
    assert python(write(project / "script.py", JOB + ending), cwd=project.parent).stdout == EXPECTED


def test_from_a_process_started_by_spawn(project):
    starter = f"""
        import multiprocessing
        def main():
            {RUN}
        if __name__ == "__main__":
            process = multiprocessing.get_context("spawn").Process(target=main)
            process.start()
            process.join()
    """
    assert (
        python(write(project / "script.py", JOB + textwrap.dedent(starter))).stdout == "loaded\n" + EXPECTED
    )


def test_from_the_command_line_through_stdin_and_stdout(project):
    done = mapmill("run", write(project / "job.py", JOB), "-", "-", "--workers=2", input="a to, be to")
    assert done.stdout == "BE!\t1\nTO!\t2\n"


def test_from_a_notebook(project):
    manager = pytest.importorskip("jupyter_client.manager")
    kernel, client = manager.start_new_kernel(cwd=str(project))
    printed = []

    def run_cell(code):
        reply = client.execute_interactive(
            code, timeout=120, output_hook=lambda m: printed.append(m["content"])
        )
        return reply["content"]

    try:
        run_cell(JOB)
        run_cell(RUN)
        run_cell("def broken(offset, line):\n    yield line, 1 / 0")
        failed = run_cell("Job(mapper=broken).collect(['a'], workers=2)")
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert "".join(m["text"] for m in printed if m.get("name") == "stdout") == EXPECTED
    assert "yield line, 1 / 0" in failed["evalue"]


def test_a_tiny_job_needs_no_compiler_and_no_workers(tmp_path):
    script = """
        import json, sys, psutil
        from mapmill import Job
        from mapmill.jobs.wordcount import wordcount
        for job in wordcount(), Job(mapper=lambda _, line: [(line, 1)]):
            job.run("in.txt", "out", overwrite=True)
        print(json.dumps([list(sys.modules), len(psutil.Process().children())]))
    """
    write(tmp_path / "in.txt", "hello tom\nhello jerry\n")
    done = python("-c", textwrap.dedent(script), cwd=tmp_path, env={"MAPMILL_CACHE": str(tmp_path / "cache")})
    modules, children = json.loads(done.stdout)
    assert not {"llvmlite", "pyarrow"} & set(modules)
    assert children == 0


@pytest.mark.parametrize("raw", ["sys.stdout.buffer", "sys.stdout.detach()"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_job_file_may_give_its_stdout_another_encoding(tmp_path, raw, workers):
    script = f"""
import io, sys
from mapmill import Job
sys.stdout = io.TextIOWrapper({raw}, encoding="utf-8")
print("loading")
job = Job(mapper=lambda offset, line: [(line, 1)])
"""
    job, source = write(tmp_path / "job.py", script), write(tmp_path / "in.txt", "磨\n")
    done = mapmill("run", job, source, "-", "--workers", workers)
    assert done.stdout == "磨\t1\n"
    assert "loading" in done.stderr
