"""What is refused and why, what is combined, and the cases that random programs would not meet."""

import itertools
import json
import os
import textwrap
import tracemalloc

import pytest
from comparing import compare
from programs import load
from support import FRAMEWORK, parts, python, write

from mapmill import Job, JobError
from mapmill.columns import column
from mapmill.compiler.function import CompiledFunction
from mapmill.model.events import Notice
from mapmill.model.options import Options
from mapmill.runtime.planning.compiling import plan_compiling
from mapmill.runtime.planning.plan import plan_step
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.compiled_stage import CompiledStage
from mapmill.storage.listing import list_inputs
from mapmill.usercode.shipping import Shipper

LINES = ["a 1", "b 2", "a 3", "c 0", "b 4"]
SUM = "def reducer(key, values):\n    yield key, sum(values)\n"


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
        ("n = 0", "global n\nn += 1\nyield n, 1", "n += 1"),
        ("import random", "yield line, random.random() < 2", "yield line, random.random() < 2"),
        ("import datetime", "yield 1, bool(datetime.date.today())", "yield 1, bool(datetime.date.today())"),
        ("import collections\nd = collections.defaultdict(int)", "d[line]\nyield len(d), 1", "d[line]"),
        ("it = iter(range(99))", "yield next(it), 1", "yield next(it), 1"),
        ("def log(x):\n    print(x)", "log(line)\nyield line, 1", "print(x)"),
        (
            "import typing\nit = iter(range(99))\n"
            "class P(typing.NamedTuple):\n    a: str\n    def n(self):\n        return next(it)",
            "yield line, P(line[0]).n()",
            "return next(it)",
        ),
        ("", "yield line is line, 1", "yield line is line, 1"),
        ("from fractions import Fraction", "n = 1\nyield line, Fraction(n)", "yield line, Fraction(n)"),
        ("", "try:\n    yield int(line), 1\nexcept ValueError:\n    print('bad')", "print('bad')"),
        ("log = []", "mine = log\nmine += [1]\nyield len(log), 1", "mine += [1]"),
        ("log = []\ndef note(x):\n    x.append(1)", "note(log)\nyield len(log), 1", "x.append(1)"),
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
        "first, *_, last = line\nassert first.isalpha(), 'no name'\nyield first, {'n': last}",
        "size: int = len(line)\nyield f'{size:03}{line!r}', size ** 7",
        "last = ''\nfor w in line.split():\n    yield last, w\n    last = w",
        "a = b = []\nfor w in line.split():\n    a.append(w)\nyield 1, b",
        "n = 0\nfor c in (c for c in line if n < 2):\n    n += 1\nyield line, n",
        "x = ''\nfor c in filter(lambda c: x != ' ', line):\n    x = c\n    yield c, 1",
        "w = line\nf = lambda: w\nw = 'x'\nyield f(), 1",
        "while line:\n    yield line, 1\n    line = line[1:]",
    ],
)
def test_other_ways_to_write_a_mapper(body):
    assert explained(job_of(mapper_of(body))) == "the mapper mapper runs natively on all of its 5 records"


@pytest.mark.parametrize(
    ("before", "body"),
    [
        (
            "",
            "its = [iter('abcdef')]\nyield line, list(zip(*its, line))",
        ),
        (
            "import hashlib\ndef feed(h, text):\n    h.update(text.encode())",
            "h = hashlib.md5()\nfeed(h, line)\nyield h.hexdigest(), 1",
        ),
        (
            "from collections import defaultdict\ndef table():\n    return defaultdict(int)",
            "d = table()\nd[line]\nyield line, len(d)",
        ),
        ("", "yield line, len({0} | set([tuple(map(float, [w])) for w in ('nan', 'nan')]))"),
        ("", "for word in (word for word in line.split() if word):\n    yield word, 1"),
    ],
)
def test_rows_share_no_object_that_could_tell(before, body):
    assert explained(job_of(mapper_of(body, before))).startswith("the mapper mapper ")


