"""A stand-in for mrjob. Once it is imported, `from mrjob.job import MRJob` finds it."""

import importlib.machinery
import sys
from types import ModuleType

from mapmill.compat.mrjob import compat, conf, job, parse, protocol, py2, step, util


def _stand_in() -> None:
    # If the real mrjob is installed, it supplies the modules that are not here, such as mrjob.examples.
    real = importlib.machinery.PathFinder.find_spec("mrjob")
    package = sys.modules["mrjob"] = ModuleType("mrjob")
    vars(package).update(__path__=list((real and real.submodule_search_locations) or ()), __version__="0.7.4")
    for module in compat, conf, job, parse, protocol, py2, step, util:
        name = module.__name__.rpartition(".")[2]
        sys.modules[f"mrjob.{name}"] = vars(package)[name] = module


_stand_in()
