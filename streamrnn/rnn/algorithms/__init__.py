"""Gradient algorithms, one to a file, and the tape and sensitivities that they share."""
