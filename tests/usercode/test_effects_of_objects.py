"""The effect analysis on code that is called indirectly: by Python, by a library or by the engine."""

import pytest

from mapmill import Sum
from mapmill.usercode.effects import allow_list, effects_of
from mapmill.usercode.independence import is_independent

HEADER = """
import ast, csv, dataclasses, difflib, enum, functools, io, itertools, json, statistics, time, types, typing
import xml.etree.ElementTree as ET
from operator import attrgetter
import numpy as np
NUMBERS, ROWS, WEIGHTS, MATRIX = itertools.count(), [[1]], {"a": 1}, np.eye(2)
"""


def class_with(*members, base=""):
    return f"class C({base}):\n    " + "\n    ".join(members)


def counts_in(method, base=""):
    return class_with(f"def {method}(*_, **__): return next(NUMBERS)", base=base)


NEXT_ID = class_with("id = property(lambda self: next(NUMBERS))")
OPENS = class_with("def __init__(self): self.count = open('a').read")


@pytest.fixture
def load(tmp_path):
    """The step, and the classes that it may be sent: C, if there is one."""

    def load(definitions, body):
        (path := tmp_path / "job.py").write_text(f"{HEADER}{definitions}\ndef step(k, v):\n    {body}\n")
        exec(compile(path.read_text(), str(path), "exec"), namespace := {"__name__": "job"})
        return namespace["step"], [namespace["C"]] if "C" in namespace else []

    return load


@pytest.mark.parametrize(
    ("definitions", "body"),
    [
        ("def f(): pass\nf.params = {}", "f.params[k] = 1"),
        ("import copy\ndef f(): pass", "g = copy.copy(f); g.size = k"),
        ("import copy\ndef f(): pass", "g = copy.deepcopy([f])[0]; g.size = k"),
        ("", "for f in [statistics.mean]: f.size = k"),
        ("", "for f in [difflib.SequenceMatcher]: f.size = k"),
        ("count = 0", "count = 0\n    def inner():\n        global count\n        count += 1\n    inner()"),
        ("def g():\n    return ROWS\n    yield", "try: next(g())\n    except Exception as e: e.value.pop()"),
        ("", "np.median(MATRIX, 0, None, True)"),
        ("", "np.add(v, v, out=(MATRIX,))"),
        ("", "row = MATRIX[0]; row += 1"),
        ("", "rows = ROWS; rows *= 2"),
        ("", "getattr(v, 'real', ROWS).append(1)"),
        ("", "attrgetter('append')(ROWS)(1)"),
        ("TEXT = io.StringIO()", "csv.writer(TEXT).writerow(v)"),
        ("STATE = types.SimpleNamespace(n=0)", "STATE.n += 1"),
        (counts_in("write"), "print(k, file=C())"),
        (counts_in("write"), "csv.writer(C()).writerow(v)"),
        (counts_in("keys"), "yield {**v}"),
        (counts_in("sum"), "np.sum(v)"),
        (counts_in("decode"), "json.loads(v, cls=C)"),
        (counts_in("as_integer_ratio", "float"), "statistics.mean(v)"),
        (counts_in("get", "dict"), "v.get(k)"),
        (counts_in("__missing__", "dict"), "v[k]"),
        (counts_in("__class_getitem__"), "C[1]"),
        (counts_in("__call__"), "v()"),
        (counts_in("__call__"), "sorted(k, key=v)"),
        (counts_in("__call__"), "list(map(v, k))"),
        (counts_in("__enter__"), "with v: pass"),
        (counts_in("__new__"), "list(v)"),
        (counts_in("__reduce__"), "yield k, v"),
        (class_with("__str__ = functools.partialmethod(lambda *_: str(next(NUMBERS)))"), "str(v)"),
        (class_with("__str__ = property(lambda _: lambda: str(next(NUMBERS)))"), "str(v)"),
        (NEXT_ID, "'{0.id}'.format(v)"),
        (NEXT_ID, "sorted(v, key=attrgetter('id'))"),
        (NEXT_ID, "hasattr(v, 'id')"),
        (OPENS, "type(v)()"),
        (OPENS, "dataclasses.replace(v)"),
        (OPENS, "v.count()"),
        (class_with("A = []", base="enum.Enum"), "v.value.append(1)"),
        (class_with("A = 1", base="enum.Enum"), "v.seen = True"),
    ],
)
def test_hidden_state_is_found(load, definitions, body):
    assert effects_of(*load(definitions, body)).state


@pytest.mark.parametrize(
    ("definitions", "body"),
    [
        ("", "sorted(v, key=attrgetter('year')); getattr(v, 'day', None)"),
        ("", "next(csv.reader(io.StringIO(v))); ast.literal_eval(v); time.strptime(v, '%Y').tm_year"),
        ("", "text = io.StringIO(); csv.writer(text).writerow(v); yield k, text.getvalue()"),
        ("", "ET.fromstring(v).attrib['Id']; difflib.SequenceMatcher(None, k, v).ratio()"),
        ("", "np.array(v, dtype=np.float64).mean(axis=0); np.average(v, weights=MATRIX)"),
        ("CONFIG = {'start': 1, 'stop': {'a'}}", "n = CONFIG['start']; n += 1"),
        ("YEAR, MISSING = slice(0, 4), object()", "v[YEAR]; next(v, MISSING)"),
        ("CONFIG = types.SimpleNamespace(least=3)", "k > CONFIG.least"),
        ("@functools.total_ordering\n" + class_with("def __lt__(a, b): return NotImplemented"), "max(v)"),
        (class_with("def __repr__(self): return 'C'"), "c = C(); c.n = 0; c.n += WEIGHTS[k]"),
        (class_with("n: int", base="typing.TypedDict"), "yield k, C(n=sum(v))"),
        # A class that only the mapper uses as a helper does not count against the reducer.
        (OPENS, "yield k, sum(v)"),
        (counts_in("__call__"), "yield k, sum(v)"),
        (counts_in("__enter__"), "yield k, sum(v)"),
        (counts_in("split"), "yield k, sum(v)"),
        (counts_in("insert_word", "dict"), "yield k, sum(v)"),
    ],
)
def test_everyday_code_is_pure(load, definitions, body):
    assert effects_of(*load(definitions, body)).obstacle is None


@pytest.mark.parametrize("reducer", [None, Sum])
def test_the_engines_own_calls_of_a_values_methods_count(load, reducer):
    assert is_independent(reducer, "reducer", load(counts_in("split"), "pass")[1])
    assert not is_independent(reducer, "reducer", load(counts_in("__str__"), "pass")[1])


def test_a_table_that_replaces_a_librarys_is_not_taken_for_constant(load, monkeypatch):
    monkeypatch.setattr("calendar.day_name", ["Mon"])
    allow_list._allow_list.cache_clear()
    step, _ = load("import calendar", "names = [calendar.day_name][0]; names.append(k)")
    assert effects_of(step).state
    allow_list._allow_list.cache_clear()
