"""AutoLearner: its members, and how they are weighed."""

from streamrnn.models.auto.auto_learner import AutoLearner, Estimate

__all__ = ["AutoLearner", "Estimate"]
