"""Compile a plain mapper, combiner or reducer to one native loop over a batch.

    syntax tree -> `syntax` and `library`, through `emitter` -> LLVM IR -> machine code, run by `running`

Compiled code does only what it implements exactly as Python does. At anything else it *falls back*: it takes
back that record's pairs and counts, and the original function gets the record. So the pairs, their order,
the counters and the errors are always the interpreter's.
"""
