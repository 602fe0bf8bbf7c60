"""Recurrent networks that learn while they run."""
