"""Plain mappers and reducers, turned into column steps.

source -> statements, expressions -> program -> machine, operations

Invariant: the pairs, their order, the counters and the errors are the interpreter's. Python defines
every operation, and a record that fails anywhere on columns goes to the original function.
"""
