"""One driver over three engines: cuda, cpu and python."""
