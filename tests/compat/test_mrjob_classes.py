"""What needs no real mrjob to compare with."""

from runpy import run_path

import pytest
from support import ROOT, mapmill, output_text, parts, python, write

from mapmill.compat.mrjob.job import MRJob

HEAD = "from mrjob.job import MRJob\nfrom mrjob.step import MRStep\n"
TOP_WORDS = ROOT / "examples/mrjob/top_words.py"
COUNT = """
class Count(MRJob):
    def mapper(self, _, line):
        for word in line.split():
            yield word, int(word)
    def reducer(self, word, counts):
        yield word, sum(counts)
"""


@pytest.fixture
def run(tmp_path):
    def run(code, text, *flags, expect=0):
        job, source = write(tmp_path / "job.py", HEAD + code), write(tmp_path / "in.txt", text)
        return mapmill("run", job, source, tmp_path / "out", *flags, expect=expect)

    return run


def test_own_arguments_mix_with_flags_and_paths(tmp_path):
    source = write(tmp_path / "in", "\ufeffThe mill\r\nthe 磨 磨 the\r\n")
    done = mapmill("run", "-q", TOP_WORDS, "--top", "2", source, "--workers", "2", "-", "-r", "local")
    assert (done.stdout, done.stderr) == ('"the"\t3\n"\\u78e8"\t2\n', "")
    assert "--top" in mapmill("run", TOP_WORDS, "--help").stdout
    assert "--top: invalid int" in mapmill("run", TOP_WORDS, source, "-", "--top", "x", expect=2).stderr
    assert "--workers" in mapmill("run", TOP_WORDS, source, "-", "--worker", "1", expect=2).stderr


def test_the_class_that_the_file_runs_is_chosen(run, tmp_path):
    code = f"{COUNT}\nclass Other(Count):\n    JOBCONF = {{'mapred.reduce.tasks': 3}}\n"
    assert "job.py:Count or" in run(code, "1", expect=2).stderr
    run(f"{code}\nif __name__ == '__main__':\n    Other.run()", "1")
    assert list(parts(tmp_path / "out")) == ["part-00000", "part-00001", "part-00002"]


def test_a_failure_names_its_record_and_shows_only_the_users_code(run, tmp_path):
    error = run(COUNT, "1\n2 x\n1\n", expect=1).stderr
    assert "in.txt:2" in error
    assert "yield word, int(word)" in error
    assert "compat" not in error
    run(COUNT, "1\n2 x\n1\n", "--max-bad-records", "1")
    assert output_text(tmp_path / "out") == '"1"\t2\n'


def test_workers_import_mrjob_and_shipped_modules(run, tmp_path):
    write(tmp_path / "lib/helper.py", "from mrjob.compat import jobconf_from_env as setting")
    code = """
class Lazy(MRJob):
    FILES = ["lib/helper.py"]
    def mapper(self, _, line):
        import helper
        yield line, helper.setting("own.key")
"""
    run(code, "a", "--workers", "2", "-D", "own.key=v")
    assert output_text(tmp_path / "out") == '"a"\t"v"\n'


def test_a_reducer_with_state_sees_all_its_keys_in_order(run, tmp_path):
    code = """
class Numbered(MRJob):
    seen = []
    def mapper(self, _, line):
        yield line, None
    def reducer(self, line, values):
        self.seen.append(line)
        yield len(self.seen), line
"""
    lines = [f"{n:06}" * 8 for n in range(40_000)]
    run(code, "\n".join(reversed(lines)), "--workers", "2")
    assert output_text(tmp_path / "out") == "".join(f'{n}\t"{line}"\n' for n, line in enumerate(lines, 1))


def test_a_combiner_needs_no_reducer(run, tmp_path):
    run(COUNT.replace("reducer", "combiner"), "9 10 9")
    assert output_text(tmp_path / "out") == '"10"\t10\n"9"\t18\n'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "has no mapper"),
        ("def spark(self, a, b): pass", "spark() is not supported"),
        ("def steps(self): return [step.JarStep(jar='a.jar')]", "JarStep is not supported"),
    ],
)
def test_what_cannot_run_is_named(run, body, message):
    assert message in run(f"from mrjob import step\nclass A(MRJob):\n    {body}", "", expect=2).stderr


def test_a_task_leaves_the_calling_process_as_it_was(tmp_path):
    script = f"""
import os, sys, mapmill.compat.mrjob, mapmill.formats
{HEAD}{COUNT}
before = os.getcwd(), dict(os.environ), list(sys.path)
Count(["in", "--cmdenv", "PATH=other"]).execute()
assert before == (os.getcwd(), dict(os.environ), sys.path)
"""
    write(tmp_path / "in", "2 2")
    assert python("-c", script, cwd=tmp_path).stdout == '"2"\t4\n'


