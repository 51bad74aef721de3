"""Random programs in the compiler's language, and awkward lines for them."""

import itertools
import linecache
import warnings

# fmt: off
TOKENS = [
    "a", "b", "ab", "A", "The", "the", "x,y", "1", "2", "7", "0", "-3", "+5", "10", "007", "-0", "1_0", "2.5",
    "0.1", "-0.0", ".5", "5.", ".", "-", "1e3", "1e308", "inf", "nan", "١٢", "²", "9007199254740993",
    "9223372036854775807", "-9223372036854775808", "123456789012345678901234567890", "999999999999999999",
    "0.30000000000000004", "123456789.123456789", "İ", "ß", "ΑΣ", "ǅ", "é",
    "水车", "。", "😀", "\0", "a" * 70,
]
SEPARATORS = [" "] * 6 + [",", ",", "\t", "  ", " , ", "\u3000", "\xa0", "\x1c", "\u2003", "\x85", ""]
PRELUDE = '''
import bisect, calendar, copy, csv, enum, hashlib, heapq, html, io, itertools, json, math, re, statistics
import string, time
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
import numpy as np
from mapmill import Mapper, Reducer
Level, Letter = enum.IntEnum("Level", "a b c", start=0), enum.Enum("Letter", {"a": "a", "b": "1"})
TEMPLATE, RULES = "{a:>3}|{a}", {"digit": re.compile("[0-9]"), "twice": re.compile("(a.?){2}")}
WEIGHTS, CENTRES = np.array([0.1, -2.0, 7.3]), np.array([[0.0, 1.1, 2.0], [0.3, -1.0, 9.0]])
TABLE, STOP, PATTERN = {"a": 1, "b": 2.5, "1": 3}, {"a", "the", "1"}, re.compile(r"(\\w)(\\d)?")

def clean(word, junk=",."):
    if not word:
        return "?"
    return word.strip(junk).lower()

def number(text):
    try:
        return int(text)
    except ValueError:
        return -1

Pair = namedtuple("Pair", "name size")

@dataclass(order=True)
class Box:
    name: str
    size: int = 0

    def grow(self, by):
        self.size += by
        return self

def kind_of(value):
    match value:
        case None | True | "a" | 1:
            return "literal"
        case [[*_], _] | []:
            return "nested"
        case [first, *rest] if len(rest) < 2:
            return str(first)
        case (_, "1" | "a" as second, *_):
            return second
    return "other"

def letters(word):
    for letter in word:
        if letter.isalpha():
            yield letter
'''
#: By type: s is a str, i an int, f a float, b a truth, l a list of str, n a list of numbers,
#: d a dict from str to int, e a set of str, t a tuple of str, o a Box, m a datetime, c a Decimal,
#: x anything, a one of NumPy's arrays, g one of its numbers.
LEAVES = {
    "s": ["'a'", "','", "''", "'水'", "'1'", "' '"], "i": ["0", "1", "2", "-1", "3", "-2", "2**62", "True"],
    "f": ["0.5", "0.1", "-0.0",
    "1e308"], "b": ["True"], "l": ["['a', '1']"], "n": ["[1, 2.5]"], "x": ["None"],
    "d": ["{'a': 1}", "{}", "Counter()", "defaultdict(int)"], "e": ["{'a', '1'}", "set()"], "t": ["'a', 'b'"],
    "o": ["Box('a')"], "m": ["datetime(2024, 2, 28, 23)"], "c": ["Decimal('-1.50')", "Decimal(0)"],
    "a": ["np.array([1, 2, 7])", "WEIGHTS + 0", "np.zeros(3)"], "g": ["np.float64(0.1)", "np.int64(2)"],
}
FORMS = {
    "s": [
        "html.unescape({s})", "string.capwords({s})", "{s}.encode('ascii', 'ignore').decode()",
        "Level({i} % 4).name", "str(Letter({s}))", "str({m} - {m})", "str(Pair({s}, {i}))",
        "time.strftime('%j %H', time.gmtime({i}))", "('%(a)s' % {d})", "statistics.median_low({l})",
        "{s}.lower()", "{s}.upper()", "{s}.strip()", "{s}.lstrip('a水 ')",
        "{s}.rstrip('。,0')", "{s}.title()",
        "{s}[{i}]", "{s}[{i}:]", "{s}[:{i}]", "{s}[{i}:{i}]", "{s}[::-1]", "{l}[0]", "{l}[-1]", "{l}[{i}]",
        "({s} + {s})", "str({x})", "'-'.join({l})", "''.join(sorted({s}))", "{s}.replace('a', '水')",
        "{s}.replace({s}, {s})", "('%s:%s' % ({x}, {i}))", "clean({s})", "clean({s}, junk='a')",
        "({s} if {b} else {s})", "({s} or {s})", "re.sub('[0-9]', '', {s})", "max({s}, {s})", "min({l})",
        "','.join(map(str, {n}))", "{s}.strip(string.digits)", "{s}.partition(',')[2]",
        "PATTERN.search({s})[1]", "str(PATTERN.match({s}).groups())",
        "' '.join({e})", "{o}.name", "Pair({s}, {i}).name", "json.dumps({x})", "{m}.strftime('%b %d %H:%M')",
        "('%-4s|%03d|%.2f' % ({s}, {i}, {f}))", "format({f}, '>9.3f')", "{s}.capitalize()", "{s}.zfill(4)",
        "{s}.rsplit(',', 1)[-1]", "{s}.removeprefix('a')", "max({d}, key=len)", "repr({t})",
        "{s}.translate(str.maketrans('a1', '水x', ','))", "max({l}, key=len, default='')",
        "{s}.center(len({s}))", "{s}.replace('a', '', {i})", "next(iter({l}), '')", "next(letters({s}))",
        "next((w for w in {l} if {b}), {s})", "(lambda w, k={s}: w + k)({s})", "type({x}).__name__",
        "kind_of({x})", "kind_of({l})", "str({c})", "format({c}, '.1f')", "hex({i})", "statistics.mode({l})",
        "hashlib.md5({s}.encode()).hexdigest()[:{i}]", "TEMPLATE.format(**{d})",
        "calendar.day_abbr[{i}]", "'|'.join(k for k, rule in RULES.items() if rule.search({s}))",
        "RULES['digit'].sub('#', {s}, count=1)", "{m}.strftime('%I%p %U %W %u %w')",
        "next(csv.DictReader([{s}], ['a', 'b']))['b']", "Pair({s}, {i})._asdict()['name']",
    ],
    "i": [
        "calendar.timegm({m}.timetuple())", "len({d}.keys() & set({l}))", "Level[{s}].value",
        "len(set.intersection(*map(set, {l})))", "{m}.time().minute",
        "len({s})", "len({l})", "int({s})", "number({s})", "number({s})", "({i} + {i})", "({i} - {i})",
        "({i} * {i})", "({i} // {i})", "({i} % {i})", "(-{i})", "abs({i})", "int({f})", "min({i}, {i})",
        "max({i}, {i})", "len(set({l}))", "{s}.count('a')", "sum(len(w) for w in {l})", "int({b})",
        "({b} + {b})", "{s}.count({s})", "{s}.count('aa')", "len(set({n}))", "len(list(letters({s})))",
        "{d}.get({s}, 0)", "{d}[{s}]", "len({e})", "sum({d}.values())", "{o}.grow({i}).size", "round({f})",
        "({m} - {m}).days", "{m}.weekday()", "{s}.find({s})", "{l}.index({s})", "divmod({i}, {i})[1]",
        "bisect.bisect(sorted({l}), {s})", "({i} >> 1 & {i})", "math.floor({f})", "{l}.count({s})",
        "int({s}, 10)", "{t}.count({s})", "{t}.index({s})", "math.gcd({i}, {i})",
        "(({i} * {i} + {i}) % {i})", "({i} * {i} % 97)", "int({c})", "int({s}, 16)",
        "round({i} * 5, -1)", "hash(({s}, {i}))", "len(set(map(frozenset, {l})))",
    ],
    "f": [
        "float({s})", "float({i})", "({i} / {i})", "({f} + {f})", "({f} * {i})", "({f} / {f})", "({f} - {i})",
        "(-{f})", "abs({f})", "round({f}, 1)", "({f} % 2)", "max({f}, {f})", "min({f}, {i})", "sum({n})",
        "max({n})", "min({n})", "TABLE.get({s}, 0)", "math.sqrt({i})",
        "math.log({f})", "({f} ** 2)", "({f} // {f})", "math.hypot({f}, {i})", "({m} - {m}).total_seconds()",
        "statistics.mean(map(len, {l}))", "statistics.median({n})", "json.loads({s})",
        "statistics.mean({n})", "statistics.pstdev({n})", "math.fsum({n})", "float({c})",
        "(({f} * {i} + {i}) % 3)",
    ],
    "b": [
        "(Level({i} % 3) == {x})", "({m}.time() < {m}.time())", "(Letter({s}) in (Letter.a, {s}))",
        "({s} == {s})", "({s} != {s})", "({s} < {s})", "({s} >= {s})", "({i} < {i})", "({i} == {f})",
        "({f} > {i})", "({i} <= {i} < {i})", "({s} in {s})", "('a' in {s})",
        "('车 ' not in {s})", "({s} in STOP)",
        "({s} in {l})", "{s}.isdigit()",
        "({s} in 'a1水')", "({s} in ('', '7', 'é'))",
        "{s}.startswith({s})", "{s}.endswith({s})", "(not {x})", "bool({x})",
        "({b} and {b})", "({b} or {b})", "(TABLE.get({s}) is None)",
        "(line is not None)", "(PATTERN.match({s}) is not None)", "({x} == {x})",
        "any(w.isalpha() for w in {l})",
        "({s} in {d})", "({e} <= {e})", "({t} < {t})", "({l} > {l})", "({o} < {o})", "({m} < {m})",
        "{s}.islower()", "isinstance({x}, (int, str))", "({t} in Counter([{t}, {t}]))",
        "({i} in range({i} % 9, {i} % 7, -2))", "(type({x}) == int)", "{e}.issubset({l})", "({x} is None)",
        "({x} < 2**64)", "({c} < {c})", "({c} == {x})",
    ],
    "d": [
        "Counter({l})", "dict({d})", "dict(zip({l}, range(9)))", "dict.fromkeys({l}, {i})", "{d}.copy()",
        "dict((k, len(list(g))) for k, g in itertools.groupby({l}, key=str.lower))", "({d} if {b} else {d})",
        "dict(Counter({s}).most_common(2))", "dict({d}, a={i})", "(Counter({d}) - Counter({l}))",
        "(Counter({l}) + Counter({d}))",
    ],
    "e": ["set({l})", "set({s})", "({e} & {e})", "({e} - {e})", "({e} | {e})", "{e}.intersection({l})"],
    "t": ["tuple({l})", "({s}, {s})", "({t} + {t})", "{t}[1:]", "tuple(sorted({t}))"],
    "o": ["Box({s}, {i})", "Box(name={s})",
          "Box(**dict(size={i}, name={s}))", "Box(**{d})", "max({o}, {o})", "({o} if {b} else {o})"],
    "m": ["({m} + timedelta(hours={i}))", "({m} - timedelta(len({s})))", "{m}.replace(day=len({s}))"],
    "c": ["Decimal({s})", "Decimal({i})", "({c} + {c})", "({i} - {c})", "({c} * {c})", "({c} / 4)",
          "round({c}, 1)", "sum(map(Decimal, {l}))", "max({c}, {c})", "({c} or {c})"],
    "l": [
        "copy.copy({l})", "list(itertools.compress({l}, {n}))", "list(Counter({l}) & Counter({l}))",
        "list(deque({l}, 2))", "list(itertools.takewhile(str.isalpha, {l}))", "sorted({s})",
        "list(itertools.dropwhile(len, {l}))", "next(csv.reader(io.StringIO({s})))",
        "[a + b for a, b in itertools.zip_longest({l}, {s}, fillvalue='-')]",
        "list({e})", "sorted({e})", "list({d})", "heapq.nlargest(2, {l})", "list(reversed({l}))", "{l}[::2]",
        "[a + b for a, b in itertools.combinations({l}[:4], 2)]", "sorted({d}, key=lambda k: (-len(k), k))",
        "[b.name for b in sorted(Box(w[:1], -len(w)) for w in {l})]", "sorted({l}, key=list, reverse=True)",
        "[max(c) for c in zip(*[w for w in {l}])]", "list(filter(None, {l}))", "re.split('[ ,]+', {s})",
        "{s}.split()", "{s}.split()", "{s}.split(',')", "{s}.split(' ', 1)",
        "{s}.split(None, 1)", "list({s})",
        "{l}[1:]", "{l}[:{i}]", "{l}[{i}:{i}]", "sorted({l})",
        "sorted(set({l}))", "re.findall('[a-z0-9]+', {s})",
        "[w.lower() for w in {l} if w != {s}]", "({l} if {b} else {l})",
        "sorted({l}, key=lambda w: w != {s})",
        "[v + w for v in {l} for w in {l}[:2]]", "({l} + {l})", "list(itertools.accumulate({l}))",
        "sum([{l}, {l}], [])", "list(itertools.chain({l}, {t}))", "list(itertools.islice({l}, 1, 3))",
        "[w for w in STOP if w in {s}]", "[a + b for a, b in zip({l}, {l}, strict=True)]",
        "list(itertools.repeat({s}, {i} % 3))", "re.split('[ ,]', {s}, maxsplit=1)",
    ],
    "n": [
        "statistics.quantiles({n})",
        "[number(w) for w in {l}]", "[len(w) / 10 for w in {l}]", "list(map(float, {l}))", "sorted({n})",
        "[TABLE.get(w, 0.1) for w in {l}]", "list(range({i} % 3, len({l})))", "[v * {f} for v in {n}]",
    ],
    "a": [
        "np.array({n})", "np.array({l}, dtype=float)", "np.asarray({a})", "np.array({l}, np.int64)",
        "np.array([{f}, {f}, {i}])", "np.array([len(line), {i}, 3])", "np.array(({f}, {g}, 0.7))",
        "({a} + {a})", "({a} - {n})", "({a} * {f})", "({i} - {a})", "({a} / {a})", "({a} // {i})",
        "({a} % {f})", "({a} ** 2)", "(-{a})", "abs({a})", "np.sqrt({a})", "{a}[{i}:]", "{a}[:{i}]",
        "{a}.copy()", "{a}.astype(int)", "np.asarray({a}, float)", "np.ones(len({l}))", "np.full(3, {f})",
        "np.zeros_like({a})", "np.maximum({a}, {f})", "np.minimum({a}, {a})", "{a}.round(1)",
        "sum([{a}, {a}])", "np.mean([{a}, {a}], axis=0)", "((CENTRES - {a}) ** 2).sum(axis=1)",
        "np.linalg.norm(CENTRES - {a}, axis=1)", "np.array([{a}, {n}]).max(0)", "(CENTRES[{i}] * 1)",
        "({a} if {b} else {a})", "np.add({a}, {n})", "np.subtract({f}, {a})", "np.multiply({a}, {a})",
    ],
    "g": [
        "{a}[{i}]", "{a}.sum()", "{a}.mean()", "np.min({a})", "{a}.max()", "np.argmin({a})", "{a}.argmax()",
        "np.std({n})", "{a}.var(ddof=1)", "np.median({n})", "np.sum({n})", "sum({a})", "max({a})",
        "({g} + {f})", "({i} * {g})", "({g} / {g})", "({g} // {g})", "({g} % {i})", "({g} ** 2)",
        "({g} ** 0.5)", "(-{g})", "np.abs({f})", "np.sqrt({i})", "round({g}, 2)", "np.float64({f})",
        "np.int64({f})", "({g} < {f})", "np.square({g})",
    ],
    "x": ["{s}", "{s}", "{i}", "{i}", "{f}", "{b}", "{l}", "{n}", "({x}, {x})", "({x} if {b} else {x})",
          "({x} and {x})", "dict({d})", "{d}", "sorted({d}.items())", "{t}", "{o}",
          "{m}.date()", "Pair({s}, {x})", "list(set(map(len, {l})))", "{c}"],
}
#: Statements that change a value in place, by the type of `@`. Other variables may refer to the same one.
CHANGES = {
    "l": ["@.append({s})", "@.extend({l})", "@.sort()", "@.reverse()", "@.insert({i}, {s})",
          "@[:0] or @.pop()",
          "@ += {l}", "heapq.heappush(@, {s})", "heapq.heapify(@)", "if @: @[-1] = {s}",
          "@[{i}:{i}] = {l}", "del @[{i}:]", "@.sort(key=len)", "@.remove({s})"],
    "d": ["@[{s}] = {i}", "@[{s}] += 1", "@.pop({s}, 0)", "@.setdefault({s}, {i})", "@.update({d})"],
    "e": ["@.add({s})", "@.discard({s})", "@ |= {e}", "@.update({l})", "@ -= {e}"],
    "a": ["@ += {a}", "@ *= {f}", "@ -= {i}", "@ /= 3", "@[{i}] = {f}", "@[0] += {g}", "@ += @",
          "view = @[1:]; view += @[:-1]", "view = @[1:]; view *= 2"],
    "o": ["@.size += {i}", "@.name = {s}"],
    "i": ["@ += {i}", "@ = {f} if {b} else @"],
}
STAND_INS = {"i": "g", "f": "g", "n": "a", "x": "ag"}
#: A mapper catches these, since a record whose exception leaves the function is not compared.
ERRORS = (
    "ValueError", "IndexError", "KeyError", "ZeroDivisionError", "TypeError", "AttributeError",
    "StopIteration",
)
FOLDS = [
    ("0", "{a} += {b}"), ("0.0", "{a} += {b}"), ("1", "{a} = {a} + {b}"), ("0", "{a} += 1"),
    ("0", "{a} = max({a}, {b})"), ("2.0", "{a} = min({b}, {a})"), ("-math.inf", "if {b} > {a}: {a} = {b}"),
    ("None", "if {a} is None or {b} < {a}: {a} = {b}"), ("[]", "{a}.append({b})"), ("set()", "{a}.add({b})"),
]
SUMMARIES = [
    "sum({v})", "sum({v})", "max({v})", "min({v})", "len({v})", "sum({v}) / len({v})", "sum(1 for _ in {v})",
    "(min({v}), max({v}), sum({v}))", "sorted({v})", "len(set({v}))",
    "','.join(str(v) for v in {v})", "{v}[0]",
    "sum(v[0] for v in {v})", "max(b for a, b in {v})", "sum({v}) // (max({v}) - 1)", "sorted(set({v}))[:2]",
    "(max(v[1] for v in {v}), len({v}))", "'%.3f' % sum({v})", "[v for v in {v} if v]",
]
# fmt: on
_files = itertools.count()


