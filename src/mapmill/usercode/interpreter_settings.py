"""The settings of Python, its standard library and NumPy that a script may have made before it runs a job.

Workers take these over, so that a step behaves there as it does in the calling process. They inherit the
environment, the working folder and sys.path as any child process does.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mapmill.usercode.files import is_user_file

_LOCALE_CATEGORIES = "LC_COLLATE", "LC_CTYPE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME"


def _get_locale(locale: Any) -> dict[str, str]:
    return {name: locale.setlocale(getattr(locale, name)) for name in _LOCALE_CATEGORIES}


def _set_locale(locale: Any, names: dict[str, str]) -> None:
    for category, name in names.items() - _get_locale(locale).items():
        with contextlib.suppress(locale.Error) if category == "LC_CTYPE" else contextlib.nullcontext():
            locale.setlocale(getattr(locale, category), name)


def _get_csv(csv: Any) -> tuple[int, dict[str, dict[str, Any]]]:
    options = [name for name in dir(csv.get_dialect("excel")) if not name.startswith("_")]
    dialects = {name: csv.get_dialect(name) for name in csv.list_dialects()}
    return csv.field_size_limit(), {n: {o: getattr(d, o) for o in options} for n, d in dialects.items()}


def _set_csv(csv: Any, settings: tuple[int, dict[str, dict[str, Any]]]) -> None:
    csv.field_size_limit(settings[0])
    for name, options in settings[1].items():
        csv.register_dialect(name, **options)


def _get_warning_filters(_: Any) -> list[Any]:
    """Filters for a library's own warning classes are left out, or every worker would import that library."""
    return [entry for entry in warnings.filters if entry[2].__module__ == "builtins"]


def _set_warning_filters(_: Any, filters: list[Any]) -> None:
    warnings.resetwarnings()
    for action, message, category, module, line in filters:
        patterns = (getattr(pattern, "pattern", pattern) or "" for pattern in (message, module))
        warnings.filterwarnings(action, next(patterns), category, next(patterns), line, append=True)


def _set_limits(_: Any, limits: tuple[int, int]) -> None:
    sys.set_int_max_str_digits(limits[0])
    sys.setrecursionlimit(max(limits[1], sys.getrecursionlimit()))


def _get_logging(logging: Any) -> dict[str, tuple[int, bool, list[Any]]]:
    """Each logger's level, whether it propagates, and the (file, level, formatter) of its handlers.

    Workers can share only a plain log file that is opened for appending. Other handlers become stderr.
    """

    def described(handler: Any) -> tuple[str | None, int, Any]:
        is_shareable = type(handler) is logging.FileHandler and handler.mode == "a"
        formatter = handler.formatter if type(handler.formatter) is logging.Formatter else None
        return handler.baseFilename if is_shareable else None, handler.level, formatter

    found = {}
    for logger in logging.root, *logging.root.manager.loggerDict.copy().values():
        if isinstance(logger, logging.Logger):
            package = sys.modules.get(logger.name.partition(".")[0])
            # A library adds its own handlers again when a worker imports it.
            is_librarys = hasattr(package, "__file__") and not is_user_file(getattr(package, "__file__", ""))
            handlers = (
                [] if is_librarys else [h for h in logger.handlers if type(h) is not logging.NullHandler]
            )
            if handlers or logger.level:
                found[logger.name] = logger.level, logger.propagate, list(map(described, handlers))
    return found


def _set_logging(logging: Any, loggers: dict[str, tuple[int, bool, list[Any]]]) -> None:
    for name, (level, propagates, handlers) in loggers.items():
        logger = logging.getLogger(name)
        if any(type(handler) is not logging.NullHandler for handler in logger.handlers):
            continue  # The job's file or the cluster has set it up already.
        logger.setLevel(level)
        logger.propagate = propagates
        by_file = {path: rest for path, *rest in handlers}  # Stderr gets each message once.
        for path, (handler_level, formatter) in by_file.items():
            is_here = path is not None and os.access(path, os.W_OK)
            handler = logging.FileHandler(path, encoding="utf-8") if is_here else logging.StreamHandler()
            handler.setLevel(handler_level)
            handler.setFormatter(formatter)
            logger.addHandler(handler)


#: For each module with settings for the whole process: how to read them, and how to make them.
_PROCESS_WIDE: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    "calendar": (
        lambda calendar: calendar.firstweekday(),
        lambda calendar, day: calendar.setfirstweekday(day),
    ),
    "csv": (_get_csv, _set_csv),
    "locale": (_get_locale, _set_locale),
    "logging": (_get_logging, _set_logging),
    "sys": (lambda _: (sys.get_int_max_str_digits(), sys.getrecursionlimit()), _set_limits),
    "warnings": (_get_warning_filters, _set_warning_filters),
}


class InterpreterSettings(NamedTuple):
    #: The settings by module. A module that the caller has not imported is left out, as it has none.
    process_wide: dict[str, Any]
    decimal_context: Any
    numpy_errors: dict[str, Any]
    numpy_printing: dict[str, Any]
    #: With one seed, all workers agree on hash(key) and on the order of a set. It is the caller's, if fixed.
    hash_seed: str

    @classmethod
    def capture(cls) -> InterpreterSettings:
        import decimal

        import numpy as np

        modules = {name: sys.modules[name] for name in _PROCESS_WIDE if name in sys.modules}
        process_wide = {name: _PROCESS_WIDE[name][0](module) for name, module in modules.items()}
        seed = os.environ.get("PYTHONHASHSEED", "")
        of_numpy = dict(np.geterr()), dict(np.get_printoptions())
        return cls(process_wide, decimal.getcontext().copy(), *of_numpy, seed if seed.isdecimal() else "0")

    def describe(self) -> str:
        """The settings that can change a result, as text that is the same in every process that has them."""
        defaults = {name: get(importlib.import_module(name)) for name, (get, _) in _PROCESS_WIDE.items()}
        settings = defaults | self.process_wide | {"logging": None, "warnings": None}
        context = self.decimal_context.copy()
        context.clear_flags()
        return repr((settings, context, self.numpy_errors, self.numpy_printing, self.hash_seed))

    def apply_to_process(self) -> None:
        for name, settings in self.process_wide.items():
            _PROCESS_WIDE[name][1](importlib.import_module(name), settings)

    @contextlib.contextmanager
    def for_this_thread(self) -> Iterator[None]:
        """Apply the settings that belong to a thread. Whatever a step does to them is undone at the end."""
        import decimal

        import numpy as np

        with (
            decimal.localcontext(self.decimal_context),
            np.errstate(**self.numpy_errors),
            np.printoptions(**self.numpy_printing),
        ):
            yield
