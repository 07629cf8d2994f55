"""Python functions to C++: capture, typed IR, text."""
