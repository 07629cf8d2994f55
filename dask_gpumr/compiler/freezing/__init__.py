"""Copies a function with all that it reads, and finds its source. This runs on the client."""
