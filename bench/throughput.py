"""Time per tick for each algorithm and size, beside C, JAX, NumPy, PyTorch and the core's own limit."""

import argparse
import copy
from functools import cache

from peak import peak_job
from peers import jax_drivers
from peers.jax_ticks import bptt_ticks, lagging_rtrl_ticks, rtrl_ticks
from peers.jobs import (
    LAGGING_SCAN,
    PLAIN_C,
    SCAN_NOTE,
    TUNED_C,
    against_scans,
    c_jobs,
    scan_jobs,
    torch_job,
)
from peers.numpy_rtrl import NumpyRTRL
from reporting import GOAL_COLUMNS, at_least, at_most, print_setup, print_table
from throughput_chart import save_chart
from timing import seconds_per_tick, use_one_core
from workload import (
    N_INPUTS,
    RATE,
    WINDOW,
    algorithms_for,
    plain_learner,
    run_job,
    running,
    stepping,
    stream,
    ticks_for,
)

from streamrnn import BPTT, RTRL, Elman, OnlineLearner
from streamrnn.rnn.algorithms.lagging import SPAN

RUN, STEP, JAX_STEP, NUMPY, TORCH = "streamrnn `run`", "streamrnn `step`", "JAX per tick", "NumPy", "PyTorch"
GENERAL = "streamrnn `run`, general"  # RUN and STEP are specialised
STEP_TICKS = 256  # the same for all, as a longer list of rows would leave the cache

# Goals are speed-ups, by the number of units, unless they say otherwise.
RTRL_OVER_SCAN = {4: 1.7, 8: 2.5, 16: 2.8, 32: 3.5, 64: 3.6}
BPTT_OVER_SCAN = {4: 1.8, 8: 2.2, 16: 2.2, 32: 2.2, 64: 2.0}
OVER_C = {4: 1.0, 8: 1.5}  # and level with every other peer, at every size
RTRL_STEP_OVER = {JAX_STEP: {8: 38}, NUMPY: {8: 18}}
HYBRID_OVER_RTRL = {32: 6, 64: 12}
FLOAT32_OVER_FLOAT64 = {32: 1.7, 64: 1.7}
PERCENT_OF_PEAK = {32: 78, 64: 78}
DEFAULTS_COST, PYTHON_VALUES_COST = 1.5, 2


def textbook_operations(n: int) -> int:
    return 2 * n**3 * (n + N_INPUTS + 1)


def rtrl_operations(n: int) -> float:
    """What a tick does: its share of the products, the gradient and the direct effect."""
    return (textbook_operations(n) + (SPAN - 1) * 2 * n**3) / SPAN + 2 * 2 * n**2 * (n + N_INPUTS + 1)


def bptt_operations(n: int) -> int:
    """The forward step, the backward pass and the gradient's outer products."""
    return 2 * n * ((WINDOW + 1) * (n + N_INPUTS + 1) + (WINDOW - 1) * n)


def goals_among(goals: dict, sizes: list[int]) -> list[tuple[int, float]]:
    return [(units, goal) for units, goal in goals.items() if units in sizes]


def race(learner: OnlineLearner, jax_ticks: list, others: dict) -> dict:
    length, (X, D) = ticks_for(learner), stream(1)
    jax_steps = jax_drivers.steps(jax_ticks[0], X[0], D[0])
    specialized = copy.deepcopy(learner).specialize()
    return seconds_per_tick(
        {
            RUN: running(specialized.run, length),
            GENERAL: running(learner.run, length),
            **scan_jobs(jax_ticks, length),
            STEP: stepping(specialized.step, min(length, STEP_TICKS)),
            JAX_STEP: [stepping(step, min(length, STEP_TICKS)) for step in jax_steps],
            **others,
        }
    )


@cache
def rtrl_race(units: int) -> dict:
    learner = plain_learner(Elman(units), RTRL())
    weights = learner.get_weights()
    length = ticks_for(learner)
    lagging = jax_drivers.lagging_scans(lagging_rtrl_ticks(weights, RATE), *stream(length))
    others = {
        LAGGING_SCAN: [running(run, length) for run in lagging],
        **c_jobs("rtrl", weights, length),
        NUMPY: stepping(NumpyRTRL(weights, RATE).step, min(length, STEP_TICKS)),
    }
    return race(learner, rtrl_ticks(weights, RATE), others)


