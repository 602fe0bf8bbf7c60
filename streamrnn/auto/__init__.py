"""AutoLearner: its members, and how they are weighed."""

from streamrnn.auto.auto_learner import AutoLearner, Estimate

__all__ = ["AutoLearner", "Estimate"]
