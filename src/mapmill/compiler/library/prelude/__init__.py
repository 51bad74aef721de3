"""The part of the library that is written in plain Python, and compiled as the user's own code is.

Nothing here is ever run by the interpreter. Each function does what its namesake in CPython does, in the same
order, or calls `unsure`. `list_pop` is the method `pop` of lists, and so on; `EXPORTS` names the functions.
"""

from mapmill.compiler.library.prelude import (
    arrays,
    decimals,
    deques,
    dicts,
    iterators,
    lists,
    numbers,
    sets,
    sorting,
    statistics,
    text,
    urls,
)

_MODULES = arrays, decimals, deques, dicts, iterators, lists, numbers, sets, sorting, statistics, text, urls
#: Every function, by its name.
FUNCTIONS = {
    name: function
    for module in _MODULES
    for name, function in vars(module).items()
    if getattr(function, "__module__", None) == module.__name__
}
EXPORTS = {
    "builtins": "all any bin dict.fromkeys divmod frozenset hex list max min oct set sorted sum tuple",
    "bisect": "bisect_left bisect_right insort",
    "calendar": "isleap",
    "copy": "copy",
    "html": "unescape",
    "string": "capwords",
    "collections": "Counter OrderedDict deque",
    "csv": "DictReader",
    "decimal": "Decimal",
    "functools": "reduce",
    "heapq": "heapify heappop heappush heappushpop heapreplace nlargest nsmallest",
    "ipaddress": "IPv4Address ip_address",
    "itertools": """accumulate chain chain.from_iterable combinations combinations_with_replacement compress
        dropwhile filterfalse groupby islice pairwise permutations product repeat starmap takewhile
        zip_longest""",
    "json": "dumps",
    "math": "comb degrees dist fabs factorial fsum gcd hypot isclose isinf isnan isqrt prod radians",
    "posixpath": "basename splitext",
    "statistics": "fmean mean median median_high median_low mode quantiles pstdev pvariance stdev variance",
    "unicodedata": "normalize",
    "urllib.parse": "parse_qs parse_qsl unquote unquote_plus urlparse urlsplit",
}
NUMPY_EXPORTS = """absolute add argmax argmin array asarray float64 full int64 linalg.norm max maximum mean
    median min minimum multiply ones round sqrt square std subtract sum var zeros zeros_like"""
ARRAY_METHODS = "argmax argmin astype copy max mean min round std sum tolist var"
