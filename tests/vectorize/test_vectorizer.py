"""What is refused and why, what is combined, and the cases that random programs would not meet."""

import textwrap

import pytest
from programs import load
from support import FRAMEWORK, parts, python, write

from mapmill import Job, JobError
from mapmill.columns import column
from mapmill.formats.listing import list_inputs
from mapmill.model.context import Context
from mapmill.model.events import Notice
from mapmill.model.options import Options
from mapmill.runtime.vectorized import vectorize_steps
from mapmill.vectorize import stages

LINES = ["a 1", "b 2", "a 3", "c 0", "b 4"]
SUM = "def reducer(key, values):\n    yield key, sum(values)\n"


@pytest.fixture(autouse=True)
def every_batch_on_columns(monkeypatch):
    monkeypatch.setattr(stages, "SMALLEST_BATCH", 0)


def job_of(source, **settings):
    names = load(textwrap.dedent(source))
    return Job(names["mapper"], combiner=names.get("combiner"), reducer=names.get("reducer"), **settings)


def mapper_of(body, before=""):
    return f"{before}\ndef mapper(offset, line):\n{textwrap.indent(body, '    ')}\n"


def explained(job, lines=LINES, **options):
    """What --explain says, once the answer is known to be the interpreter's."""
    events = []
    found = job.collect(lines, explain=True, listeners=[events.append], **options)
    assert repr(found) == repr(job.collect(lines, vectorize=False, **options))
    return "\n".join(event.text for event in events if isinstance(event, Notice))


@pytest.mark.parametrize(
    ("before", "body", "line"),
    [
        ("", "print(line)\nyield line, 1", "print(line)"),
        ("seen = set()", "seen.add(line)\nyield len(seen), 1", "seen.add(line)"),
        ("seen = {}", "seen[line] = 1\nyield len(seen), 1", "seen[line] = 1"),
        ("n = 0", "global n\nn += 1\nyield n, 1", "global n"),
        ("import random", "yield line, random.random() < 2", "yield line, random.random() < 2"),
        ("import datetime", "yield 1, bool(datetime.date.today())", "yield 1, bool(datetime.date.today())"),
        ("import collections\nd = collections.defaultdict(int)", "d[line]\nyield len(d), 1", "d[line]"),
        ("it = iter(range(99))", "yield next(it), 1", "yield next(it), 1"),
        ("def log(x):\n    print(x)", "log(line)\nyield line, 1", "print(x)"),
        ("", "last = ''\nfor w in line.split():\n    yield last, w\n    last = w", "yield last, w"),
        ("", "a = b = []\nfor w in line.split():\n    a.append(w)\nyield 1, b", "a.append(w)"),
        ("", "w = line\nf = lambda: w\nw = 'x'\nyield f(), 1", "f = lambda: w"),
        ("", "yield line is line, 1", "yield line is line, 1"),
        ("", "while line:\n    yield line, 1\n    line = line[1:]", "while line:"),
        ("", "try:\n    yield int(line), 1\nexcept ValueError:\n    print('bad')", "print('bad')"),
        ("log = []", "mine = log\nmine += [1]\nyield len(log), 1", "def mapper(offset, line):"),
        (
            "log = []\ndef note(x):\n    x.append(1)",
            "note(log)\nyield len(log), 1",
            "def mapper(offset, line):",
        ),
    ],
)
def test_what_is_refused_names_its_line(before, body, line):
    verdict, shown, *_ = explained(job_of(mapper_of(body, before))).splitlines()
    assert verdict.startswith("the mapper mapper is interpreted: <program")
    assert shown.strip() == line


@pytest.mark.parametrize(
    "body",
    [
        "return [(word, 1) for word in line.split()]",
        "return [(line[0], 1), (line[-1], 2)] if line < 'b' else None",
        "return list(Counter(line).items())",
        "yield from zip(line.split(), line.split()[1:])",
        "if m := PATTERN.match(line):\n    yield m.groups()",
        "for letter in letters(line):\n    yield letter, offset",
        "first, *_, last = line\nassert first.isalpha(), 'no name'\nyield first, {'n': last}",
        "size: int = len(line)\nyield f'{size:03}{line!r}', size ** 70",
    ],
)
def test_other_ways_to_write_a_mapper(body):
    assert explained(job_of(mapper_of(body))) == "the mapper mapper runs on columns"


