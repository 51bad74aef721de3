"""The library functions, methods and types whose behaviour the effect analysis knows.

Everything is listed by name, so whatever a later Python or NumPy adds is unknown until it is added here.
"""

from __future__ import annotations

import enum
import functools
import sys
from types import FunctionType
from typing import Any


class Behaviour(enum.Enum):
    #: Changes nothing, and returns something that holds no part of its arguments.
    COMPUTES = enum.auto()
    #: Changes nothing, and returns a new container or iterator of its arguments' items.
    COPIES = enum.auto()
    #: Changes nothing, and may return or hold any argument or item.
    SELECTS = enum.auto()
    #: Changes its first argument or its owner, and may keep the other arguments there.
    MUTATES = enum.auto()
    #: As SELECTS, but writes to an array that is given as its third argument or later.
    ARRAY = enum.auto()
    #: Prints, logs or reads the clock. Calls cannot affect each other, but each call can be noticed.
    NOTICEABLE = enum.auto()


_ERRORS = """
    ArithmeticError AssertionError AttributeError BaseException EOFError Exception IndexError KeyError
    LookupError NameError NotImplementedError OSError OverflowError RuntimeError StopIteration TypeError
    UnicodeDecodeError UnicodeEncodeError UnicodeError ValueError ZeroDivisionError
    FloatingPointError ImportError RecursionError UserWarning"""

_FUNCTIONS: dict[Behaviour, dict[str, str]] = {
    Behaviour.COMPUTES: {
        "builtins": """abs all any ascii bin bool bytearray bytes callable chr complex divmod float format hex
            int isinstance issubclass len oct ord pow range repr round str""",
        "array": "array",
        "ast": "literal_eval",
        "base64": "b16decode b16encode b32decode b32encode b64decode b64encode urlsafe_b64decode "
        "urlsafe_b64encode",
        "binascii": "crc32 hexlify unhexlify",
        "bisect": "bisect bisect_left bisect_right",
        "calendar": "isleap leapdays monthrange timegm weekday",
        "cmath": "exp log phase polar rect sqrt",
        "datetime": "date datetime time timedelta timezone",
        "decimal": "Decimal",
        "email.utils": "getaddresses parseaddr parsedate parsedate_to_datetime",
        "fnmatch": "fnmatch fnmatchcase",
        "fractions": "Fraction",
        "gzip": "decompress",
        "hashlib": "blake2b blake2s md5 new sha1 sha224 sha256 sha384 sha512",
        "html": "escape unescape",
        "io": "BytesIO StringIO",
        "ipaddress": "IPv4Address IPv4Network IPv6Address IPv6Network ip_address ip_network",
        "json": "dumps",
        "math": """acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees dist erf
            erfc exp exp2 expm1 fabs factorial floor fmod frexp fsum gamma gcd hypot isclose isfinite isinf
            isnan isqrt lcm ldexp lgamma log log10 log1p log2 modf perm pow radians remainder sin sinh sqrt
            sumprod tan tanh trunc""",
        "operator": "abs contains countOf eq ge gt index le lshift lt ne neg not_ rshift truth",
        "os.path": "basename dirname join normpath split splitext",
        "pathlib": "PurePath PurePosixPath PureWindowsPath",
        "re": "compile escape findall finditer fullmatch match search split sub subn",
        "shlex": "quote split",
        "statistics": """correlation covariance fmean geometric_mean harmonic_mean mean pstdev pvariance
            quantiles stdev variance""",
        "string": "capwords",
        "struct": "Struct calcsize pack unpack unpack_from",
        "sys": "intern",
        "textwrap": "dedent fill shorten wrap",
        "time": "mktime strptime",
        "unicodedata": "category combining decimal digit east_asian_width name normalize numeric",
        "urllib.parse": """parse_qs parse_qsl quote quote_plus unquote unquote_plus urlencode urljoin urlparse
            urlsplit urlunparse urlunsplit""",
        "uuid": "UUID uuid3 uuid5",
        "xml.etree.ElementTree": "ParseError fromstring",
        "zlib": "adler32 compress crc32 decompress",
        "zoneinfo": "ZoneInfo",
    },
    Behaviour.COPIES: {
        "builtins": "dict enumerate filter frozenset list map reversed set sorted tuple zip",
        "collections": "Counter OrderedDict defaultdict deque",
        "csv": "reader",
        "dataclasses": "asdict astuple replace",
        "difflib": "get_close_matches",
        "heapq": "merge nlargest nsmallest",
        "itertools": """batched chain combinations combinations_with_replacement compress cycle dropwhile
            filterfalse groupby islice pairwise permutations product starmap takewhile tee""",
    },
    Behaviour.SELECTS: {
        "builtins": f"iter max min next slice sum {_ERRORS}",
        "contextlib": "suppress",
        "copy": "copy deepcopy",  # They return a function or a class itself.
        "csv": "DictReader Error writer",
        "decimal": "DecimalException DivisionByZero InvalidOperation",
        "difflib": "SequenceMatcher",
        "functools": "cmp_to_key partial reduce",
        "itertools": "accumulate count repeat zip_longest",
        "json": "JSONDecodeError loads",
        "mapmill.model.errors": "BadRecordError",
        "math": "prod",
        "numpy": "bool_ float32 float64 int32 int64 uint8 uint32 uint64",
        "operator": "add and_ concat floordiv getitem itemgetter mod mul or_ pow sub truediv xor",
        "statistics": "StatisticsError median median_high median_low mode multimode",
    },
    Behaviour.MUTATES: {
        "bisect": "insort insort_left insort_right",
        "heapq": """heapify heapify_max heappop heappop_max heappush heappush_max heappushpop heappushpop_max
            heapreplace heapreplace_max""",
    },
    Behaviour.ARRAY: {
        "numpy": """abs add all allclose any arange argmax argmin argsort array array_equal asarray average
            bincount ceil clip column_stack concatenate cos count_nonzero cumsum diff divide dot exp eye
            floor fromiter fromstring full histogram hstack inner isfinite isnan
            linspace log log1p log2 matmul max maximum mean median min minimum multiply ndarray ones ones_like
            outer percentile power prod quantile ravel reshape round searchsorted sign sin sort sqrt square
            stack std subtract sum tanh transpose unique var vstack where zeros zeros_like
            arccos arcsin arctan arctan2 argpartition corrcoef cov cumprod degrees isin log10 nanmax nanmean
            nanmin nansum nonzero radians tan""",
        "numpy.linalg": "det inv norm solve",
    },
    Behaviour.NOTICEABLE: {
        # Every worker hashes strings alike, and a job that calls hash() runs only in workers.
        "builtins": "hash print",
        "logging": "critical debug error exception info warning",
        "time": "gmtime localtime monotonic perf_counter sleep strftime time time_ns",
        "traceback": "print_exc",
        "warnings": "warn",
    },
}

