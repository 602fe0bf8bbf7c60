"""Compiling annotated functions with Numba, and caching them safely."""