def test_a_mapper_with_state_fails_once_at_the_right_record(run):
    code = """
class Unique(MRJob):
    def mapper_init(self):
        self.seen = set()
    def mapper(self, _, line):
        print("saw", line)
        assert line not in self.seen
        self.seen.add(line)
        yield line, 1
    def reducer(self, line, ones):
        yield line, 1
"""
    error = run(code, "a\nb\nc\nd\ne\nb\nf\n", expect=1).stderr
    assert "in.txt:6" in error
    assert error.count("saw ") == 6


def test_a_value_that_json_cannot_hold_is_named_with_its_key(run):
    error = run(COUNT.replace("sum(counts)", "set(counts) if word == '2' else 0"), "1 2 3", expect=1).stderr
    assert """the reducer Count.reducer failed at the key '"2"'""" in error
    assert "set is not JSON serializable" in error


@pytest.mark.parametrize("wrong", ["yield word, int(word)", "yield word, sum(counts)"])
def test_return_in_place_of_yield_is_named(run, wrong):
    error = run(COUNT.replace(wrong, wrong.replace("yield", "return")), "1", expect=1).stderr
    assert "it gave '1', which is not a pair: write `yield key, value`" in error


def test_a_key_with_too_many_values_to_hold(tmp_path, tiny_limits):
    source = write(tmp_path / "in", " ".join(f"w{n % 400}" for n in range(999)))
    script = run_path(str(TOP_WORDS))["TopWords"]([str(source), "--top", "2"])
    assert isinstance(script, MRJob)
    with script.make_runner() as runner:
        runner.run()
        assert list(script.parse_output(runner.cat_output())) == [("w99", 3), ("w98", 3)]


def test_the_main_block_runs_up_to_the_start_of_the_job(run, tmp_path):
    code = """
class Scaled(MRJob):
    def mapper(self, _, line):
        yield line, FACTOR * int(line)
if __name__ == "__main__":
    FACTOR = 3
    print("before")
    Scaled.run()
    print("after")
"""
    done = run(code, "2", "-q")
    assert (done.stdout, done.stderr, output_text(tmp_path / "out")) == ("", "before\n", '"2"\t6\n')


@pytest.mark.parametrize("sorts", [False, True])
@pytest.mark.parametrize(
    ("pair", "total"),
    [
        ("word, 1", "sum(values)"),
        ("word, len(word) / 4", "max(values)"),
        ("word, 2**62", "sum(values)"),
        ("len(word), word", "min(values)"),
        ("(word[:1], len(word)), (1, word)", "max(values)"),
        ("word + chr(0xD800), line", "min(values)"),
        ("None, word", "max(values)"),
    ],
)
def test_hooks_give_the_same_compiled(run, tmp_path, pair, total, sorts):
    code = f"""
class Awkward(MRJob):
    SORT_VALUES = {sorts}
    def mapper(self, _, line):
        for word in line.split(" "):
            yield {pair}
    def combiner(self, key, values):
        yield key, {total}
    def reducer(self, key, values):
        yield key, {total}
"""
    text = "".join(f'w{n}  "q{n % 300}" a\\{n % 7} 磨{n % 9} 😀 t\tb \x7f \x01\n' for n in range(6000))
    run(code, text, "--no-vectorize")
    interpreted = parts(tmp_path / "out")
    said = run(code, text, "--explain", "--overwrite").stderr
    assert said.count("runs natively") == (
        0 if "D800" in pair else 1 if "2**62" in pair and sorts else 3 - sorts
    )
    assert parts(tmp_path / "out") == interpreted


@pytest.mark.parametrize(("value", "error"), [("int(line)", "ValueError"), ("{'x': {1}}.get(line)", "JSON")])
def test_a_compiled_hook_fails_at_the_right_record(run, value, error):
    code = COUNT.replace("int(word)", value).replace("sum(counts)", "1")
    said = run(code, "1\n" * 5000 + "x\n" + "2\n" * 5000, "--explain", expect=1).stderr
    assert "in.txt:5001" in said
    assert error in said


@pytest.mark.parametrize("stream", ["sys.stdout.buffer", "sys.stdout.detach()"])
def test_the_main_block_may_wrap_stdout(run, stream, tmp_path):
    main = f"""
if __name__ == "__main__":
    import io, sys
    sys.stdout = io.TextIOWrapper({stream}, encoding="utf-8")
    print("starting")
    Count.run()
"""
    done = run(COUNT + main, "2 2\n")
    assert output_text(tmp_path / "out") == '"2"\t4\n'
    assert done.stderr.startswith("starting\n")


def test_the_main_block_runs_before_the_job_is_made(run, tmp_path):
    code = COUNT.replace("int(word)", "self.weight")
    code += """
    def __init__(self, args=None):
        super().__init__(args)
        self.weight = WEIGHT
if __name__ == "__main__":
    WEIGHT = 7
    Count.run()
"""
    run(code, "a a")
    assert output_text(tmp_path / "out") == '"a"\t14\n'
