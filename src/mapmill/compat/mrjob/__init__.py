"""A stand-in for mrjob. Once it is imported, `from mrjob.job import MRJob` finds it."""

import sys
from types import ModuleType

from mapmill.compat.mrjob import compat, job, protocol, step


def _stand_in() -> None:
    package = sys.modules["mrjob"] = ModuleType("mrjob")
    vars(package).update(__path__=[], __version__="0.7.4")
    for module in compat, job, protocol, step:
        name = module.__name__.rpartition(".")[2]
        sys.modules[f"mrjob.{name}"] = vars(package)[name] = module


_stand_in()