_METHODS: dict[Behaviour, str] = {
    Behaviour.COMPUTES: """
        capitalize casefold center count decode encode endswith expandtabs find format format_map fromhex hex
        index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace
        istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind
        rindex rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper
        zfill
        as_integer_ratio bit_count bit_length from_bytes is_integer to_bytes
        isdisjoint issubset issuperset total
        end expand findall finditer fullmatch match search span start sub subn
        astimezone combine date fromisocalendar fromisoformat fromordinal fromtimestamp isocalendar isoformat
        isoweekday strftime strptime time timestamp timetuple toordinal total_seconds utcfromtimestamp
        utcoffset weekday
        adjusted as_tuple exp is_finite is_nan is_zero limit_denominator ln log10 normalize quantize scaleb
        sqrt to_integral to_integral_value
        as_posix digest geturl getvalue hexdigest item pack tobytes tolist unpack unpack_from
        findtext iter iterfind itertext quick_ratio ratio""",
    Behaviour.COPIES: """_asdict copy difference elements from_iterable intersection items keys most_common
        symmetric_difference union values""",
    Behaviour.SELECTS: "_make _replace fromkeys get group groupdict groups",
    Behaviour.MUTATES: """add append appendleft clear difference_update discard extend extendleft fill insert
        intersection_update move_to_end pop popitem popleft remove reverse rotate setdefault sort subtract
        symmetric_difference_update update write writerow writerows""",
    Behaviour.ARRAY: """all any argmax argmin argsort astype clip cumsum dot flatten max mean min nonzero prod
        ravel reshape round std sum transpose var""",
    Behaviour.NOTICEABLE: "now today utcnow",
}
#: What a method of any listed type does, by its name. Where types share a name, the entry is true of all.
METHODS = {name: behaviour for behaviour, names in _METHODS.items() for name in names.split()}
_ATTRIBUTES = """
    __name__ T args colno compressed day days denominator dtype endpos fieldnames fold fragment hostname
    hour imag is_global is_loopback is_private lastgroup lastindex line_num lineno max maxlen microsecond
    microseconds min minute month msg name ndim netloc network_address numerator params parent parts path
    pattern port pos prefixlen query real scheme second seconds shape size stem step stop string suffix
    suffixes tm_hour tm_mday tm_min tm_mon tm_sec tm_wday tm_yday tm_year tzinfo value version week year
    _fields attrib tag tail text"""
