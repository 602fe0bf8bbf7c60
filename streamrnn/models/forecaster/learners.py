"""Makes a learner for each horizon, and stops as soon as it is clear that they will not fit."""

from typing import Any

from streamrnn.models.auto import AutoLearner
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.forecaster.design import ForecasterDesign
from streamrnn.models.learner import OnlineLearner


def learners_for(design: ForecasterDesign, learner: Any, seed: int, max_bytes: int) -> list[Supervised[Any]]:
    if not callable(learner):
        raise TypeError("learner must make a learner, as AutoLearner or a functools.partial of a class does")
    sizes = design.n_channels + design.n_inputs + design.n_known, design.n_channels
    # Our own classes can refuse their share of the room before they are built.
    is_ours = getattr(learner, "func", learner) in (AutoLearner, OnlineLearner)
    takes_share = is_ours and "max_bytes" not in getattr(learner, "keywords", ())
    learners, nbytes = list[Supervised[Any]](), design.least_bytes()
    for index, steps in enumerate(design.horizons):
        # Those still to come are taken to be as large as this one, less the share of any shorter delay.
        copies = sum(min(later, steps) for later in design.horizons[index:]) / steps
        share = {"max_bytes": max(int((max_bytes - nbytes) / copies), 1)} if takes_share else {}
        try:
            made = learner(*sizes, max_delay=steps - 1, seed=seed, **share)
        except ValueError as error:
            if not (takes_share and "max_bytes" in str(error)):
                raise
            raise ValueError(
                f"these learners need more than max_bytes={max_bytes:,}. Try {design.cheaper_choice()}"
            ) from None
        if not isinstance(made, Supervised):
            raise TypeError("learner must return an OnlineLearner or an AutoLearner")
        design.check_room(nbytes + int(copies * made._layout.nbytes), max_bytes)
        nbytes += made._layout.nbytes
        learners.append(made)
    return learners