@pytest.mark.parametrize("items", ["itertools.count(offset)", "range(1, 400_000 + offset, 2)"])
def test_a_loop_that_is_left_early_does_not_list_every_rows_items(items):
    job = job_of(mapper_of(f"for n in {items}:\n    yield line, n\n    break", "import itertools"))
    tracemalloc.start()
    try:
        explained(job, LINES * 2)
        assert tracemalloc.get_traced_memory()[1] < 120 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("setup", ["self.map = self.other", "self.weight = self.half", "choose()"])
def test_functions_that_setup_replaces(setup):
    source = f"""
        def times(n):
            return lambda text: text * n
        def choose():
            global repeated
            repeated = times(2)
        repeated = times(1)
        class mapper(Mapper):
            def setup(self):
                {setup}
            def weight(self):
                return 1
            def half(self):
                return 0.5
            def other(self, offset, line):
                yield line[0], 0.1
            def map(self, offset, line):
                yield repeated(line[0]), self.weight()
    """
    assert explained(job_of(textwrap.dedent(source) + SUM)).count("runs natively on all") == 2


def test_an_exception_that_shows_the_values_prevents_combining():
    reducer = """
        def reducer(key, values):
            values = list(values)
            try:
                if len(values) > 1:
                    raise ValueError(values)
            except ValueError as error:
                yield key, str(error)
    """
    job = job_of(mapper_of("yield line[0], int(line[2])") + textwrap.dedent(reducer))
    assert "map side" not in explained(job)


def test_lambdas_on_one_line_are_told_apart():
    names = load("mapper, reducer = lambda k, v: [(v[0], len(v))], lambda k, v: [(k, max(v))]")
    assert explained(Job(names["mapper"], reducer=names["reducer"])).count("<lambda> runs natively") == 2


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
    assert (
        explained(job_of(source), conf={"limit": 1})
        == "the mapper mapper runs natively on all of its 5 records"
    )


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
        ("int(n)", "values = list(values)\n    yield key, sum(values) / len(values)", False),
        (
            "(1, int(n))",
            "c = t = 0\n    for a, b in values:\n        c += a\n        t += b\n    yield key, t / c",
            True,
        ),
        ("int(n)", "t = 0\n    for v in values:\n        t += v\n    yield key, (t, v)", False),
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


@pytest.mark.parametrize(
    ("reducer", "is_counted"),
    [
        ("yield key, sum(1 for _ in values)", True),
        ("yield key, len(list(values))", True),
        ("n = 0\n    for v in values:\n        n += 0.1\n    yield key, str(n).swapcase()", True),
        ("yield key, sum(1 for v in values if v[1] > '1')", False),
        ("yield key, len(set(values))", False),
        ("for v in values:\n        pass\n    yield key, v", False),
        ("for v in values:\n        v += (1,)\n    yield key, 1", False),
    ],
)
def test_only_the_number_of_values_is_shuffled_for_a_reducer_that_counts(reducer, is_counted, tiny_limits):
    mapper = mapper_of("for n in range(len(line) * 9):\n    yield n // 20 and line[0], tuple(line.split())")
    job = job_of(mapper + f"def reducer(key, values):\n    {reducer}")
    assert ("map side" in explained(job)) == is_counted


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
    assert said.count("runs natively") == 3
    assert "interpre" not in said


RECORD = "from dataclasses import *\nfrom typing import NamedTuple\n{}\n    name: str\n    n: int\n{}"


