"""Monitor, and the detectors that it is made of."""

from streamrnn.models.monitor.events import Event, Incident, Report
from streamrnn.models.monitor.monitor import Monitor

__all__ = ["Event", "Incident", "Monitor", "Report"]
