"""Monitor, and the signs of trouble that it weighs."""

from streamrnn.models.monitor.events import Event, Report
from streamrnn.models.monitor.monitor import Monitor

__all__ = ["Event", "Monitor", "Report"]
