"""The default Forecaster's whole paths: their accuracy on real streams, and their cost.

    python bench/paths.py FOLDER [--only long short answers upsets]    accuracy, beside the peers' scores
    python bench/paths.py                                              time and size

FOLDER holds streams.json, which gives each stream's name, step_seconds, horizon and known columns; NAME.csv,
with the columns time, value and the known ones; and peers.json and cold-peers.json, with the peers' scores.
A stream is laid on its grid of ticks. Paths are scored from 120 origins, one drawn from each equal part of
the rows with a reading in its last 60%. `error` is the geometric mean of the mean absolute and RMS errors.
`interval` is the mean of the 90% band's width plus 20 times the distance of a miss.

    long      One model reads the whole stream, with its known inputs.
    short     At every third origin, a new model reads only the last 2, 7 or 21 horizons, and no known input.
    answers   How often totals, peaks and quantiles held at the origins.
    upsets    The first day after a week with no rows, and a template from another stream, beside twins.
"""

import argparse
import copy
import json
import time
from pathlib import Path

import numpy as np
from path_scores import HISTORIES, origins_of, read_streams, scores_of, short_scores, whole_scores
from reporting import print_setup, print_table

from streamrnn import Forecaster

REFERENCE, LEVELS = "chronos_2", np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])
SIZES = (1, 1), (1, 48), (1, 480), (10, 1), (10, 48)
WARM_TICKS, TIMED_TICKS = 8192, 500  # the search costs most once the memory is full


def print_ratios(title, columns, rows):
    """Columns of percentages get a plain mean, and the others a geometric one."""
    values = np.array(list(rows.values()))
    means = [
        each.mean() if "%" in name else np.exp(np.log(each).mean())
        for name, each in zip(columns, values.T, strict=True)
    ]
    lines = [[name, *map(float, row)] for name, row in (rows | {"**Mean**": means}).items()]
    print_table(title, ["Stream", *columns], lines)


def over(scores, theirs):
    return [scores[0] / theirs["error"], scores[1] / theirs["interval"], 100 * scores[2]]


def print_long(options, streams):
    peers, rows = json.loads((options.folder / "peers.json").read_text()), {}
    for stream in streams:
        theirs = peers[stream.name]
        naive = theirs["seasonal_naive"]["error"] / theirs[REFERENCE]["error"]
        rows[stream.name] = [*over(whole_scores(stream), theirs[REFERENCE]), naive]
    columns = ["`error`", "`interval`", "Coverage, %", "`error` of the last season"]
    print_ratios("Over Chronos-2's", columns, rows)
    print_ratios("With a clock", columns, {it.name: rows[it.name] for it in streams if it.interval})


def print_short(options, streams):
    peers, rows = json.loads((options.folder / "cold-peers.json").read_text()), {}
    for stream in (each for each in streams if each.interval):
        pairs = ((short_scores(stream, n), peers[f"{stream.name}/{n}"][REFERENCE]) for n in HISTORIES)
        rows[stream.name] = [value for pair in pairs for value in over(*pair)]
    columns = [f"{name} at {n}" for n in HISTORIES for name in ("`error`", "`interval`", "Coverage, %,")]
    print_ratios("From a short history, over Chronos-2's", columns, rows)
    if options.plot:
        cases = [[peers[f"{name}/{n}"] for n in HISTORIES] for name in rows]
        naive = [[it["seasonal_naive"]["error"] / it[REFERENCE]["error"] for it in row] for row in cases]
        draw_short(
            options.plot,
            {"streamrnn": np.array(list(rows.values()))[:, ::3], "The last season": np.array(naive)},
        )


def draw_short(path, ratios):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    axes.axhline(1, color="0.3", linewidth=1, label="Chronos-2, of 120 million weights")
    for shift, color, (name, each) in zip((-0.08, 0.08), ("C0", "C1"), ratios.items(), strict=True):
        places, means = np.arange(len(HISTORIES)) + shift, np.exp(np.log(each).mean(axis=0))
        axes.plot(places, each.T, ".", color=color, alpha=0.35)
        axes.plot(places, means, "o-", color=color, label=name)
        for place, mean in zip(places, means, strict=True):
            axes.annotate(f"{mean:.2f}", (place + 2 * shift, mean * 1.06), ha="center", color=color)
    axes.set(
        yscale="log", xlim=(-0.4, 2.4), ylabel="Error over Chronos-2's", xlabel="History (days, if hourly)"
    )
    axes.set_title(f"A new Forecaster on {len(each)} real streams, each a dot. Lower is better", fontsize=11)
    axes.set_xticks(range(len(HISTORIES)), [f"{n} horizons" for n in HISTORIES])
    axes.set_yticks(ticks := [0.7, 1, 1.5, 2, 3, 5], map(str, ticks))
    axes.minorticks_off()
    axes.legend(frameon=False, fontsize=9, ncols=3, loc="upper center")
    axes.set_ylim(0.6, 9)
    figure.savefig(path, dpi=110)


