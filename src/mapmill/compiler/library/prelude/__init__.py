"""The part of the library that is written in plain Python, and compiled as the user's own code is.

Nothing here is ever run by the interpreter. Each function does what its namesake in CPython does, in the same
order, or calls `unsure`. `list_pop` is the method `pop` of lists, and so on; `EXPORTS` names the functions.
"""

from mapmill.compiler.library.prelude import dicts, iterators, lists, numbers, sets, sorting, text

#: Every function, by its name.
FUNCTIONS = {
    name: function
    for module in (dicts, iterators, lists, numbers, sets, sorting, text)
    for name, function in vars(module).items()
    if getattr(function, "__module__", None) == module.__name__
}
EXPORTS = {
    "builtins": "all any dict.fromkeys divmod frozenset list max min set sorted sum tuple",
    "bisect": "bisect_left bisect_right insort",
    "collections": "Counter OrderedDict",
    "functools": "reduce",
    "heapq": "heapify heappop heappush heappushpop heapreplace nlargest nsmallest",
    "itertools": "accumulate chain chain.from_iterable combinations groupby islice pairwise permutations"
    " product",
    "json": "dumps",
    "math": "degrees dist fabs gcd hypot isinf isnan prod radians",
    "statistics": "mean median",
}
