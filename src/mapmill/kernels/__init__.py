"""Compile Python functions over arrays to machine code, cache that, and link it."""
