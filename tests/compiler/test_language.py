"""Corners of Python that are easy to get wrong, and everyday code that must not fall back."""

import sys
import textwrap
import types

import pytest
from comparing import compare
from programs import load

from mapmill.compiler.native.json import parse_json
from mapmill.compiler.native.memory import grow_list
from mapmill.kernels import linker

LINES = ["3 1 2 1", "b a b 7", "5", "", "1 x 2"]
DEFINITIONS = """
import contextlib, functools, operator, statistics
COLLIDING = {7, 15, 23, 64, 31}
GROWN = set(range(0, 900, 9)) - set(range(40, 890))

class Secret:
    def __init__(self, value):
        self.__value = value

class Picky:
    def __init__(self, size):
        self.size = size
    def __iadd__(self, other):
        return NotImplemented
    def __add__(self, other):
        return 1
    def __floordiv__(self, other):
        return 2
    def __mod__(self, other):
        return 3

class Pickier(Picky):
    def __radd__(self, other):
        return 4

class Masked:
    def __init__(self):
        self.size = 1
    def __getattribute__(self, name):
        return 2

class Refusal(Exception):
    def __init__(self, why):
        pass

class Late(Box):
    def __post_init__(self):
        self.size = 9

@dataclass
class Contrary:
    size: int
    def __ne__(self, other):
        return True

PATTERNS = [re.compile("b"), re.compile("3")]
RULES = [("x", re.compile("x")), ("two", re.compile("2"))]
FIRST = Box("first")
BOXES = {"5": FIRST}

def apply(function, callee, out=1, self=2):
    return function(callee) + out + self

@functools.wraps(clean)
def wrapped(text, times=2):
    return text * times

def attempt(action):
    try:
        return action()
    except TypeError:
        return "TypeError"
    except AttributeError:
        return "AttributeError"
    except ValueError:
        return "ValueError"
"""

