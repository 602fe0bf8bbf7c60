"""OnlineLearner: one network, one gradient algorithm and one optimiser."""

from streamrnn.models.learner.online_learner import OnlineLearner

__all__ = ["OnlineLearner"]
