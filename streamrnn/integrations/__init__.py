"""Adapters to other libraries. Each is imported by name, and needs the extra of that name."""
