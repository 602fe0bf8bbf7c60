"""Learn to oscillate, with and without teacher forcing, then run free (Williams and Zipser, 1989).

The network has no input, so the rhythm must come from its own dynamics. Without forcing it tends to settle
on the wave's mean, where no small change of the weights starts an oscillation.

The square waves are learned on every seed. The sine is learned on only a third to a half of them, and neither
more units nor more ticks help.
"""

from argparse import Namespace

import numpy as np
from kit.options import demo_parser
from kit.report import figure, print_row
from kit.williams_zipser import network

from streamrnn import WilliamsZipser

FREE_TICKS = 1000
WAVES = {  # name: (one period, units)
    "0101": (np.array([0.0, 1.0]), 1),
    "0011": (np.array([0.0, 0.0, 1.0, 1.0]), 2),
    "sine of period 25": (0.5 + 0.4 * np.sin(2 * np.pi * np.arange(25) / 25), 2),
}


def free_run(wave: np.ndarray, cell: WilliamsZipser, args: Namespace, seed: int) -> np.ndarray:
    learner = network(1, 1, cell, args.algorithm, seed)
    learner.run(np.zeros(args.ticks), np.resize(wave, args.ticks))
    return learner.run(np.zeros(FREE_TICKS))[:, 0]


def keeps_oscillating(output: np.ndarray, wave: np.ndarray) -> bool:
    """Late in the free run: at least half of the wave's swing, and its frequency to within 10%."""
    late = output[FREE_TICKS // 2 :]
    frequency = np.abs(np.fft.rfft(late - late.mean())).argmax() / len(late)
    return np.ptp(late[-100:]) >= np.ptp(wave) / 2 and abs(frequency * len(wave) - 1) <= 0.1


def main() -> None:
    args = demo_parser(__doc__, ticks=20_000, seeds=20, algorithm="rtrl").parse_args()
    print_row("Oscillation", "units", "solved, forced", "solved, unforced", "seeds")
    runs = {}
    for name, (wave, units) in WAVES.items():
        solved = []
        for forcing in (True, False):
            cell = WilliamsZipser(units, teacher_forcing=forcing)
            runs[name, forcing] = [free_run(wave, cell, args, seed) for seed in range(args.seeds)]
            solved.append(sum(keeps_oscillating(output, wave) for output in runs[name, forcing]))
        print_row(name, units, *solved, args.seeds)

    if args.plot:
        with figure(args.plot, "Running free after training (seed 0)", len(WAVES)) as rows:
            for axes, (name, (wave, _)) in zip(rows, WAVES.items(), strict=True):
                shown = max(24, 4 * len(wave))
                axes.plot(np.resize(np.roll(wave, -args.ticks), shown), "k.", label="wave")
                axes.plot(runs[name, True][0][:shown], label="trained with forcing")
                axes.plot(runs[name, False][0][:shown], label="trained without")
                axes.set(title=name, xlabel="ticks since the last target", ylabel="output")


if __name__ == "__main__":
    main()