@pytest.mark.parametrize(
    ("head", "member"),
    [
        ("@dataclass\nclass Sale:", ""),
        ("@dataclass(frozen=True, order=True)\nclass Sale:", ""),
        ("class Sale(NamedTuple):", "    def twice(self): return 2 * self.n"),
        ("@dataclass\nclass Sale:", "    def __post_init__(self): self.n += 1"),
        ("@dataclass\nclass Sale:", "    def __init__(self, name, n): self.name, self.n = name, -n"),
        ("@dataclass(eq=False)\nclass Sale:", "    def __repr__(self): return self.name"),
    ],
)
@pytest.mark.parametrize("made", ["Sale(name, int(n))", "Sale(n=int(n) * 10, name=n)"])
def test_records(head, member, made):
    source = mapper_of(f"name, n = line.split()\nyield name, {made}", RECORD.format(head, member)) + (
        "def reducer(key, values):\n    sales = list(values)\n"
        "    yield key, (len({s.name for s in sales}), sum(s.n for s in sales))\n"
        "    yield key, sales[-1]"
    )
    assert explained(job_of(source)).count("runs natively on all") == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_a_named_tuple_from_collections(workers):
    source = mapper_of(
        "yield line[0], Sale(line[0], int(line[2]))",
        "from collections import namedtuple\nSale = namedtuple('Sale', 'name n')",
    )
    job = job_of(source + "def reducer(key, values):\n    yield key, max(values).n")
    assert explained(job, workers=workers).count("runs natively") == 2
    assert job.collect(LINES, explain=True) == [("a", 3), ("b", 4), ("c", 0)]


@pytest.mark.parametrize("head", ["@dataclass\nclass Sale:", "class Sale(NamedTuple):"])
def test_a_record_whose_class_keeps_state(head):
    record = "import itertools\n" + RECORD.format(head, "    ids = itertools.count()")
    job = job_of(mapper_of("sale = Sale(line, 1)\nyield next(sale.ids), 1", record))
    assert "is interpreted" in explained(job)


@pytest.mark.parametrize("value", ["[[] for _ in line]", "(1, sorted([[0] for _ in line]))[1]"])
def test_the_next_step_gets_separate_lists(value):
    reducer = (
        "def reducer(key, values):\n    for a, b, _ in values:\n        a.append(9)\n        yield 9 in b, 1"
    )
    job = job_of(mapper_of(f"yield 1, {value}") + reducer)
    assert job.collect(LINES, explain=True) == [(False, 1)] * len(LINES)


def test_json_records():
    job = job_of(
        mapper_of("for tag in line['tags']:\n    yield tag, line.get('n', 0)") + SUM, input_format="jsonl"
    )
    records = ['{"tags": ["a", "b"], "n": 1}', '{"tags": ["a"], "n": 2.5}', '{"tags": []}', '{"tags": "ab"}']
    assert explained(job, records).count("runs natively") == 2


@pytest.mark.parametrize("output_format", ["jsonl", "text", "csv", "parquet"])
def test_json_that_is_passed_on_is_written_as_the_interpreter_writes_it(output_format, tmp_path):
    lines = [
        '{ "a": 1.50, "b" : "\\u00e9\\/\\u0001\\"\x7f😀"}',
        '{"b": "", "a": 1e-7, "a": 1e22}',
        '{"a": -0.0}',
    ]
    job = Job(lambda _, row: [(None, row)], reducers=0, input_format="jsonl", output_format=output_format)
    text = write(tmp_path / "in.jsonl", "\n".join(lines[: 2 + (output_format in ("jsonl", "text"))]))
    for name, options in ("fast", {"explain": True}), ("plain", {"vectorize": False}):
        job.run(text, tmp_path / name, **options)
    fast, plain = (
        [part.read_bytes() for part in (tmp_path / name).glob("part-*")] for name in ("fast", "plain")
    )
    assert fast == plain != []


def test_a_batch_whose_loops_would_not_fit_gives_the_same_pairs():
    source = (
        mapper_of("for a in line:\n    for b in line:\n        if a + b == 'xy':\n            yield a, 1")
        + SUM
    )
    assert "interpre" not in explained(job_of(source), ["xy" + "-" * 300] * 8)


