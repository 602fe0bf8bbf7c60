"""Recurrent networks, and the mathematics that trains them online."""
