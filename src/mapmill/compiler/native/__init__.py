"""The row-level helpers that compiled code calls. They are written as kernels are."""