def test_lambdas_on_one_line_are_told_apart():
    names = load("mapper, reducer = lambda k, v: [(v[0], len(v))], lambda k, v: [(k, max(v))]")
    assert explained(Job(names["mapper"], reducer=names["reducer"])).count("<lambda> runs on columns") == 2


def test_a_function_without_source_is_interpreted():
    mapper = eval(compile("lambda offset, line: [(line, 1)]", "<generated>", "eval"))
    assert "no source" in explained(Job(mapper))


def test_source_that_changed_after_loading_is_not_believed(tmp_path):
    path, names = write(tmp_path / "job.py", mapper_of("yield line, 1")), {}
    exec(compile(path.read_text(), str(path), "exec"), names)
    write(path, mapper_of("yield line, 2"))
    assert "its source has changed" in explained(Job(names["mapper"]))


def test_a_method_reads_what_setup_left():
    source = """
        LIMIT = 0
        class mapper(Mapper):
            def setup(self):
                global LIMIT
                LIMIT, self.names = int(self.context.conf["limit"]), {"a": "Ann"}
                yield "first", 0.5
            def name(self, letter):
                return self.names.get(letter, self.context.input_file.name)
            def map(self, offset, line):
                letter, number = line.split()
                if int(number) > LIMIT:
                    yield self.name(letter), int(number)
    """
    assert explained(job_of(source), conf={"limit": 1}) == "the mapper mapper runs on columns"


def test_an_attribute_that_turns_out_to_have_state_is_left_alone():
    source = """
        class mapper(Mapper):
            def setup(self):
                self.numbers = iter(range(99))
            def map(self, offset, line):
                yield next(self.numbers), line
    """
    assert job_of(source).collect(LINES, explain=True) == list(enumerate(LINES))


@pytest.mark.parametrize(
    ("value", "reducer", "is_combined"),
    [
        ("int(n)", "yield key, sum(values)", True),
        ("int(n) * 4611686018427387904", "yield key, sum(values)", True),
        ("int(n)", "values = list(values)\n    yield key, sum(values) / len(values)", True),
        ("(name, int(n))", "yield key, max(v[1] for v in values)", True),
        ("int(n) if n != '3' else 0.1", "yield key, sum(values)", False),
        ("n == '3'", "yield key, max(values)", False),
        ("int(n)", "t = 0.0\n    for v in values:\n        t += v\n    yield key, t", False),
        ("int(n)", "yield key, sum(v * v for v in values)", False),
        ("int(n)", "values = list(values)\n    yield key, (sum(values), values[0])", False),
    ],
)
def test_only_integers_are_combined(value, reducer, is_combined):
    source = (
        mapper_of(f"name, n = line.split()\nyield name, {value}")
        + f"def reducer(key, values):\n    {reducer}"
    )
    assert ("map side" in explained(job_of(source))) == is_combined


def test_a_handler_that_yields_a_float_prevents_combining():
    body = "try:\n    n = 6 // int(line[2])\nexcept ZeroDivisionError:\n    n = 0.1\nyield 'all', n"
    assert "map side" not in explained(job_of(mapper_of(body) + SUM))


@pytest.mark.parametrize(("result", "is_dropped"), [("sum(values)", True), ("sum(values) % 2", False)])
def test_a_combiner_is_dropped_only_if_the_shuffle_does_the_same(result, is_dropped):
    source = mapper_of("yield line[0], 1") + SUM + f"def combiner(key, values):\n    yield key, {result}"
    assert ("map side" in explained(job_of(source))) == is_dropped


