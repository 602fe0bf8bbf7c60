"""Monitor, and the signs of trouble that it weighs."""

from streamrnn.monitor.events import Event, Report
from streamrnn.monitor.monitor import Monitor

__all__ = ["Event", "Monitor", "Report"]
