"""The private layout of cloudpickle's reduce tuples. If these fail, columns/reduce_tuples.py must follow."""

import enum
import inspect
import io

import cloudpickle
import pytest

from mapmill.columns import reduce_tuples


def local_definitions():
    class Point: ...

    class Colour(enum.Enum):
        RED = 1

    return {"class": Point, "enum": Colour, "function": lambda: None}


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("class", "type_constructor name bases type_kwargs class_tracker_id extra"),
        ("enum", "bases name qualname members module class_tracker_id extra"),
        ("function", "code globals name argdefs closure"),
    ],
)
def test_the_arguments_are_where_they_are_edited(kind, parameters):
    definition = local_definitions()[kind]
    reduced = cloudpickle.Pickler(io.BytesIO()).reducer_override(definition)
    assert reduce_tuples.is_by_value(definition, reduced)
    make, arguments, _, items, entries, set_state = reduced
    assert list(inspect.signature(make).parameters) == parameters.split()
    assert len(arguments) == len(parameters.split())
    assert (items, entries, len(inspect.signature(set_state).parameters)) == (None, None, 2)


@pytest.mark.parametrize("definition", [dict, type(None), inspect.signature])
def test_what_goes_by_name_is_not_edited(definition):
    reduced = cloudpickle.Pickler(io.BytesIO()).reducer_override(definition)
    assert not reduce_tuples.is_by_value(definition, reduced)