@pytest.mark.parametrize(
    ("body", "needs_process"),
    [
        ("yield line.split()[0].title(), 1", False),
        ("yield line.title(), 1", False),
        ("yield line.swapcase(), 1", True),
        ("yield re.sub('[0-9]', '', line), 1", False),
        ("n = 0\nfor word in line.split():\n    n += len(word)\nyield n, 1", False),
        ("yield line[0] in STOP, line[1] in {'1', '2'}", False),
        ("yield len(set(line.split())), 1", False),
        # Only workers agree on the order of a set.
        ("yield ''.join(set(line[:2])), 1", True),
        ("yield ''.join({*line[:2]}), 1", True),
        ("for word in STOP:\n    yield word, 1", True),
    ],
)
def test_falling_back_moves_the_job_to_processes(body, needs_process, tmp_path):
    text = write(tmp_path / "in.txt", "".join(f"w{n % 9} {n}\n" for n in range(50_000)))
    files = list_inputs([str(text)], str)
    written = job_of(mapper_of(body)).steps
    [step] = plan_compiling([plan_step(0, written[0], Shipper())], written, Options(workers=2), files)
    assert step.in_python == needs_process


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        ("ord(key) % parts", "runs natively"),
        ("key > 'a'", "runs natively"),
        ("0 if key == 'a' else parts - 1", "runs natively"),
        ("print() or 0", "is interpreted"),
    ],
)
def test_a_partitioner(result, verdict):
    partitioner = load(f"def choose(key, parts):\n    return {result}")["choose"]
    job = job_of(mapper_of("yield line[0], 1") + SUM, reducers=3, partitioner=partitioner)
    assert f"the partitioner choose {verdict}" in explained(job)


@pytest.mark.parametrize(
    "result", ["1 // (key != 'b')", "3 if key == 'b' else 0", "-(key == 'b')", "0.0", "None"]
)
def test_a_partitioners_errors_read_the_same(result):
    partitioner = load(f"def choose(key, parts):\n    return {result}")["choose"]
    job = job_of(mapper_of("yield line[0], 1"), reducers=3, partitioner=partitioner)
    messages = set()
    for options in {"explain": True}, {"vectorize": False}:
        with pytest.raises(JobError) as caught:
            job.collect({"first": ["a"] * 9999, "second": LINES}, **options)
        messages.add(str(caught.value))
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("first = next(values)\n    for value in values:\n        yield first, value", "runs natively"),
        (
            "if key == 'a':\n        next(values)\n    yield key, (next(values), sum(values))",
            "runs natively",
        ),
        ("yield key, (0 <= next(values) < 3, list(values))", "runs natively"),
        ("if key != 'c':\n        yield key, next(values) in range(next(values))", "runs natively"),
    ],
)
def test_a_reducer_that_takes_its_first_value(body, verdict):
    source = mapper_of("yield line[0], int(line[2])") + f"def reducer(key, values):\n    {body}"
    assert f"the reducer reducer {verdict}" in explained(job_of(source))


def test_records_that_fall_back_keep_their_place(tmp_path):
    source = """
        class mapper(Mapper):
            def map(self, offset, line):
                self.context.count("lengths", len(line))
                for copy in range(40_000 if line.endswith("7777") else len(line) % 3):
                    yield 0, int(line) + copy
                self.context.write("side", offset, int(line))
    """
    lines = [str(10**30 + n if n % 7 == 0 or n == 7777 else n) for n in range(9000)]
    job, text = job_of(source), write(tmp_path / "in.txt", "\n".join(lines))
    events = []
    fast = job.run(text, tmp_path / "fast", explain=True, listeners=[events.append])
    plain = job.run(text, tmp_path / "plain", vectorize=False)
    for name in "part-r-00000", "side-m-00000":
        assert (tmp_path / "fast" / name).read_bytes() == (tmp_path / "plain" / name).read_bytes()
    assert fast.counters["lengths"] == plain.counters["lengths"]
    [said] = [event.text for event in events if isinstance(event, Notice)]
    assert "runs natively on 85.7% of its 9,000 records" in said