#: Each may fall back, but must give what the interpreter gives. An expression stands for yielding it.
CORNERS = [
    "10**20, 1",
    "1e30 < 10**20, float('nan') < 10**20, 1 / Decimal('1e-30') < 10**20",
    "[(n == 10**20, bool(10**20), 10**20 is None, isinstance(10**20, int)) for n in (1, 2)]",
    "best = 10**20\nfor word in words:\n    best = min(best, len(word))\nyield 0, best",
    "2**62 + 2**62 < 2**64, -(10**20) < 1",
    "f = None if len(words) > 1 else len\nyield 0, f is None",
    "f = 1 if len(words) > 1 else len\nyield 0, type(f) is int",
    "f = 'A' if len(words) > 1 else len\nyield 0, attempt(lambda: f.lower())",
    "first, *rest = tuple(words)\nyield first, rest",
    "words.sort(key=words.count)\nyield 0, words",
    "rows = [[2], [1], [3], ['a']]\nattempt(lambda: rows.sort())\nyield 0, rows",
    "attempt(lambda: words.sort(key=int))\nyield 0, words",
    "numbers = (int(w) for w in words)\nyield attempt(lambda: sum(numbers)), attempt(lambda: sum(numbers))",
    "numbers = (n for n in map(int, words))\nyield attempt(lambda: sum(numbers)), next(numbers, None)",
    "rows = [[1, 2], [3, 4]]\nfor column in zip(*rows):\n    rows[0][1] = 9\n    yield 0, column",
    "yield 0, ((yield from []) is None)",
    "for n in {7, 15}:\n    yield n, 0",
    "list(COLLIDING), list(GROWN), list(STOP)",
    "attempt(lambda: min({(9, 0), (9, 'a'), (8, len(words))}))",
    "attempt(lambda: min({(8, len(words)), (7, 0), (len(words), 0), (8, 'a')}))",
    "attempt(lambda: len({1, len(words) * 0 + 1}.intersection(map(int, words))))",
    "attempt(lambda: re.match('z', line).group(0, int(line)))",
    "attempt(lambda: line.nothing(int(line)))",
    "attempt(lambda: tuple(words).nothing(int(line)))",
    "attempt(lambda: Box('a').nothing(int(line)))",
    "attempt(lambda: math.nothing(int(line)))",
    "sum([0.1] * 10, False), sum([0.1] * 10, 0)",
    "attempt(lambda: abs(None))",
    "attempt(lambda: Pair(*words))",
    "row = json.loads('{\"a\": 1}')\ntry:\n    for k in row:\n        row['b'] = 1\n"
    "except RuntimeError:\n    yield 0, 1",
    "attempt(lambda: heapq.heappush(None, 1))",
    "attempt(lambda: heapq.heapify(('a',)))",
    "attempt(lambda: words.insert(-9.5, 'a'))",
    "attempt(lambda: line.rsplit(' ', None))",
    "attempt(lambda: Counter(words).most_common(-1.5))",
    "attempt(lambda: list(itertools.combinations(words, 2.0)))",
    "attempt(lambda: list(itertools.islice(words, None, 2)))",
    "attempt(lambda: json.dumps(words, separators=None))",
    "attempt(lambda: divmod(Picky(1), 2))",
    "attempt(lambda: Counter(None).total())",
    "dict(Counter({'a': True}) + Counter({'b': True}))",
    "line.translate(Counter({49: 50}))",
    "line.__class__ is str",
    "BOXES.get(line) is FIRST",
    "attempt(lambda: Secret(1).__value)",
    "picky = Picky(1)\npicky += 1\nyield 0, picky is NotImplemented",
    "Picky(1) + Pickier(1)",
    "Masked().size",
    "Late('a').size",
    "Contrary(1) != Contrary(1)",
    "try:\n    raise Refusal\nexcept Refusal:\n    yield 0, 1\nexcept TypeError:\n    yield 0, 2",
    "try:\n    raise ()\nexcept TypeError:\n    yield 0, 2",
    "TABLE = 1\ndef inner():\n    global TABLE\n    return TABLE\nyield 0, inner()",
    "if line == 'never':\n    import winreg, fcntl\nif line == 'nor this':\n    import msvcrt\nyield 0, 1",
    "attempt(lambda: re.findall('(?u)a', line, 256))",
    "row = json.loads('{}')\nrow['row'] = row\nyield 0, attempt(lambda: json.dumps(row))",
]
#: These must also run natively, at least on the first line.
EVERYDAY = [
    "len(line) < 10**20, 2.5 >= 2**64, Decimal(words[0]) <= 100000000000000000000, 2**10, 0**0",
    "apply(function=len, callee=line, out=3, self=4), (lambda out: out)(out=1), '{self}'.format(self=1)",
    "wrapped(line)",
    "sum([0.1] * 10), sum([1e16, 1, 1.0, -1e16]), sum([1, 0.1, 0.2, True, 0.3]), sum([0.1, 0.2, 0.3], 1.5)",
    "[n for n in COLLIDING], any(word in line for word in STOP)",
    "dict(a=1, b=line), dict({'a': 2}, a=line), list(), str(), int(), float(), bool()",
    "table = {}\ntable.update(a=1)\nyield 0, table",
    "table = defaultdict(lambda: [0, 0])\ntable[line][0] += 1\nyield 0, dict(table)",
    "table = defaultdict(lambda: defaultdict(float))\ntable[line][1] += 1\nyield 0, dict(table[line])",
    "[defaultdict(str)[0], defaultdict(list)[0], defaultdict(bool)[0], len(defaultdict(set)[0])]",
    "[text.center(width, '*') for text in ('', 'a', 'ab', line) for width in range(10)]",
    "[n in range(1, 2**60, 2) for n in range(-2, 4)], [n in range(9, 1, -3) for n in range(12)]",
    "sum([words, words], []), int(words[0], 10), int(words[0], base=10)",
    "try:\n    yield 0, int(line + 'x')\nexcept ValueError as error:\n    yield 0, None",
    "[(type(x) == int, type(x) is not str, type(x) in (float, bool)) for x in (1, 'a', 2.5, True, None)]",
    "words[1:3] = 'xyz'\nwords[:0] = words\nwords[5:2] = ['q']\nwords[-1:] = []\nyield 0, words",
    "other = words[:]\ndel words[2:]\ndel other[:1], other[-1]\nwords[:] = sorted(words)\nyield words, other",
    "statistics.mean(map(int, words)), statistics.mean([2, 4]), statistics.mean([True])",
    "list(itertools.accumulate(words)), list(itertools.accumulate(map(int, words), max, initial=2))",
    "tuple(words).count('1'), ('a', '3').index(words[0]), (0,) * len(words)",
    "re.findall('[A-Z1]', line, re.I), re.sub('A|1', '', line, flags=re.I | re.A)",
    "from math import sqrt as root, pi\nimport json, os\nyield root(pi), json.dumps(words)",
    "line.replace('1', 'x', 1), line.replace(' ', '', 0), line.replace(' ', '', -1)",
    "c = Counter(words)\nc.subtract('13')\nyield [*c.elements()], c - Counter('2')",
    "try:\n    raise KeyError(line) from None\nexcept KeyError:\n    yield 0, 1",
    "bool({}.items()), bool(range(len(words))), Box('a') == None, Box('a') != line",
    "[list(json.loads(text)) for text in ('[1, 2]', '{\"a\": 1}')], [w for w in words[4:] or ()]",
    "[name for name, pattern in RULES if pattern.search(line)], any(p.match(line) for p in PATTERNS)",
    "for name, p in RULES:\n    if p.search(line):\n        break\nelse:\n    name = 0\nyield name, 1",
    "Pair(*words[:2]), date(*map(int, words[:3])), '%s/%s' % tuple(words[:2]), (0, *words, *(1, 2))",
    "key = ()\nfor word in words:\n    key += (word,)\n    yield key, 1",
    "max(map(Box, words), key=operator.attrgetter('size', 'name')).name, set(words).issuperset('12')",
    r"re.sub(r'(\d)(?P<gap> )?', r'\g<gap><\1\g<0>', line), line.rsplit(None, 1), (line + ' ').rsplit()",
    "words.sort(key=int, reverse=True)\nyield 0, words",
]


