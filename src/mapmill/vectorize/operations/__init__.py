"""Faster ways to do what Python defines, for the operations that touch every byte or row."""

from mapmill.vectorize.operations import lists, numbers, patterns, text
from mapmill.vectorize.operations.table import OPERATIONS, Partly, on_columns

__all__ = ["OPERATIONS", "Partly", "lists", "numbers", "on_columns", "patterns", "text"]