def test_a_record_that_needs_too_much_memory_falls_back():
    def mapper(_, size):
        yield size, len(list(range(size)))

    small, large = compare(mapper, [50_000, 5_000_000], most_bytes=1 << 22)
    assert (small, large.problem) == (None, "one record needs more memory than compiled code may use")


def test_an_endless_loop_stops_when_the_job_does():
    def mapper(_, n):
        while n > 0:
            n ^= 1
        yield n, n

    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(
            CompiledFunction(mapper, "endless", "mapper", False, 1 << 20, interrupt).run(
                column([0]), column([2])
            )
        )


def test_a_small_job_does_not_import_the_compiler():
    code = "import sys, mapmill; mapmill.Job(lambda k, v: [(v, 1)]).collect(['a']); print(*sys.modules)"
    assert "mapmill.compiler" not in python("-c", code).stdout


def test_a_small_job_that_turns_out_long_is_compiled_midway(monkeypatch):
    def spread(offset, line):
        for n in range(3):
            yield n, (offset, line)

    lines, job, compiled = list(map(str, range(5000))), Job(spread), []
    expected, feed = job.collect(lines, vectorize=False), CompiledStage.feed
    checks = itertools.count()
    monkeypatch.setattr(TaskAttempt, "may_compile", property(lambda _: next(checks) > 3))
    monkeypatch.setattr(CompiledStage, "feed", lambda *given: compiled.append(len(given[1])) or feed(*given))
    assert job.collect(lines, workers=1) == expected
    assert 0 < sum(compiled) < len(lines)


def test_a_function_that_keeps_falling_back_is_seldom_tried_until_its_records_change():
    mapper = load(mapper_of("yield line.swapcase() if line < 'b' else line, 1"))["mapper"]
    compiled = CompiledFunction(mapper, "hopeless", "mapper", False, 1 << 20)
    keys, odd, usual = column(range(4000)), column(["a" * 20] * 3990 + ["b"] * 10), column(["b" * 20] * 4000)

    def records_left(values):
        return sum(len(outcome.left) for outcome in compiled.run_if_it_pays(keys, values))

    assert [records_left(odd) for _ in range(4)] == [4000] * 4
    assert [records_left(usual) for _ in range(5)] == [4000, 4000, 4000, 0, 0]


def test_a_table_of_many_rows_and_an_ordered_dict():
    before = (
        "from collections import OrderedDict\nORDER = OrderedDict(a=1, b=2)\nORDER.move_to_end('a')\n"
        "ROWS = {n: {'name': str(n), 'tags': [n, 1]} for n in range(5000)}"
    )
    job = job_of(mapper_of("yield ROWS[offset]['name'], (ROWS[4999]['tags'], list(ORDER.items()))", before))
    assert "runs natively on all" in explained(job)


@pytest.mark.parametrize("call", ["Box(**x)", "Pair(**x)", "'{name}:{size:03}'.format(**x)"])
def test_a_dict_as_arguments(call):
    mapper = load(f"def mapper(_, x):\n    yield 1, {call}")["mapper"]
    tables = [{"size": 1, "name": "a"}, {"name": "a", "sise": 1}, {"name": "a", "size": 1, 3: 4}]
    assert list(map(bool, compare(mapper, tables))) == [False, True, True]


@pytest.mark.parametrize("odd", [10**18, -(10**19), 1.0, "1", None, [1, {"n": 2}]])
def test_flat_json_objects_are_read_by_field_whatever_a_later_one_holds(odd, tmp_path):
    rows = [{"n": n, "name": 'é"' * (n % 2)} for n in [0, -7, 10**18 - 1, 12] * 20]
    rows.insert(70, {"n": odd, "name": ""})

    def mapper(_, row):
        yield row["name"], (row["n"], row)

    for count in 70, len(rows):
        source = write(tmp_path / f"{count}.jsonl", "".join(json.dumps(row) + "\n" for row in rows[:count]))
        result = Job(mapper=mapper, reducers=0, input_format="jsonl").run(source, explain=True)
        assert repr(list(result.pairs())) == repr([(row["name"], (row["n"], row)) for row in rows[:count]])


