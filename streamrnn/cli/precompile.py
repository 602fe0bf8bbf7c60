"""streamrnn compile. Making a model compiles its kernels into the cache."""

import streamrnn
from streamrnn.cli.columns import Columns
from streamrnn.cli.jobs.learn import USUAL_CLASSES
from streamrnn.cli.messages import say
from streamrnn.cli.timing.clocks import Clocks


def precompile() -> None:
    streamrnn.Fleet(streamrnn.Forecaster())
    streamrnn.Forecaster(horizon=range(1, 4), interval=1, n_known=1)
    streamrnn.Forecaster(learner=streamrnn.OnlineLearner)
    streamrnn.Monitor()
    for loss in ("squared", "binary", "cross_entropy"):
        streamrnn.AutoLearner(1, 2, loss=loss)
        streamrnn.OnlineLearner(1, 2, loss=loss)
    streamrnn.AutoLearner(1, USUAL_CLASSES, loss="cross_entropy")
    Clocks(Columns(()), 1.0)
    say("The default models are compiled, and will load from the cache.")
