"""Fleet: its keys, the memory of its models, and the threads that run them."""

from streamrnn.models.fleet.fleet import Fleet

__all__ = ["Fleet"]