@pytest.mark.parametrize(
    "value",
    [
        "[name for name, rule in RULES.items() if rule.search(line)], RULES['digit'].split(line, maxsplit=1)",
        "calendar.month_name[len(line)], Pair(line, 1)._asdict(), [round(5 * n, -1) for n in range(-9, 9)]",
        "list(csv.DictReader([line, ''], ['a'], delimiter=';')), json.dumps([line], default=str)",
        "list(zip(line.split(), 'ab'.split('a'), strict=True)), list(zip(line, itertools.repeat(1)))",
        "hash((offset, 2)), len({frozenset(line), frozenset(line[::-1]), frozenset('a')})",
    ],
)
def test_everyday_calls_are_compiled(value):
    assert not any(compare(load(mapper_of(f"yield 1, ({value})"))["mapper"], LINES))


def test_a_defaultdict_is_yielded_with_its_factory():
    body = "seen = defaultdict(list)\nseen[line[0]].append(offset)\nyield line[-1], seen"
    assert "runs natively on all" in explained(job_of(mapper_of(body)))


@pytest.mark.parametrize("use", ["Counter(RULES)", "dict(RULES)", "[line] in RULES.keys()"])
def test_a_dict_of_patterns_is_not_taken_for_a_list(use):
    assert all(compare(load(mapper_of(f"yield 1, {use}"))["mapper"], LINES))


def test_a_cached_standard_function_that_is_imported_by_name_is_compiled():
    source = mapper_of("yield urlsplit(line).path, 1", "from urllib.parse import urlsplit")
    assert "natively on all" in explained(job_of(source))


@pytest.mark.parametrize("forms", ["FORMS", "tuple_of_forms", "['%Y', '%d.%m.%Y']"])
def test_a_loop_over_formats_is_compiled(forms):
    before = "from datetime import datetime\nFORMS = ['%Y', '%d.%m.%Y']\ntuple_of_forms = tuple(FORMS)"
    body = f"""for form in {forms}:
    try:
        yield form, datetime.strptime(line, form)
        break
    except ValueError:
        continue
else:
    yield "none", line"""
    assert "natively on all" in explained(job_of(mapper_of(body, before)), ["2024", "1.2.2023", "soon"])


UNBINDING = """def unbind():
        nonlocal e
        try:
            raise TypeError("inner")
        except TypeError as e:
            pass"""


@pytest.mark.parametrize(
    ("error", "use", "native_lines"),
    [
        ("ValueError", "yield str(e), f'{e}!'", "ab"),
        ("KeyError", "yield str(e), 1", "b"),  # It shows its argument in quotes.
        ("ValueError", "yield repr(e), 1", "b"),
        ("ValueError", "later = lambda: str(e)\n    yield later(), 1", "ab"),
        ("ValueError", UNBINDING + "\n    unbind()\n    yield str(e), 1", "b"),
    ],
)
def test_the_message_of_an_error_that_the_function_raised(error, use, native_lines):
    body = f"""try:
    if line == "a":
        raise {error}("no " + line)
    int(line.replace("b", "1"))
except (KeyError, ValueError) as e:
    {use}"""
    reasons = compare(load(mapper_of(body))["mapper"], list("abc"))
    assert "".join(line for line, reason in zip("abc", reasons) if not reason) == native_lines


