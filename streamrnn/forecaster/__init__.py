"""Forecaster: its tick, its bands and its alarm."""

from streamrnn.forecaster.forecaster import Forecast, Forecaster
from streamrnn.forecaster.stats import ForecastStats

__all__ = ["Forecast", "ForecastStats", "Forecaster"]