def load(source):
    """The names that some source defines, with the source where `inspect` would look for it."""
    name, text, names = f"<program {next(_files)}>", PRELUDE + source, {"__name__": "program"}
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # It sees some of the mistakes.
        exec(compile(text, name, "exec", dont_inherit=True), names)
    return names


def lines(rng, count):
    def line(tokens):
        return "".join(rng.choice(tokens) + rng.choice(SEPARATORS) for _ in range(rng.randrange(5)))

    tokens = rng.choice([TOKENS, TOKENS, TOKENS[:14], TOKENS[7:22]])
    made = [line(tokens) + rng.choice(tokens) * (rng.random() < 0.9) for _ in range(count)]
    return made if rng.random() < 0.7 else [text.encode("ascii", "ignore").decode() for text in made]


class Writer:
    def __init__(self, rng, numpy_share=0):
        """`numpy_share` is how often NumPy's values stand in for Python's."""
        self.rng, self._names, self._mistakes = rng, itertools.count(), rng.choice([0, 0, 0.1])
        self._numpy_share = numpy_share

    def expression(self, kind, known, depth=2):
        names = [name for name, its_kind in known.items() if its_kind == kind]
        if names and self.rng.random() < (0.75 if depth <= 0 else 0.3):
            return self.rng.choice(names)
        if depth < 0 or (depth == 0 and kind in "sif"):
            return f"({self.rng.choice(LEAVES[kind])})"
        if kind == "s" and self.rng.random() < 0.1:
            first, second = self.rng.choices([name for name in known if known[name] in "sifl"], k=2)
            return f'f"{{{first}}}-{{{second}{self.rng.choice(["", "!r", "!s:>4"])}}}"'
        form = self.rng.choice(FORMS[kind])
        return self.filled(form, known, depth if kind == "x" and form.count("{") == 1 else depth - 1)

    def filled(self, form, known, depth):
        first, *holes = form.split("{")
        return first + "".join(self.expression(self.kind(hole[0]), known, depth) + hole[2:] for hole in holes)

    def kind(self, wanted):
        """Now and then it is the wrong one, as in a program with a bug."""
        if self.rng.random() < self._mistakes:
            return self.rng.choice(list(FORMS))
        return (
            self.rng.choice(STAND_INS.get(wanted, wanted))
            if self.rng.random() < self._numpy_share
            else wanted
        )

    def name(self):
        return f"v{next(self._names)}"

    def block(self, known, depth, in_loop):
        known = dict(known)
        statements = [
            line for _ in range(self.rng.randint(1, 3)) for line in self.statement(known, depth, in_loop)
        ]
        return [f"    {line}" for line in (*statements, self.pair(known))]

    def pair(self, known):
        key = self.rng.choice(["{0}", "{0}", "{1}", "({0}, {1})"])
        return "yield {}, {}".format(
            key.format(self.expression("s", known, 1), self.expression("i", known, 1)),
            self.expression(self.kind("x"), known),
        )

    def statement(self, known, depth, in_loop):
        rng, name, other = self.rng, self.name(), self.name()

        def some(kind):
            return self.expression(kind, known)

        def block(more=(), in_loop=in_loop):
            return self.block(known | dict(more), depth - 1, in_loop)

        match rng.choice(
            ["set", "set", "count", "leave", "unpack", "fold", "either", "change", "change"]
            + ["if", "for", "for", "try", "while"] * (depth > 0)
        ):
            case "set":
                kind = self.kind(rng.choice("ssiflndetomc"))
                made, known[name] = [f"{name} = {some(kind)}"], kind
            case "either":
                kind = rng.choice("sifln")
                made = [f"{name} = {some(kind)}", f"if {some('b')}:", f"    {name} = {some(kind)}"]
                made += [f"    {name} += {some(kind)}"] * (rng.random() < 0.05)
                known[name] = kind
            case "change":
                kind = "a" if rng.random() < self._numpy_share else rng.choice("ldeoi")
                first = self.expression(kind, known, 0)
                # A list that grows during a loop over it would never end.
                made = [
                    f"{name} = list({first})" if kind == "l" and in_loop else f"{name} = {first}",
                    f"{other} = {name}",
                ]
                known.update({name: kind, other: kind})
                changes = rng.choices(CHANGES[kind], k=rng.randint(1, 3))
                made += [self.filled(change, known, 0).replace("@", name) for change in changes]
                shown = {"e": "sorted", "d": "dict"}.get(kind, "")
                made += [f"yield 'changed', {shown}({other})"]
            case "while":
                made = [
                    f"{name} = {some('s')}",
                    f"while ({other} := len({name})) > 1:",
                    f"    {name} = {name}[: {other} // 2]",
                ]
                made += block({name: "s", other: "i"}, True)
            case "count":
                made = [f"self.context.count('group', {some('s')}{rng.choice(['', ', len(line)'])})"]
            case "leave":
                ways = ["return", "raise ValueError(line)", *["continue", "break"] * 2 * in_loop]
                made = [f"if {some('b')}:", f"    {rng.choice(ways)}"]
            case "unpack":
                kind, star = rng.choice([("s", ""), ("l", "*"), ("l", "*")])
                made = [f"{name}, {star}{other} = {some('l')}"]
                known.update({name: "s", other: kind})
            case "fold":
                start, step = rng.choice(FOLDS)
                item = self.expression(rng.choice("if"), known | {other: "f"}, 1)
                test = rng.choice(["True", f"{other} != 1"])
                made = [f"{name} = {start}", f"for {other} in {some('n')}:", f"    if {test}:"]
                made += [
                    f"        {step.format(a=name, b=item)}",
                    *[f"    if {other} == 2: break"] * rng.randrange(2),
                ]
                made += [f"yield 'fold', {f'sorted({name}, key=repr)' if start == 'set()' else name}"]
            case "if":
                made = [f"if {some('x')}:", *block(), *(["else:", *block()] * rng.randrange(2))]
            case "try":
                caught = rng.choice(["ValueError", "(IndexError, ValueError)", "Exception"])
                made = ["try:", *block(), f"except {caught}:", *rng.choice([block(), ["    pass"]])]
            case _:
                head, more = rng.choice(
                    [
                        (f"{name} in {some(rng.choice('lls'))}", {name: "s"}),
                        (f"{name} in range(len({some('l')}) - 1)", {name: "i"}),
                        (f"{name}, {other} in enumerate({some('l')})", {name: "i", other: "s"}),
                        (f"{name}, {other} in zip({some('l')}, {some('n')})", {name: "s", other: "f"}),
                    ]
                )
                made = [f"for {head}:", *block(more, True)]
        return made

    def mapper(self):
        known = {"line": "s", "offset": "i", "fields": "l"}
        body = ["    fields = line.split()", "    try:", *(f"    {b}" for b in self.block(known, 2, False))]
        for error in ERRORS:
            body += [f"    except {error}:", f"        yield 'error', '{error}'"]
        return "\n".join(
            ["class Step(Mapper):", "    def map(self, offset, line):", *(f"    {b}" for b in body), ""]
        )

    def job(self):
        """A mapper, and a reducer that suits its values more often than not."""
        rng = self.rng
        numbers = [
            "1",
            "len(word)",
            "number(word)",
            "number(word) * 2",
            "len(word) / 10",
            "TABLE.get(word, 4)",
            "word",
        ]
        value = rng.choice(
            [*numbers, "(number(word), 1)", "(len(word), number(word))", "(1, len(word) / 10)"]
        )
        mapper = [
            "def mapper(offset, line):",
            "    for word in line.split():",
            f"        yield word[:1], {value}",
        ]
        suits = [
            summary for summary in SUMMARIES if value[0] == "(" or not ("v[" in summary or "a, b" in summary)
        ]
        if rng.random() < 0.5:
            summary = rng.choice(suits)
            once = summary.count("{v}") == 1 and "len({v})" not in summary and "{v}[" not in summary
            body = ["values = list(values)"] * (not once) + [f"result = {summary.format(v='values')}"]
        else:
            (start, step), (other_start, other_step) = rng.choice(FOLDS[:-1]), rng.choice(FOLDS[:-1])
            head, first, second = ("a, b", "a", "b") if value[0] == "(" else ("v", "v", "v")
            body = [f"x = {start}", f"y = {other_start}", f"for {head} in values:"]
            body += [
                f"    {step.format(a='x', b=first)}",
                f"    {other_step.format(a='y', b=second)}",
                "result = x, y",
            ]
        body += rng.choice(
            [[], [], ["if key < 'a': return"], ["try: int(key)", "except ValueError: key += '?'"]]
        )
        return "\n".join(
            [*mapper, "def reducer(key, values):", *(f"    {b}" for b in body), "    yield key, result", ""]
        )
