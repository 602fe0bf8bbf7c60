"""Steps a second of the actor-critic in demos/pole.py, with the pole's own motion, beside JAX."""

import argparse
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np
from reporting import print_setup, print_table
from timing import Job, seconds_per_tick, use_one_core

from streamrnn import OnlineLearner

EPISODES = 100


def life(make_agent) -> Job:
    """The first episodes of a new agent, which are the same on every call."""
    import pole

    def call() -> list[int]:
        return list(islice(pole.episodes(make_agent(), Random(0)), EPISODES))

    return Job(call, sum(call()))


def contenders() -> dict[str, Job]:
    import jax
    import pole
    from peers.jax_actor_critic import CalledEachTick, first_carry, scanned

    def ours(choose_code: Callable) -> pole.ActorCritic:
        choose_code((agent := pole.ActorCritic(0)).learner)
        return agent

    weights, rng = pole.ActorCritic(0).learner.get_weights(), np.random.default_rng(0)
    jobs = {
        "streamrnn, general": life(lambda: ours(OnlineLearner._keep_general)),
        "streamrnn, specialised": life(lambda: ours(OnlineLearner.specialize)),
        "JAX, called on each tick": life(lambda: CalledEachTick(weights)),
    }
    # The race is fair only if all do the same work.
    assert len({tuple(job.call()) for job in jobs.values()}) == 1
    drawn = first_carry(weights), rng.random(5000), rng.uniform(-pole.START, pole.START, (5000, 4))
    return jobs | {
        "JAX, with the pole inside one `lax.scan`": Job(lambda: jax.block_until_ready(scanned(*drawn)), 5000)
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    use_one_core()
    sys.path.append(str(Path(__file__).parents[1] / "demos"))
    print_setup("jax")
    rows = [[name, 1 / seconds] for name, seconds in seconds_per_tick(contenders()).items()]
    print_table("Actor-critic with traces, Elman(8) and RTRL", ["Agent", "Steps a second"], rows)


if __name__ == "__main__":
    main()
