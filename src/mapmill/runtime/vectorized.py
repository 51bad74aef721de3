"""Put column steps in the place of a job's plain functions, where the vectorizer can make them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mapmill.formats.listing import InputFile
from mapmill.model.description import Step
from mapmill.model.events import Event
from mapmill.model.options import Options


def vectorize_steps(
    steps: Sequence[Step],
    options: Options,
    is_small: bool,
    emit: Callable[[Event], None],
    files: Sequence[InputFile] = (),
) -> Sequence[Step]:
    return steps
