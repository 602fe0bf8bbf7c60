"""AutoLearner: its members, and how their predictions are combined."""

from streamrnn.models.auto.auto_learner import AutoLearner, Estimate

__all__ = ["AutoLearner", "Estimate"]