@cache
def bptt_race(units: int) -> dict:
    learner = plain_learner(Elman(units), BPTT(WINDOW))
    weights = learner.get_weights()
    others = {**c_jobs("bptt", weights, ticks_for(learner)), TORCH: torch_job("Elman", weights)}
    return race(learner, bptt_ticks("Elman", weights, RATE, WINDOW), others)


def print_race(algorithm: str, race_at, goals: dict, sizes: list[int]) -> None:
    rows = [[n, *(1e6 * seconds for seconds in race_at(n).values())] for n in sizes]
    print_table(f"{algorithm}: microseconds per tick", ["Units", *race_at(sizes[0])], rows, SCAN_NOTE)
    rows = [
        [n, against_scans(race_at(n), GENERAL, goal)[1], *against_scans(race_at(n), RUN, goal)]
        for n, goal in goals_among(goals, sizes)
    ]
    columns = ["Units", "General, over the faster", "Specialised, over stock", *GOAL_COLUMNS]
    print_table(f"{algorithm}: speed-up of `run` over JAX `scan`", columns, rows)
    rows = [
        [
            peer,
            n,
            *at_least(race_at(n)[peer] / race_at(n)[RUN], OVER_C.get(n, 1) if peer == PLAIN_C else 1),
        ]
        for peer in (PLAIN_C, TUNED_C, LAGGING_SCAN)
        for n in sizes
        if peer in race_at(n)
    ]
    print_table(f"{algorithm}: speed-up of specialised `run`", ["Over", "Units", *GOAL_COLUMNS], rows)


def rtrl(sizes: list[int]) -> None:
    print_race("RTRL", rtrl_race, RTRL_OVER_SCAN, sizes)
    rows = [
        [peer, n, *at_least(rtrl_race(n)[peer] / rtrl_race(n)[STEP], goal)]
        for peer, goals in RTRL_STEP_OVER.items()
        for n, goal in goals_among(goals, sizes)
    ]
    print_table("RTRL: speed-up of `step`", ["Over", "Units", *GOAL_COLUMNS], rows)


def bptt(sizes: list[int]) -> None:
    print_race(f"BPTT({WINDOW})", bptt_race, BPTT_OVER_SCAN, sizes)


def algorithms(sizes: list[int]) -> None:
    seconds = {
        n: seconds_per_tick(
            {name: run_job(plain_learner(Elman(n), a)) for name, a in algorithms_for(n).items()}
        )
        for n in sizes
    }
    rows = [[n, *(f"{1 / s:,.0f} ({1e6 * s:,.2f} µs)" for s in seconds[n].values())] for n in sizes]
    print_table("Ticks per second in `run`, and time per tick", ["Units", *seconds[sizes[0]]], rows)
    rows = [
        [n, *at_least(seconds[n]["RTRL"] / seconds[n]["FP/BPTT(n)"], goal)]
        for n, goal in goals_among(HYBRID_OVER_RTRL, sizes)
    ]
    print_table("Speed-up of FP/BPTT(n) over RTRL", ["Units", *GOAL_COLUMNS], rows)


def peak(sizes: list[int]) -> None:
    rows = []
    for n, goal in goals_among(PERCENT_OF_PEAK, sizes):
        learner = plain_learner(Elman(n), RTRL()).specialize()
        seconds = seconds_per_tick({"RTRL": run_job(learner), "peak": peak_job()})
        reached, limit = 1e-9 * rtrl_operations(n) / seconds["RTRL"], 1e-9 / seconds["peak"]
        textbook = reached * textbook_operations(n) / rtrl_operations(n)
        rows.append([n, textbook, reached, limit, *at_least(100 * reached / limit, goal, "%")])
    columns = ["Units", "Textbook GFLOP/s", "RTRL, GFLOP/s", "FMA peak, GFLOP/s", *GOAL_COLUMNS]
    print_table(
        "RTRL's share of the core's peak",
        columns,
        rows,
        "The share counts the operations done. The textbook's tick would take 2 n³ (n + m + 1).",
    )


def float32(sizes: list[int]) -> None:
    rows = []
    for n, goal in goals_among(FLOAT32_OVER_FLOAT64, sizes):
        jobs = {
            dtype: run_job(plain_learner(Elman(n), RTRL(), dtype=dtype)) for dtype in ("float64", "float32")
        }
        double, single = seconds_per_tick(jobs).values()
        rows.append([n, 1e6 * double, 1e6 * single, *at_least(double / single, goal)])
    print_table("RTRL: speed-up of float32", ["Units", "float64, µs", "float32, µs", *GOAL_COLUMNS], rows)