def print_answers(options, streams):
    rows = {}
    for stream in streams:
        model, start, held, below, sums = stream.forecaster(), 0, [], [], []
        for origin in origins_of(stream):
            stream.run(model, start, start := origin + 1)
            if not np.isnan(outcome := stream.values[start : start + stream.horizon]).any():
                pairs = (model.total(), outcome.sum()), (model.peak(), outcome.max())
                held.append([band.lower[0] <= value <= band.upper[0] for band, value in pairs])
                quantiles = model.quantiles(LEVELS)[..., 0]
                below.append([np.mean(outcome < quantiles, axis=1), np.mean(outcome <= quantiles, axis=1)])
                sums.append([pairs[0][0].mean[0] - outcome.sum(), np.abs(outcome).sum()])
        # Where readings rest on a limit, a quantile on it is right for a whole range of levels.
        misses = np.clip(LEVELS, *np.mean(below, axis=0)) - LEVELS
        bias = np.divide(*np.sum(sums, axis=0))
        rows[stream.name] = 100 * np.array(
            [*np.mean(held, axis=0), np.abs(misses).mean(), np.abs(misses).max(), bias]
        )
    columns = ["Totals held, %", "Peaks held, %", "Quantiles' mean miss, %", "Their worst, %", "Bias, %"]
    print_ratios("At the origins", columns, rows)


def error_from(stream, model, start, stop):
    """Of the paths issued on these rows."""
    return scores_of(stream, np.arange(start, stop), stream.run(model, start, stop))[0]


def print_upsets(options, streams):
    rows, timed = {}, [stream for stream in streams if stream.interval]
    for stream in timed:
        day, model, start, errors = max(86_400 // stream.interval, 1), stream.forecaster(), 0, []
        for stop in np.linspace(
            0.4 * len(stream.values), len(stream.values) - 9 * day - stream.horizon, 12
        ).astype(int):
            stream.run(model, start, start := stop)
            broken, twin = copy.deepcopy(model), copy.deepcopy(model)
            stream.run(twin, stop, stop + 7 * day)
            errors.append(
                [error_from(stream, each, stop + 7 * day, stop + 8 * day) for each in (broken, twin)]
            )
        rows[stream.name], plain = [np.divide(*np.nanmean(errors, axis=0))], stream.without_known()
        length, other = 10 * max(day, stream.horizon), timed[timed.index(stream) - 1].values
        for scale in (0.01, 100):
            template = plain.forecaster()
            site = other[:3000] * scale * np.nanmean(stream.values) / np.nanmean(other)
            template.run(site, times=stream.times[0] - stream.interval * np.arange(len(site) + 99, 99, -1))
            template.reset()
            ours, new = (error_from(plain, each, 0, length) for each in (template, plain.forecaster()))
            rows[stream.name].append(ours / new)
    columns = ["After a week's gap", "From a site 100 times smaller", "From one 100 times larger"]
    print_ratios("`error` over an unbroken twin's, and over a new model's", columns, rows)


def print_cost():
    rows, rng = [], np.random.default_rng(0)
    for n_channels, steps in SIZES:
        ticks = np.arange(WARM_TICKS + 3 * TIMED_TICKS)[:, None]
        values = np.sin(ticks / (8 + np.arange(n_channels))) + rng.normal(0, 0.1, (len(ticks), n_channels))
        forecaster, seconds = Forecaster(n_channels, range(1, steps + 1)), []
        forecaster._keep_general().run(values[:WARM_TICKS])
        for piece in np.split(values[WARM_TICKS:], 3):
            began = time.process_time()
            forecaster.run(piece)
            seconds.append((time.process_time() - began) / TIMED_TICKS)
        rows.append([n_channels, steps, 1e6 * min(seconds), forecaster._layout.nbytes / 1e6])
    lines = [[*row, row[2] / rows[0][2]] for row in rows]
    print_table("A tick of `run`", ["Channels", "Horizons", "µs", "MB", "Time over the first row's"], lines)


def main():
    tables = {"long": print_long, "short": print_short, "answers": print_answers, "upsets": print_upsets}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--plot", type=Path, help="a picture of the short histories' errors")
    options = parser.parse_args()
    print_setup()
    if not options.folder:
        return print_cost()
    for name in options.only:
        tables[name](options, read_streams(options.folder))


if __name__ == "__main__":
    main()
