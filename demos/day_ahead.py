"""Forecast the whole of tomorrow's load on a simulated building, from the clock and a weather forecast.

One model gives all 48 half-hours with their bands. It has learned only from the weeks before, as they came.
"""

from pathlib import Path

import numpy as np
from kit.options import count, demo_parser
from kit.report import figure, print_row

from streamrnn import Forecaster

DAY, WEEK = 48, 336  # in ticks
MONDAY = np.datetime64("2025-03-03T00:00")


def simulated_building(seed: int, ticks: int) -> tuple[np.ndarray, np.ndarray]:
    """The load in kW, and a forecast of the temperature that is about half a degree out."""
    rng = np.random.default_rng(seed)

    def wander(span: int) -> np.ndarray:
        fading = np.exp(-np.arange(5 * span) / span)
        return np.convolve(rng.normal(size=ticks + len(fading) - 1), fading, "valid") * np.sqrt(2 / span)

    hours, is_weekday = np.arange(ticks) % DAY / 2, np.arange(ticks) % WEEK < 5 * DAY
    temperature = 17 - 5 * np.cos((hours - 4) * np.pi / 12) + 3.5 * wander(150)
    is_open = (np.tanh(hours - 7.5) - np.tanh(0.7 * (hours - 18))) / 2
    people = is_open * np.where(is_weekday, 1, 0.2) * (1 - 0.2 * np.exp(-((hours - 12.5) ** 2)))
    heating, cooling = np.maximum(14 - temperature, 0), np.maximum(temperature - 19, 0)
    load = 60 + 110 * people * (1 + 0.06 * wander(6)) + 3 * heating + (2 + 5 * people) * cooling
    return load + 1.5 * wander(2), temperature + 0.5 * wander(12)


def draw(path: Path, load: np.ndarray, now: int, fans: dict[float, np.ndarray]) -> None:
    past, ahead = np.arange(-3 * DAY + 1, 1), np.arange(1, DAY + 1)
    with figure(path, "Tomorrow's load on a simulated building, forecast at midnight on Sunday") as axes:
        axes.plot(past, load[now + past], color="0.25", linewidth=1.2, label="readings")
        for coverage, (_, lower, upper) in fans.items():
            style = {"color": "C0", "alpha": 0.75 - 0.55 * coverage, "linewidth": 0}
            axes.fill_between(ahead, lower, upper, label=f"{coverage:.0%} band", **style)
        axes.plot(ahead, fans[0.9][0], color="navy", linewidth=1.2, label="forecast")
        axes.plot(ahead, load[now + ahead], ".", color="C1", markersize=4, label="what happened")
        axes.axvline(0.5, color="0.5", linestyle=":")
        axes.set_xticks(np.arange(-3, 2) * DAY + 0.5, [])
        axes.set_xticks(np.arange(-2.5, 1) * DAY, ["Friday", "Saturday", "Sunday", "Monday"], minor=True)
        axes.tick_params(which="minor", length=0)
        axes.set(xlim=(past[0], DAY + 1), ylabel="kW")


def main() -> None:
    parser = demo_parser(__doc__)
    parser.add_argument("--weeks", type=count, default=16, help="to learn from (%(default)s)")
    args = parser.parse_args()
    ticks = args.weeks * WEEK
    load, weather = simulated_building(args.seed, ticks + DAY)
    times = MONDAY + np.arange(ticks) * np.timedelta64(30, "m")

    fans = {}
    for coverage in (0.5, 0.9) if args.plot else (0.9,):
        forecaster = Forecaster(horizon=range(1, DAY + 1), n_known=1, interval="30min", coverage=coverage)
        forecasts = forecaster.run(load[:ticks], times=times, future=weather)
        fans[coverage] = np.array(forecasts[:3])[:, -1, :, 0]

    scores, recent = forecaster.stats.by_horizon, load[max(ticks - 3 * WEEK, 0) : ticks]
    print_row("Ahead", "RMS error, kW", "skill", "coverage")
    for steps in (1, 6, 24, 48):
        print_row(f"{steps / 2:g} h", *(float(column[steps - 1, 0]) for column in scores[1:]))
    if args.weeks > 1:
        print_row("Repeating last week", float(np.sqrt(np.mean((recent[WEEK:] - recent[:-WEEK]) ** 2))))
    if args.plot:
        draw(args.plot, load, ticks - 1, fans)


if __name__ == "__main__":
    main()
