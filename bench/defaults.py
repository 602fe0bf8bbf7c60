"""The default models: their cost, what specialising gains and takes, and their Kalman update."""

import copy
import time

import numpy as np
from peak import peak_job
from reporting import print_setup, print_table
from timing import Job, seconds_per_tick, use_one_core

from streamrnn import AutoLearner, Forecaster, Monitor, OnlineLearner
from streamrnn.compiler.kernels import compile_entry
from streamrnn.rnn.optimizers.covariance import Covariance
from streamrnn.runtime.block import opener
from streamrnn.runtime.layout import Layout

STEADY_TICKS, TICKS = 10_000, 500  # memories are full by then
_open = opener(Covariance)


def _updates(plan: int, buffer: int, count: int) -> int:
    covariance = _open(plan, buffer)
    for _ in range(count):
        covariance.shrink(covariance.project(covariance.drifts) + 1.0)
        covariance.drift(1.0)
    return 0


def model_row(name: str, model, *columns: np.ndarray) -> list[object]:
    model._keep_general().run(*(column[:STEADY_TICKS] for column in columns))
    began = time.perf_counter()
    specialized = copy.deepcopy(model).specialize()
    compiling, latest = time.perf_counter() - began, [column[STEADY_TICKS:] for column in columns]
    jobs = {it: Job(lambda it=it: it.run(*latest), TICKS) for it in (model, specialized)}
    general, special = seconds_per_tick(jobs).values()
    return [name, model._layout.nbytes // 1000, 1e6 * general, 1e6 * special, general / special, compiling]


def kalman_row(size: int, updates: int = 200) -> list[object]:
    layout = Layout(Covariance(0, size, lambda: np.full((2, size), 1e-3)))
    buffer, entry = layout.new_buffer(0), compile_entry(_updates)
    job = Job(lambda: entry(layout.plan.address, buffer.ctypes.data, updates), updates)
    ours, peak = seconds_per_tick({"ours": job, "peak": peak_job()}).values()
    return [size, 1e6 * ours, f"{3 * size**2 * peak / ours:.0%}"]


def main() -> None:
    use_one_core()
    print_setup()
    x = np.random.default_rng(0).normal(size=STEADY_TICKS + TICKS)
    d = np.sin(np.arange(len(x)) / 15) + 0.2 * np.roll(x, 1)
    rows = [
        model_row("OnlineLearner(1)", OnlineLearner(1), x, d),
        model_row("AutoLearner(1)", AutoLearner(1), x, d),
        model_row("Forecaster()", Forecaster(), d),
        model_row("Monitor()", Monitor(), d),
    ]
    columns = ["Model", "KB", "General, µs", "Specialised, µs", "Speed-up", "Seconds to specialise"]
    print_table("A tick of `run`", columns, rows, "The last column is near zero when the cache has the code.")
    note = "An update counts as 3 n² operations: one triangle's downdate, and a product with the whole."
    columns = ["Weights", "µs", "Share of the FMA peak"]
    print_table("One Kalman update", columns, map(kalman_row, (32, 96, 192)), note)


if __name__ == "__main__":
    main()
