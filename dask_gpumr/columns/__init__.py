"""Typed data in its three forms: Python objects, Arrow arrays and the kernels' tables."""
