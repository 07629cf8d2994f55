"""The cuda engine: the kernel chain on a GPU, through CuPy."""
