"""What each part of a model earns: the change in its scores, and in its time, when the part is taken out.

    python bench/ablation.py forecaster|auto|monitor [--streams 200] [--seeds 3] [--data FOLDER] [--only TEXT]

Each change is a mean over streams of the difference from the whole model on the same stream and seed, with
its standard error. Settings are chosen on the simulated streams. The real ones, in FOLDER, only confirm them.

A study is a module in `ablations/` with:

    VARIANTS        for each part, a function from the whole design to one without it
    simulated(i)    the case for simulated stream number i
    real(folder)    a case for each real stream

A case is called as `case(make, seed)`. It builds a default model, runs `make(model)` in its place, and
returns its scores by name. An error is given as its logarithm, so that a change of 0.01 is one of 1%.
"""

import argparse
import copy
import importlib
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from streamrnn.models.base.model import Model

sys.path.append(str(Path(__file__).resolve().parents[1]))  # for the simulator


def rebuilt(change, seed, model):
    variant = copy.copy(model)
    Model.__init__(variant, change(model._design), seed)
    return variant


def scores_of(changes, runs):
    """For each change: each score's values by stream, averaged over its seeds, and the seconds for each.

    The changes take turns on each stream, so that a machine whose speed varies slows them all alike.
    """
    tables, seconds = [{} for _ in changes], [[] for _ in changes]
    first, (seed, *_) = runs[0]
    for change in changes:
        first(partial(rebuilt, change, seed), seed)  # compiles
    for case, seeds in runs:
        for at, change in enumerate(changes):
            began = time.process_time()
            repeats = [case(partial(rebuilt, change, seed), seed) for seed in seeds]
            seconds[at].append(time.process_time() - began)
            for name in repeats[0]:
                tables[at].setdefault(name, []).append(np.mean([scores[name] for scores in repeats]))
    return tables, seconds


def compare(title, variants, runs):
    (whole, *others), seconds = scores_of([lambda design: design, *variants.values()], runs)
    print(f"\n| {title}: {len(runs)} | {' | '.join(whole)} | Time |\n|---|{'--:|' * (len(whole) + 1)}")
    print(f"| Whole | {' | '.join(f'{np.nanmean(values):.3f}' for values in whole.values())} | 1 |")
    # The median, as any stream may be the first to need a kernel.
    costs = np.median(np.divide(seconds[1:], seconds[0]), axis=1) if variants else ()
    for part, scores, cost in zip(variants, others, costs, strict=True):
        changes = [each[np.isfinite(each)] for each in (np.subtract(scores[it], whole[it]) for it in whole)]
        cells = [
            f"{each.mean():+.3f} ± {each.std() / np.sqrt(max(len(each) - 1, 1)):.3f}" for each in changes
        ]
        print(f"| Without {part} | {' | '.join(cells)} | {cost:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["forecaster", "auto", "monitor"])
    parser.add_argument(
        "--streams", type=int, default=200, help="simulated streams, each with a seed of its own"
    )
    parser.add_argument("--seeds", type=int, default=3, help="for each real stream")
    parser.add_argument("--data", type=Path, help="the folder of real streams")
    parser.add_argument("--only", default="", help="the parts whose names hold this text")
    options = parser.parse_args()
    study = importlib.import_module(f"ablations.{options.model}")
    variants = {part: change for part, change in study.VARIANTS.items() if options.only in part}
    if options.streams:
        compare("Simulated", variants, [(study.simulated(i), [i]) for i in range(options.streams)])
    if options.data:
        compare("Real", variants, [(case, range(options.seeds)) for case in study.real(options.data)])


if __name__ == "__main__":
    main()
