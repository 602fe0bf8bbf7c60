"""Designs that only stored models use. They are frozen: a stored model carries on as it did.

Nothing imports this package but `runtime/settings.py`, when a checkpoint names an unknown design.
"""

import streamrnn.legacy.auto.ensemble_design
import streamrnn.legacy.forecaster.design
import streamrnn.legacy.forecaster.unscreened
import streamrnn.legacy.monitor.design  # noqa: F401
