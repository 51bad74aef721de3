"""`mapmill mrjob`, and scripts that run an MRJob themselves."""

import zipfile

import pytest
from support import mapmill, output_text, python, write

HEAD = "import os, sys\nfrom mrjob.compat import jobconf_from_env\nfrom mrjob.job import MRJob\n"
COUNT = """
class Job(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield word, 1
    def reducer(self, word, counts):
        yield word, sum(counts)
"""
MAIN = "\nif __name__ == '__main__':\n    Job.run()\n"
COUNTS = '"elm"\t1\n"oak"\t2\n'


@pytest.fixture
def mrjob(tmp_path):
    write(tmp_path / "in.txt", "oak elm\noak\n")

    def run(code, *arguments, **options):
        write(tmp_path / "job.py", HEAD + code)
        return mapmill("mrjob", "job.py", *arguments, cwd=tmp_path, **options)

    return run


def test_results_go_to_stdout_or_to_a_folder(mrjob, tmp_path):
    done = mrjob(COUNT + MAIN, "-v", "in.txt", "--num-cores", "2", "--cleanup=NONE", "--local-tmp-dir", "tmp")
    assert (done.stdout, done.stderr[:14]) == (COUNTS, "Read 2 records")
    done = mrjob(COUNT + MAIN, "-q", input="oak elm oak")
    assert (done.stdout, done.stderr) == (COUNTS, "")
    assert mrjob(COUNT + MAIN, "--no-output", "in.txt").stdout == ""
    assert mrjob(COUNT + MAIN, "-", "--output=out", input="ash").stdout == ""
    assert output_text(tmp_path / "out") == '"ash"\t1\n'
    assert mrjob(COUNT + MAIN, "in.txt", "-o", "out", "--cat-output").stdout == COUNTS
    write(tmp_path / "out/notes.txt", "mine")
    assert "it holds notes.txt" in mrjob(COUNT + MAIN, "in.txt", "-o", "out", expect=1).stderr
    assert output_text(tmp_path / "out") == COUNTS


def test_a_script_that_calls_a_library_gets_workers(mrjob):
    setting = "import mimetypes\nmimetypes.add_type('a/b', '.oak')\nCALLER = os.getpid()\n"
    code = COUNT.replace("word, 1", "mimetypes.guess_type('x.' + word)[0], int(os.getpid() != CALLER)")
    assert mrjob(setting + code + MAIN, "-q", "--num-cores=2", input="oak oak").stdout == '"a/b"\t2\n'


def test_the_whole_script_runs(mrjob):
    code = f"{COUNT}\nprint('before', sys.argv)\nJob.run()\nprint('after')\nsys.exit(3)"
    assert mrjob(code, "in.txt", expect=3).stdout == f"before ['job.py', 'in.txt']\n{COUNTS}after\n"
    assert "--step-num" in mrjob(COUNT + MAIN, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--setup", "true"], 2, "--setup is not an option of this job"),
        (["-r", "emr"], 2, "invalid choice: 'emr'"),
        (["--reducer", "--step-num", "1"], 2, "there is no step 1"),
        (["--combiner"], 2, "step 0 has no combiner"),
        (["-c", "missing.conf"], 1, "cannot read missing.conf"),
        (["-c", "in.txt"], 1, "in.txt: the file must hold entries"),
        (["missing.txt"], 1, "missing.txt"),
    ],
)
def test_a_wrong_argument_is_named(mrjob, arguments, code, message):
    error = mrjob(COUNT + MAIN, *arguments, input="", expect=code).stderr
    assert message in error
    assert "Traceback" not in error


def test_a_job_may_take_one_of_mrjobs_flags(mrjob):
    code = """
class Job(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--mapper")
        self.add_passthru_arg("-c", type=int)
    def mapper(self, _, line):
        yield self.options.mapper, self.options.c
"""
    assert mrjob(code + MAIN, "--mapper", "m", "-c", "3", input="x").stdout == '"m"\t3\n'