def mapper_of(case):
    body = case if "yield" in case else f"yield 0, ({case})"
    source = "def mapper(offset, line):\n    words = line.split()\n" + textwrap.indent(body, "    ")
    return load(f"{DEFINITIONS}\n{source}\n")["mapper"]


@pytest.mark.parametrize("case", CORNERS)
def test_a_corner_gives_what_the_interpreter_gives(case):
    compare(mapper_of(case), LINES)


@pytest.mark.parametrize("case", EVERYDAY)
def test_everyday_code_runs_natively(case):
    assert compare(mapper_of(case), LINES)[0] is None


def test_an_empty_record_is_false():
    assert compare(lambda _, row: [(0, bool(row))], [{}, {}]) == [None, None]


def test_a_users_module_may_have_the_name_of_a_standard_one(monkeypatch):
    module = types.ModuleType("statistics")
    module.__file__ = "statistics.py"
    module.median = load("def median(values):\n    return 'mine'\n")["median"]
    monkeypatch.setitem(sys.modules, "statistics", module)
    assert compare(mapper_of("statistics.median([1])"), LINES)[0] is None


def test_a_reason_is_plain_english():
    [reason] = compare(mapper_of("len(iter(words))"), ["a"])
    assert reason.problem == "using an iterator in this way is not compiled"


def test_a_helper_is_not_mistaken_for_the_copy_inside_another():
    """The JSON parser has its own copy of the helper that grows a list, which suits only its own items."""
    address = linker.address_of(grow_list)
    linker.address_of(parse_json)
    assert linker.engine().get_function_address(linker.symbol_of(grow_list)) == address
