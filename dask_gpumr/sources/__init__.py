"""Inputs as streams of chunks, which compiled code and CPython can both read."""