def test_mapmill_run_still_gets_its_settings(tmp_path):
    code = COUNT.replace("word, 1", "jobconf_from_env('a') + jobconf_from_env('b'), 1")
    write(tmp_path / "job.py", HEAD + code)
    properties = "".join(f"<property><name>{name}</name><value>x</value></property>" for name in "ab")
    write(tmp_path / "site.xml", f"<configuration>{properties}</configuration>")
    flags = ["-Db=${a}y", "-conf", "site.xml", "-q"]
    done = mapmill("run", "job.py", "-", "-", *flags, input="oak", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ('"xxy"\t1\n', "")


@pytest.mark.parametrize("cores", ["1", "2"])
def test_each_task_imports_shipped_modules_itself(mrjob, tmp_path, cores):
    write(tmp_path / "helper.py", "import os\nSEEN = [os.environ.get('map_input_file')]")
    with zipfile.ZipFile(tmp_path / "lib.zip", "w") as archive:
        archive.writestr("zipped/__init__.py", "SEEN = []")
    code = """
class Job(MRJob):
    FILES = ["helper.py"]
    def mapper(self, _, line):
        import importlib
        helper, zipped = map(importlib.import_module, ["hel" + "per", "zipped"])
        helper.SEEN.append(line), zipped.SEEN.append(os.environ.get("LEFT"))
        os.environ["LEFT"] = line
        os.system("echo noise")
        yield helper.SEEN, zipped.SEEN
"""
    names = [write(tmp_path / name, name).name for name in "abcdef"]
    done = mrjob(code + MAIN, *names, "--py-files", "lib.zip", "--num-cores", cores)
    assert done.stdout == "".join(f'["file://{name}", "{name}"]\t[null]\n' for name in names)


@pytest.mark.parametrize("cores", ["1", "2"])
def test_settings_at_import_are_each_tasks_own(mrjob, tmp_path, cores):
    code = """
from mrjob.step import MRStep
def setting(name):
    return jobconf_from_env(name, "unset")
class Job(MRJob):
    SEEN = [setting("map.input.file"), setting("weight")]
    def steps(self):
        return [MRStep(mapper=self.show, jobconf={"weight": n}) for n in (1, 2)]
    def show(self, key, value):
        yield None, [value, *self.SEEN, EXTRA]
if __name__ == "__main__":
    EXTRA = 0
    Job.run()
"""
    names = [write(tmp_path / name, name).name for name in "ab"]
    expected = "".join(f'null\t[["{name}", "file://{name}", "1", 0], "unset", "2", 0]\n' for name in names)
    assert mrjob(code, *names, "--num-cores", cores).stdout == expected


def test_a_script_may_change_a_job_that_reads_no_task_setting_at_import(mrjob, tmp_path):
    write(
        tmp_path / "count.py", f"{HEAD}HOME = os.environ.get('HOME')\n{COUNT.replace('word, 1', 'word, N')}"
    )
    assert mrjob("import count\ncount.N = 1\ncount.Job.run()", "in.txt", "-D", "a=b").stdout == COUNTS


@pytest.mark.parametrize("cores", ["1", "2"])
def test_hooks_read_stdin_and_write_stdout(mrjob, cores):
    code = """
import csv, io
class Job(MRJob):
    def mapper_init(self):
        self.header = self.stdin.readline().decode().strip()
    def mapper(self, _, line):
        yield line, [self.header, next(self.stdin).decode().strip()]
    def reducer_init(self):
        self.text = io.TextIOWrapper(self.stdout, newline="")
    def reducer(self, key, values):
        csv.writer(self.text, lineterminator="\\n").writerow([key, *next(values)])
"""
    assert mrjob(code + MAIN, "--num-cores", cores, input="h\nb\n1\na\n2\n").stdout == "a,h,2\nb,h,1\n"


def test_mapper_raw_may_write_stdout(mrjob):
    code = """
class Job(MRJob):
    def mapper_raw(self, path, uri):
        self.stdout.write(open(path, "rb").read().upper())
"""
    assert mrjob(code + MAIN, "in.txt").stdout == "OAK ELM\nOAK\n"


def test_a_use_of_stdout_that_was_not_foreseen_fails_the_job(mrjob):
    code = COUNT.replace("yield word, sum(counts)", "getattr(self, 'std' + 'out').write(b'x')")
    assert "mentions self.stdout" in mrjob(code + MAIN, "in.txt", expect=2).stderr


THREADS = f"""
import mapmill.compat.mrjob, threading, time
from concurrent.futures import ThreadPoolExecutor
{HEAD}
class Job(MRJob):
    def mapper(self, _, line):
        time.sleep(0.05)
        yield line, [open("table").read(), jobconf_from_env("name"), os.environ["GIVEN"]]

def run(name):
    job = Job(["in", "--files", name + "#table", "-D", "name=" + name, "--cmdenv", "GIVEN=" + name])
    with job.make_runner() as runner:
        runner.run()
        return list(job.parse_output(runner.cat_output()))
"""


def test_runners_in_threads_disturb_neither_each_other_nor_their_caller(tmp_path):
    script = """
def state():
    return os.getcwd(), os.environ.get("GIVEN"), os.environ.get("name"), list(sys.path)
before = state()
with ThreadPoolExecutor() as pool:
    futures = {name: pool.submit(run, name) for name in "ab"}
    while not all(future.done() for future in futures.values()):
        assert state() == before
        time.sleep(0.005)
for name, future in futures.items():
    assert future.result() == [(line, [name] * 3) for line in "123"], future.result()
"""
    write(tmp_path / "in", "1\n2\n3\n"), write(tmp_path / "a", "a"), write(tmp_path / "b", "b")
    python(write(tmp_path / "script.py", THREADS + script), cwd=tmp_path)


def test_with_other_threads_a_setting_that_workers_would_miss_is_refused(tmp_path):
    script = THREADS.replace("time.sleep(0.05)", "psutil.MARK") + "import psutil\npsutil.MARK = 1\n"
    script += "print(run('a'))\nThreadPoolExecutor().submit(run, 'a').result()"
    write(tmp_path / "in", "1\n"), write(tmp_path / "a", "a")
    done = python(write(tmp_path / "script.py", script), cwd=tmp_path, expect=1)
    assert done.stdout == "[('1', ['a', 'a', 'a'])]\n"
    assert "worker processes would not see what this line does to psutil" in done.stderr
