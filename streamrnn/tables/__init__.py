"""`run_frame` and `backtest`, and what they share with the command line and stream processors."""

from streamrnn.tables.backtesting import backtest
from streamrnn.tables.frames import run_frame

__all__ = ["backtest", "run_frame"]
