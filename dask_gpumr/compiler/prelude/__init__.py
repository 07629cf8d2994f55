"""Library functions written in the compiled subset, which stand for CPython's when a call compiles.

They are never run, only inlined, so a test of a type with ``isinstance`` costs nothing. Each must
raise what CPython's would, or give up.
"""
