"""Seeded streams of many kinds, on which weights are trained and settings are chosen."""
