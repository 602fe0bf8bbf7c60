"""Forecaster: its tick, its bands and its alarm."""

from streamrnn.forecaster.forecaster import Forecaster

__all__ = ["Forecaster"]
