"""The default forecaster of formats 2 and 3: hand-written sources, weighed by Kalman filters."""
