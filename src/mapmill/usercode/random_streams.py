"""Give each copy of a step its own stream of random numbers.

Every copy starts from the same pickle, so a generator in it would give every piece the same numbers. A
stream is derived from the generator's state and from the copy's place in the job, and from nothing else.
So a seeded job gives the same output wherever its tasks run.
"""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Iterator
from typing import Any

#: A copy's place in the job: its stage, its piece or partition, and its number among the copies for that.
Stream = tuple[int, ...]
#: The modules with functions such as random(), and the hidden generator that those functions use.
_MODULE_GENERATORS = {"random": "_inst", "numpy.random.mtrand": "_rand"}


def _classes(module: str, *names: str) -> tuple[type, ...]:
    return tuple(getattr(sys.modules[module], name) for name in names) if module in sys.modules else ()


def is_generator(value: Any) -> bool:
    """NumPy's Generator keeps all of its state in a BitGenerator. A SeedSequence spawns generators."""
    kinds = (
        *_classes("random", "Random"),
        *_classes("numpy.random", "BitGenerator", "RandomState", "SeedSequence"),
    )
    return isinstance(value, kinds) and not isinstance(value, _classes("random", "SystemRandom"))


def module_of(generator: Any) -> tuple[str, str] | None:
    """Where a generator is found, if it is the one behind a module's functions."""
    for module, name in _MODULE_GENERATORS.items():
        if module in sys.modules and generator is getattr(sys.modules[module], name):
            return module, name
    return None


def branch(generator: Any, stream: Stream) -> None:
    """Move the generator to a stream that is independent of its own and of every other."""
    if isinstance(generator, _classes("random", "Random")):
        base = sys.modules["random"].Random
        base.seed(generator, f"{base.getrandbits(generator, 256)}/{stream}")
        return
    import numpy as np

    if isinstance(generator, np.random.SeedSequence):
        entropy = generator.generate_state(8).tolist()
        np.random.SeedSequence.__init__(generator, entropy, spawn_key=stream)
    elif isinstance(generator, np.random.RandomState):
        generator.seed(np.random.SeedSequence(list(generator.bytes(32)), spawn_key=stream).generate_state(8))
    else:  # Unlike setting its state, this also renews what `spawn` makes children from.
        generator.__init__(np.random.SeedSequence(generator.random_raw(8).tolist(), spawn_key=stream))


def take_module_generators() -> dict[str, Any]:
    """Copies of the modules' generators. The originals move on, so that the next run gets other numbers."""
    copies = {}
    for module, name in _MODULE_GENERATORS.items():
        if module in sys.modules:
            copies[module] = copy.deepcopy(original := getattr(sys.modules[module], name))
            branch(original, ())
    return copies


@contextlib.contextmanager
def as_module_generators(generators: dict[str, Any]) -> Iterator[None]:
    """Let the modules' functions draw from these for a while."""
    with contextlib.ExitStack() as stack:
        for module, generator in generators.items():
            hidden = getattr(__import__(module, fromlist=["_"]), _MODULE_GENERATORS[module])
            stack.callback(hidden.__setstate__, hidden.__getstate__())
            hidden.__setstate__(generator.__getstate__())
        yield