#: The attributes of the listed types that are data.
ATTRIBUTES = frozenset(_ATTRIBUTES.split())
#: Library functions may call these on an argument of any class, as np.sum calls its `sum`.
DUCK_TYPED_METHODS = frozenset(
    name
    for name in (*METHODS, *_FUNCTIONS[Behaviour.ARRAY]["numpy"].split(), "denominator", "numerator")
    if METHODS.get(name) is not Behaviour.MUTATES
)
LOGGER_METHODS = frozenset(_FUNCTIONS[Behaviour.NOTICEABLE]["logging"].split())

_IMMUTABLE_TYPES = {
    "builtins": "bool bytes complex float int object range str",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "ipaddress": "IPv4Address IPv4Network IPv6Address IPv6Network",
    "numpy": "bool_ float32 float64 int32 int64 uint8 uint32 uint64",
    "operator": "itemgetter",
    "pathlib": "PurePosixPath PureWindowsPath",
    "re": "Pattern RegexFlag",
    "struct": "Struct",
    "types": "EllipsisType NoneType NotImplementedType",
    "uuid": "UUID",
    "zoneinfo": "ZoneInfo",
}
#: Read-only tables of the standard library, and classes that add no behaviour of their own to a subclass.
_CONSTANTS = {
    "calendar": "day_abbr day_name month_abbr month_name",
    "collections.abc": "Iterable Mapping Sequence",
    "numbers": "Integral Number Real",
    "sys": "float_info",
}
_BASE_CLASSES = {
    "abc": "ABC",
    "builtins": f"object float int str tuple {_ERRORS}",
    "enum": "Enum Flag IntEnum IntFlag ReprEnum StrEnum",
    "mapmill.model.errors": "BadRecordError",
    "typing": "Generic",
}


class AllowList:
    """The lists above as objects. A module that nobody has imported cannot be in use, and is left out."""

    def __init__(self) -> None:
        self._functions = {
            id(function): behaviour for behaviour, names in _FUNCTIONS.items() for function in _found(names)
        }
        self._constants = set(map(id, _found(_CONSTANTS)))
        self.immutable_types = frozenset(_found(_IMMUTABLE_TYPES))
        self.base_classes = frozenset(_found(_BASE_CLASSES))

    def behaviour_of(self, function: Any) -> Behaviour | None:
        return self._functions.get(id(function))

    def is_constant(self, value: Any) -> bool:
        return type(value) in self.immutable_types or id(value) in self._constants


_LISTS = *_FUNCTIONS.values(), _IMMUTABLE_TYPES, _CONSTANTS, _BASE_CLASSES
#: The modules that have anything on the list.
MODULES = frozenset(module for names in _LISTS for module in names)


def allow_list() -> AllowList:
    return _allow_list(MODULES.intersection(sys.modules))


@functools.lru_cache(maxsize=1)
def _allow_list(imported: frozenset[str]) -> AllowList:
    return AllowList()


def _found(names_by_module: dict[str, str]) -> list[Any]:
    modules = ((sys.modules.get(module), names) for module, names in names_by_module.items())
    found = (getattr(module, name, None) for module, names in modules if module for name in names.split())
    return [member for member in found if member is not None and _is_original(member)]


def _is_original(member: Any) -> bool:
    """A program may have put its own function or table in a library, as in `calendar.day_name = [...]`."""
    if type(member) is FunctionType:
        module = member.__globals__.get("__name__", "")
    else:
        module = (member if isinstance(member, type) else type(member)).__module__
    package = module.partition(".")[0]
    is_librarys = package in sys.stdlib_module_names or package in ("mapmill", "numpy")
    return is_librarys and type(member) not in (list, dict, set, functools.partial)
