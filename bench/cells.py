"""The cells for long memory beside JAX and PyTorch, and SnAp-1 on a wide network."""

import argparse
import copy

from peers.jax_ticks import bptt_ticks, lru_ticks
from peers.jobs import SCAN_NOTE, STOCK_SCAN, TUNED_SCAN, against_scans, scan_jobs, torch_job
from reporting import GOAL_COLUMNS, at_least, at_most, figure, print_setup, print_table
from timing import exponent, seconds_per_tick, use_one_core
from workload import RATE, WINDOW, plain_learner, run_job, stepping, ticks_for

from streamrnn import BPTT, GRU, LRU, LSTM, RTRL, Elman, SnAp1

LRU_OVER_SCAN, GATED_OVER_SCAN, GATED_OVER_TORCH = 2.2, 2, 50
SCAN_COLUMNS = "`run`, µs", f"{STOCK_SCAN}, µs", f"{TUNED_SCAN}, µs", "Speed-up over stock", *GOAL_COLUMNS


def scan_cells(seconds: dict, goal: float) -> list[object]:
    times = (1e6 * seconds[name] for name in ("run", STOCK_SCAN, TUNED_SCAN))
    return [*times, *against_scans(seconds, "run", goal)]


def general_and_specialized(learner) -> dict:
    """The specialised one is the `run` that goals are measured by."""
    general, specialized = copy.deepcopy(learner), copy.deepcopy(learner)
    specialized.specialize()
    return {"general": run_job(general), "run": run_job(specialized)}


def lru(sizes: list[int]) -> None:
    # All sizes share their rounds, as the exponent compares one with another.
    jobs = {}
    for n in sizes:
        learner = plain_learner(LRU(n), RTRL())
        scans = scan_jobs(lru_ticks(learner.get_weights(), RATE), ticks_for(learner))
        jobs |= {(n, name): job for name, job in {**general_and_specialized(learner), **scans}.items()}
    seconds = seconds_per_tick(jobs)
    rows = []
    for n in sizes:
        own = {name: taken for (units, name), taken in seconds.items() if units == n}
        rows.append([n, 1e6 * own["general"], *scan_cells(own, LRU_OVER_SCAN)])
    print_table("LRU with RTRL, specialised", ["Units", "General, µs", *SCAN_COLUMNS], rows, SCAN_NOTE)
    if len(sizes) > 1:
        growth = exponent(sizes, [seconds[n, "run"] for n in sizes])
        print(f"\nTime per tick grows as the number of units to the power {figure(growth)}; linear is 1.")


def gated(units: int) -> None:
    run_rows, step_rows = [], []
    for cell in GRU, LSTM:
        name, learner = cell.__name__, plain_learner(cell(units), BPTT(WINDOW))
        weights, length = learner.get_weights(), ticks_for(learner)
        seconds = seconds_per_tick(
            {
                "run": run_job(learner),
                **scan_jobs(bptt_ticks(name, weights, RATE, WINDOW), length),
                "step": stepping(learner.step, length),
                "torch": torch_job(name, weights),
            }
        )
        run_rows.append([name, *scan_cells(seconds, GATED_OVER_SCAN)])
        ours, torch = seconds["step"], seconds["torch"]
        step_rows.append([name, 1e6 * ours, 1e6 * torch, *at_least(torch / ours, GATED_OVER_TORCH)])
    title = f"BPTT({WINDOW}) at {units} units"
    print_table(f"{title}: `run`", ["Cell", *SCAN_COLUMNS], run_rows)
    print_table(f"{title}: `step`", ["Cell", "`step`, µs", "PyTorch autograd, µs", *GOAL_COLUMNS], step_rows)


def snap(units: int) -> None:
    rows = []
    for cell in Elman, GRU, LSTM:
        jobs = {algorithm: run_job(plain_learner(cell(units), algorithm)) for algorithm in (SnAp1(), BPTT(4))}
        sparse, truncated = seconds_per_tick(jobs).values()
        rows.append([cell.__name__, 1e6 * sparse, 1e6 * truncated, *at_most(sparse / truncated, 1)])
    print_table(
        f"The cost of SnAp-1 at {units} units", ["Cell", "SnAp-1, µs", "BPTT(4), µs", *GOAL_COLUMNS], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lru-units", nargs="+", type=int, default=[64, 128, 256, 512, 1024])
    parser.add_argument("--gated-units", type=int, default=32)
    parser.add_argument("--snap-units", type=int, default=256)
    options = parser.parse_args()
    use_one_core()
    print_setup("jax", "torch")
    lru(options.lru_units)
    gated(options.gated_units)
    snap(options.snap_units)


if __name__ == "__main__":
    main()
