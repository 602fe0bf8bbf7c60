"""Blocks, their layout in a buffer, and the calls from Python. There is no mathematics here."""
