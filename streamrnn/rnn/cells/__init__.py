"""Recurrent layers, one to a file."""
