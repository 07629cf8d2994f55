"""What compiles of Python's built-ins and standard library. Each module fills ``registry.py``."""
