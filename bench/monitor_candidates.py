"""Two parts that Monitor does without, scored as `ablation.py monitor` scores the parts that it has.

- Expectations from the forecaster's pretrained network: a second monitor watches its one-step errors.
- A detector trained on the simulator's faults: boosted trees on a channel's scores and running means.

Each is tried on the machines with one sensor and on NAB, alone and beside the monitor. An alarm is a flag
after 32 rows with none, for the monitor too, so that all are counted alike.
"""

import argparse
import sys
import time
from pathlib import Path

import alarms
import numpy as np
import pandas as pd
from reporting import print_table
from sklearn.ensemble import HistGradientBoostingClassifier

sys.path.append(str(Path(__file__).resolve().parents[1]))  # for the simulator
from ablations import monitor as study

from streamrnn import Forecaster, Monitor

QUIET, FIRST_TRAINING_STREAM = 32, 10_000
FALSE_SHARE = 0.001  # of healthy training rows that the trained detector flags


def lone_sensors(first, count):
    found = []
    while len(found) < count:
        machine, known_faults = study.machine_of(first)
        first += 1
        if machine.values.shape[1] == 1 and machine.inputs is None:
            found.append((machine.values[:, 0], known_faults))
    return found


def features(values, scores):
    """Causal and free of units: running means of the level and of the steps, against their own past."""
    level = pd.Series(values).ffill()
    columns = [pd.Series(scores).ewm(span=span).mean() for span in (1, 8, 64)]
    for signal in level, level.diff().abs():
        for span in 1, 8, 40:
            mean = signal.ewm(span=span).mean()
            past = mean.shift(QUIET).rolling(3000, min_periods=64)
            width = past.max() - past.min() + 1e-12
            columns += [(mean - past.mean()).abs() / (past.std() + 1e-12)]
            columns += [np.maximum(mean - past.max(), past.min() - mean) / width]
    return np.column_stack(columns).clip(-1e6, 1e6)


def trained_detector(count):
    rows, labels = [], []
    for values, known_faults in lone_sensors(FIRST_TRAINING_STREAM, count):
        is_fault = np.zeros(len(values), bool)
        for fault in known_faults:
            is_fault[fault.start : fault.start + 1 if fault.kind == "spike" else fault.stop] = True
        kept = is_fault | study.healthy_rows(len(values), known_faults)
        rows.append(features(values, Monitor().run(values).scores[:, 0])[kept][::5])
        labels.append(is_fault[kept][::5])
    rows, labels = np.concatenate(rows), np.concatenate(labels)
    trees = HistGradientBoostingClassifier(max_iter=40, max_depth=4, random_state=0).fit(rows, labels)
    limit = np.quantile(trees.decision_function(rows[~labels]), 1 - FALSE_SHARE)
    return lambda values, scores: trees.decision_function(features(values, scores)) > limit


def flags_of(values, detector, seconds):
    began = time.process_time()
    scores = Monitor().run(values).scores[:, 0]
    seconds[0] += time.process_time() - began
    errors = values - np.r_[np.nan, Forecaster().run(values).mean.ravel()[:-1]]
    own, network = scores > 1, Monitor().run(errors).scores[:, 0] > 1
    seconds[1] += time.process_time() - began
    trees = detector(values, scores)
    return {
        "Monitor": own,
        "The network's errors alone": network,
        "Monitor and the network's errors": own | network,
        "Trees alone": trees,
        "Monitor and trees": own | trees,
    }


def alarm_rows(flags):
    rows = np.flatnonzero(flags)
    return rows[np.diff(rows, prepend=-QUIET - 1) > QUIET]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="of NAB's files, as for alarms.py")
    parser.add_argument("--streams", type=int, default=60, help="to score on. Twice as many are trained on")
    options = parser.parse_args()
    detector, seconds, simulated, real = trained_detector(2 * options.streams), [0.0, 0.0], {}, {}
    for values, known_faults in lone_sensors(0, options.streams):
        is_healthy = study.healthy_rows(len(values), known_faults)
        for name, flags in flags_of(values, detector, seconds).items():
            found = np.mean([flags[fault.start : fault.stop].any() for fault in known_faults])
            false = 1000 * is_healthy[alarm_rows(flags)].sum() / is_healthy.sum()
            simulated.setdefault(name, []).append((found, false))
    for values, labels in alarms.read_files(options.folder):
        for name, flags in flags_of(values, detector, seconds).items():
            real.setdefault(name, []).append(alarms.score_alarms(labels, alarm_rows(flags).tolist()))
    rows = []
    for name, each in simulated.items():
        total = alarms.Result(*np.sum(real[name], axis=0))
        rows.append(
            [name, *(f"{it:.3f}" for it in np.mean(each, axis=0)), f"{50 * total.score / total.windows:.1f}"]
        )
    title = f"With the network, a tick takes {seconds[1] / seconds[0]:.1f} times as long"
    print_table(title, ["Detector", "Faults found", "False alarms in 1,000 rows", "NAB"], rows)


if __name__ == "__main__":
    main()
