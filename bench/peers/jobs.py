"""The peers as jobs to time, and the goals that are set against them."""

from reporting import at_least, figure
from timing import Job
from workload import RATE, WINDOW, running, stepping, stream

from peers import c_peers
from peers.jax_drivers import stock_scans, tuned_scans
from peers.jax_ticks import Tick
from peers.torch_bptt import TorchBPTT

STOCK_SCAN, TUNED_SCAN = "JAX `scan`", "JAX `scan`, tuned"
LAGGING_SCAN, PLAIN_C, TUNED_C = "JAX `scan`, every fourth", "C", "C, tuned"
SCAN_NOTE = (
    "Each peer has the time of its fastest variant. Tuned JAX uses XLA's experimental switches to compile "
    "the whole loop as one kernel. A goal is measured against the faster of the two."
)
TORCH_TICKS = 2 * WINDOW


def scan_jobs(ticks: list[Tick], length: int) -> dict[str, list[Job]]:
    return {
        name: [running(run, length) for run in scans(ticks, *stream(length))]
        for name, scans in ((STOCK_SCAN, stock_scans), (TUNED_SCAN, tuned_scans))
    }


def c_jobs(algorithm: str, weights: dict, length: int) -> dict[str, list[Job]]:
    return {
        name: [
            running(c_peers.c_run(source, algorithm, weights, RATE, width), length)
            for width in c_peers.VECTOR_WIDTHS
        ]
        for name, source in ((PLAIN_C, c_peers.PLAIN), (TUNED_C, c_peers.TUNED))
    }


def torch_job(cell: str, weights: dict) -> Job:
    return stepping(TorchBPTT(cell, weights, RATE, WINDOW).step, TORCH_TICKS)


def against_scans(seconds: dict, ours: str, goal: float) -> list[object]:
    """The speed-up over stock JAX, then the goal's cells for the speed-up over the faster JAX."""
    fastest = min(seconds[STOCK_SCAN], seconds[TUNED_SCAN])
    return [figure(seconds[STOCK_SCAN] / seconds[ours]) + "x", *at_least(fastest / seconds[ours], goal)]