@pytest.mark.parametrize(
    "source",
    [
        mapper_of("yield line[0], 1 // int(line[2])"),
        mapper_of("yield line.split(), 1"),
        mapper_of("yield line"),
        mapper_of("return line[0], 1"),
        mapper_of("yield line, PATTERN.match(line)"),
        mapper_of("yield line[0], int(line[2])")
        + "def reducer(key, values):\n    yield key, 1 / sum(values)",
        mapper_of("yield line[0], 1") + "def reducer(key, values):\n    yield key, values[0]",
    ],
)
def test_errors_read_the_same(source):
    job, messages = job_of(source), set()
    for options in {"explain": True}, {"vectorize": False}:
        with pytest.raises(JobError) as caught:
            job.collect(LINES, **options)
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_skipped_records_and_counters(tmp_path):
    source = """
        class mapper(Mapper):
            def map(self, offset, line):
                self.context.count("seen", line[0], n=2)
                yield line[0], 12 // int(line[2])
    """
    job, text = job_of(source), write(tmp_path / "in.txt", "\n".join(LINES))
    fast = job.run(text, tmp_path / "fast", explain=True, max_bad_records=1)
    plain = job.run(text, tmp_path / "plain", vectorize=False, max_bad_records=1)
    assert parts(fast.path) == parts(plain.path)
    assert fast.counters["seen"] == plain.counters["seen"]
    assert fast.counters[FRAMEWORK]["Map skipped records"] == 1


def test_csv_fields_and_a_chain():
    first = job_of(mapper_of("yield line['name'], (int(line['n']), line.get('x', 0.5))"), input_format="csv")
    second = job_of(mapper_of("n, x = line\nyield offset.upper(), n * x") + SUM)
    said = explained(first.then(second), ["name,n", "a,1", "b,2", "a,3"])
    assert said.count("runs on columns") == 3
    assert "interpre" not in said


def test_json_records():
    job = job_of(
        mapper_of("for tag in line['tags']:\n    yield tag, line.get('n', 0)") + SUM, input_format="jsonl"
    )
    records = ['{"tags": ["a", "b"], "n": 1}', '{"tags": ["a"], "n": 2.5}', '{"tags": []}', '{"tags": "ab"}']
    assert explained(job, records).count("runs on columns") == 2


def test_a_batch_whose_loops_would_not_fit_gives_the_same_pairs():
    source = (
        mapper_of("for a in line:\n    for b in line:\n        if a + b == 'xy':\n            yield a, 1")
        + SUM
    )
    assert "interpre" not in explained(job_of(source), ["xy" + "-" * 300] * 8)


@pytest.mark.parametrize(
    ("body", "needs_process"),
    [("yield line.split()[0].title(), 1", False), ("yield re.sub('[0-9]', '', line), 1", True)],
)
def test_python_on_distinct_values_moves_the_job_to_processes(body, needs_process, tmp_path):
    text = write(tmp_path / "in.txt", "".join(f"w{n % 9} {n}\n" for n in range(50_000)))
    files = list_inputs([str(text)], str)
    [step] = vectorize_steps(job_of(mapper_of(body)).steps, Options(workers=2), False, print, files)
    assert step.mapper.needs_process == needs_process


def test_a_step_goes_back_to_the_interpreter_when_columns_lose():
    kind = load(mapper_of("try:\n    yield int(line), 1\nexcept ValueError:\n    yield line, 0"))["mapper"]
    stage = stages.VectorizedMapper(kind, stages.compile_stage(kind, "map"))
    stage.context = Context()
    stage.setup()
    numbers, words = (column([f"{start}{n}" for n in range(2000)]) for start in ("", "w"))
    ran = [stage.map_batch(batch, batch) is not NotImplemented for batch in (numbers, numbers, *[words] * 4)]
    assert (ran[:3], ran[-1]) == ([True] * 3, False)


def test_a_small_job_does_not_import_the_vectorizer():
    code = "import sys, mapmill; mapmill.Job(lambda k, v: [(v, 1)]).collect(['a']); print(*sys.modules)"
    assert "mapmill.vectorize" not in python("-c", code).stdout
