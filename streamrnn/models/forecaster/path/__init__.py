"""The default forecaster: one model for all horizons. channel.py shows how its parts join."""
