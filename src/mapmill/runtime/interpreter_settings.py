"""Settings that a script makes for its whole process, and that a worker would otherwise never see."""

from __future__ import annotations

import decimal
import locale
import logging
import sys
from typing import NamedTuple

_CATEGORIES = locale.LC_COLLATE, locale.LC_MONETARY, locale.LC_NUMERIC, locale.LC_TIME


class InterpreterSettings(NamedTuple):
    decimals: decimal.Context
    locales: dict[int, str]
    int_digits: int
    recursion: int
    #: The root logger's level, if logging is set up.
    log_level: int | None

    @classmethod
    def capture(cls) -> InterpreterSettings:
        locales = {category: locale.setlocale(category) for category in _CATEGORIES}
        level = logging.root.level if logging.root.handlers else None
        return cls(
            decimal.getcontext(), locales, sys.get_int_max_str_digits(), sys.getrecursionlimit(), level
        )

    def apply(self) -> None:
        decimal.setcontext(self.decimals)
        for category, name in self.locales.items():
            if locale.setlocale(category) != name:
                locale.setlocale(category, name)
        sys.set_int_max_str_digits(self.int_digits)
        sys.setrecursionlimit(max(self.recursion, sys.getrecursionlimit()))
        if self.log_level is not None:
            logging.basicConfig(level=self.log_level)  # Does nothing where logging is set up already.
