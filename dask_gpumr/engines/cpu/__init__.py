"""The cpu engine: the same C++, built by the host compiler."""
