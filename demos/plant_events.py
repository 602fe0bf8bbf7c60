"""Watch a simulated pumping station for six weeks, and draw its events.

The pumps work weekday shifts. Two thermometers share one bearing. In the last two weeks five things go wrong,
one of each kind that a monitor names.
"""

import numpy as np
from kit.options import demo_parser
from kit.report import figure

from streamrnn import Monitor

DAY = 96  # ticks of 15 minutes
MONDAY = 1_736_121_600  # 6 January 2025
CHANNELS = "flow, m³/h", "pressure, bar", "bearing A, °C", "bearing B, °C"
FAULTS = [  # the day, the channel and the kind
    (29.6, 1, "spike"),
    (32.4, 3, "stuck"),
    (35.5, 2, "silent"),
    (37.25, 0, "pattern"),
    (39.5, 1, "shift"),
]


def simulate(seed: int) -> np.ndarray:
    rng, days = np.random.default_rng(seed), np.arange(42 * DAY) / DAY
    at_work = (days % 7 < 5) & (days % 1 >= 0.25) & (days % 1 < 0.75)
    bearing = 45 + 4 * np.sin(2 * np.pi * (days - 0.35))
    values = np.c_[30 + 90 * at_work, np.full(len(days), 4.0), bearing, bearing + 1]
    values += rng.normal(size=values.shape) * [3, 0.04, 0.15, 0.15]
    spike, stuck, silent, pattern, shift = (round(day * DAY) for day, _, _ in FAULTS)
    values[spike, 1] += 0.7  # water hammer
    values[stuck : stuck + DAY, 3] = values[stuck, 3]  # a logger hangs
    values[silent : silent + DAY // 2, 2] = np.nan  # a loose wire
    values[pattern : pattern + DAY // 2, 0] -= 90  # a Wednesday on which the pumps never start
    values[shift:, 1] -= 0.5  # a leak
    return values


def main() -> None:
    args = demo_parser(__doc__).parse_args()
    values = simulate(args.seed)
    times = MONDAY + 900 * np.arange(len(values))
    events = Monitor(len(CHANNELS), interval="15min", seed=args.seed).run(values, times=times).events

    print("Simulated pumping station", *events, sep="\n")
    named = sum(
        any((e.channel, e.kind) == (channel, kind) and 0 <= e.tick - round(day * DAY) < 16 for e in events)
        for day, channel, kind in FAULTS
    )
    print(f"{named} of {len(FAULTS)} faults raised an event of their kind, among {len(events)} events in all")

    if args.plot:
        with figure(args.plot, "Events at a simulated pumping station", rows=len(CHANNELS)) as panels:
            for channel, axes in enumerate(panels):
                axes.plot(np.arange(len(values)) / DAY, values[:, channel], linewidth=0.6)
                axes.set(xlabel="day", ylabel=CHANNELS[channel])
                axes.margins(x=0, y=0.2)
            for event in events:
                axes, day = panels[event.channel], event.tick / DAY
                axes.axvline(day, color="tab:red", linewidth=1, alpha=0.5, zorder=0)
                axes.text(
                    day - 0.2,
                    0.92,
                    event.kind,
                    color="tab:red",
                    ha="right",
                    transform=axes.get_xaxis_transform(),
                )


if __name__ == "__main__":
    main()
