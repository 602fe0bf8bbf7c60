"""Turns a file or a pipe, as people really write them, into chunks of numbers."""

from streamrnn.cli.reader.columns import Columns
from streamrnn.cli.reader.source import Source, open_source
from streamrnn.cli.reader.table import Chunk, ReadOptions, Table

__all__ = ["Chunk", "Columns", "ReadOptions", "Source", "Table", "open_source"]