@pytest.mark.parametrize(
    ("first", "second", "use"),
    [
        ("Side.LEFT", "Side.RIGHT", "self.chosen is FIRST"),
        ("Bits.ONE", "Bits.TWO", "self.chosen is FIRST"),
        ("Thing()", "Thing()", "self.chosen is FIRST"),
        ("partial(add)", "partial(add, more=5)", "self.chosen(1)"),
        ("partial(add, 1)", "partial(add, 1, 2)", "self.chosen()"),
        ("ip_network('1.0.0.0/8')", "ip_network('2.0.0.0/8')", "ip_address(line) in self.chosen"),
        ("timezone(timedelta(hours=1))", "timezone(timedelta(hours=1), 'CET')", "moment(self.chosen)"),
    ],
)
def test_each_copy_runs_code_for_the_object_that_its_own_setup_chose(tmp_path, first, second, use):
    source = f"""
        import enum
        from datetime import datetime, timedelta, timezone
        from functools import partial
        from ipaddress import ip_address, ip_network
        from mapmill import Mapper

        Side, Bits = enum.Enum("Side", "LEFT RIGHT"), enum.Flag("Bits", "ONE TWO")

        class Thing:
            pass

        def add(number, more=0):
            return number + more

        def moment(zone):
            return datetime.fromtimestamp(0, zone)

        FIRST, SECOND = {first}, {second}

        class mapper(Mapper):
            def setup(self):
                self.chosen = FIRST if self.context.input_file.name == "a" else SECOND

            def map(self, _, line):
                yield line, {use}
    """
    for name in "ab":
        write(tmp_path / "in" / name, "1.2.3.4\n")
    compiled, interpreted = (
        list(job_of(source).run(tmp_path / "in", explain=True, workers=1, vectorize=each).pairs())
        for each in (True, False)
    )
    assert repr(compiled) == repr(interpreted)
    assert repr(interpreted[0]) != repr(interpreted[1])


@pytest.mark.parametrize(
    ("members", "needs_process"),
    [
        ("def setup(self):\n    self.n = len(self.context.input_file.name)", False),
        ("def __init__(self):\n    super().__init__()\n    self.n = 1", False),
        ("n = None\ndef setup(self):\n    self.t = {}\n    self.t[1] = 2\n    self.n = self.t[1]", False),
        ("def setup(self):\n    self.n = 1\n    self.context.write('side', 1, 2)", False),
        ("def setup(self):\n    self.n = 1\n    print('ready')", True),
        ("def setup(self):\n    self.n = len(open(self.context.input_path).name)", True),
        ("def setup(self):\n    self.n = os.environ['N'] = 'x'", True),
        ("def setup(self):\n    self.n = list(set('ab'))[0]", True),
        ("def setup(self):\n    self.n = 1 // 0", True),
        ("def setup(self):\n    self.n = 1\ndef cleanup(self):\n    pass", True),
        ("def setup(self):\n    self.n = 1\ndef __setattr__(self, *_):\n    os.getpid()", True),
        ("def setup(self):\n    self.n = 1\ndef __del__(self):\n    print('gone')", True),
        ("def setup(self):\n    self.n = 1\ndef __getattribute__(self, _):\n    os.getpid()", True),
        ("n = property(len, os.putenv)\ndef setup(self):\n    self.n = 1", True),
        ("def setup(self):\n    self.n = 1\ndef map(self, *_):\n    self.n += 1\n    yield 1, self.n", True),
    ],
)
def test_only_a_pure_setup_is_tried_and_gets_threads(tmp_path, capsys, members, needs_process):
    body = textwrap.indent(f"def map(self, _, line):\n    yield line, self.n\n{members}", "    ")
    written = job_of(f"import os\nfrom mapmill import Mapper\nclass mapper(Mapper):\n{body}\n").steps
    files = list_inputs([str(write(tmp_path / "in.txt", "word\n" * 100_000))], str)
    [step] = plan_compiling([plan_step(0, written[0], Shipper())], written, Options(workers=2), files)
    assert step.in_python == needs_process
    assert capsys.readouterr() == ("", "")
    assert "N" not in os.environ
