"""Models over tables: `run_frame`, and what it shares with the command line and stream processors."""

from streamrnn.tables.frames import run_frame

__all__ = ["run_frame"]
