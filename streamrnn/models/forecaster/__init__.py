"""Forecaster: its tick, its bands and its alarm."""

from streamrnn.models.forecaster.forecaster import Forecast, Forecaster
from streamrnn.models.forecaster.stats import ForecastStats

__all__ = ["Forecast", "ForecastStats", "Forecaster"]