def defaults(units: int = 16) -> None:
    rows = []
    for name, algorithm in list(algorithms_for(units).items())[:3]:
        cell = Elman(units)
        learners = (
            plain_learner(cell, algorithm),
            OnlineLearner(N_INPUTS, cell=cell, algorithm=algorithm)._keep_general(),
        )
        plain, default = seconds_per_tick(dict(enumerate(map(run_job, learners)))).values()
        rows.append([name, 1e6 * plain, 1e6 * default, *at_most(default / plain, DEFAULTS_COST)])
    columns = ["Algorithm", "SGD, µs", "Adam with scaling, µs", *GOAL_COLUMNS]
    print_table(f"The cost of the defaults, at {units} units", columns, rows)


def arguments(units: int = 8, length: int = 4096) -> None:
    wide, narrow = (plain_learner(Elman(units), RTRL(), n_inputs=m).step for m in (N_INPUTS, 1))
    # For each kind of argument: a step, the same values as arrays, and those values as that kind.
    kinds = {
        "Two lists": (wide, lambda x, d: (x, d), lambda x, d: (x.tolist(), d.tolist())),
        "A tuple and a float": (wide, lambda x, d: (x, d), lambda x, d: (tuple(x.tolist()), d.item())),
        "Two floats": (narrow, lambda x, d: (x[:1], d), lambda x, d: (x.item(0), d.item())),
    }
    rows = []
    for kind, (step, *conversions) in kinds.items():
        jobs = {convert: stepping(step, length, convert) for convert in conversions}
        arrays, values = seconds_per_tick(jobs).values()
        rows.append([kind, 1e6 * arrays, 1e6 * values, *at_most(values / arrays, PYTHON_VALUES_COST)])
    columns = ["Arguments", "As arrays, µs", "As given, µs", *GOAL_COLUMNS]
    print_table(f"The cost of Python values in `step`: RTRL, {units} units", columns, rows)


def odd_sizes() -> None:
    rows = []
    cases = ("RTRL", RTRL(), rtrl_operations), (f"BPTT({WINDOW})", BPTT(WINDOW), bptt_operations)
    for name, algorithm, operations in cases:
        for below, odd, above in (16, 17, 24), (32, 33, 40):
            seconds = seconds_per_tick(
                {n: run_job(plain_learner(Elman(n), algorithm)) for n in (below, odd, above)}
            )
            speed = {n: 1e-9 * operations(n) / seconds[n] for n in seconds}
            rows.append([name, f"{below} / {odd} / {above}", *speed.values(), speed[below] / speed[odd]])
    columns = ["Algorithm", "Units", "Below", "Odd size", "Above", "Time per operation, odd over below"]
    print_table("Sizes that fill no whole vector: GFLOP/s", columns, rows)


SECTIONS_BY_SIZE = {section.__name__: section for section in (algorithms, rtrl, bptt, peak, float32)}
FIXED_SECTIONS = {section.__name__: section for section in (defaults, arguments, odd_sizes)}


def main() -> None:
    names = [*SECTIONS_BY_SIZE, *FIXED_SECTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the sections to run")
    parser.add_argument("--units", nargs="+", type=int, default=[4, 8, 16, 32, 64])
    parser.add_argument("--plot", metavar="PATH", help="save a chart of RTRL and BPTT beside their peers")
    options = parser.parse_args()
    use_one_core()
    print_setup("jax", "torch")
    print(f"\nUnless stated: Elman, tanh, {N_INPUTS} inputs, 1 output, SGD, no scaling, float64.")
    for name in options.only:
        if name in FIXED_SECTIONS:
            FIXED_SECTIONS[name]()
        else:
            SECTIONS_BY_SIZE[name](options.units)
    if options.plot:
        races = {"RTRL": rtrl_race, f"BPTT({WINDOW})": bptt_race}
        panels = {title: {n: race_at(n) for n in sorted(options.units)} for title, race_at in races.items()}
        save_chart(options.plot, panels, each_tick={STEP, JAX_STEP, NUMPY, TORCH})


if __name__ == "__main__":
    main()
