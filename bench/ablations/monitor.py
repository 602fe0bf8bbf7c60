"""The parts of Monitor, on simulated machines with faults, and on NAB and SKAB in `alarms/` and `plant/`."""

from dataclasses import replace
from functools import partial

import alarms
import numpy as np
import plant

from streamrnn import Monitor
from train.simulator import faults

WARM_UP, AFTERMATH = 400, 64  # rows that are not scored: at the start, and after each fault
NEVER = 2**24


def with_settings(**changes):
    return lambda design: replace(design, settings=replace(design.settings, **changes))


VARIANTS = {
    "modes": with_settings(separation=NEVER),
    "seasons": with_settings(regularity=1 / NEVER),
    "seasons, inputs and other channels": with_settings(explained=1.0),
    "novelty": with_settings(reach=NEVER),
    "the autoregression's later lags": with_settings(order=1),
    "running means": with_settings(fast_span=1.0, slow_span=1.0),
    "Student's t": with_settings(widest=5.6),
    "learning bursts": with_settings(bursty=1.0),
    "drift": with_settings(n_windows=NEVER),
    "schedules": with_settings(n_repeats=NEVER),
    "the burn-in": with_settings(burn_in=1, early_burn_in=1),
    "holding faults out": with_settings(burn_in=NEVER, early_burn_in=NEVER),
    "gathering events": with_settings(gather=1 / NEVER),
}


def machine_of(number):
    return faults.simulate(np.random.default_rng(number))[:2]


def monitor_for(machine):
    n_inputs = 0 if machine.inputs is None else machine.inputs.shape[1]
    return Monitor(machine.values.shape[1], n_inputs=n_inputs, interval=machine.interval)


def healthy_rows(length, known_faults):
    is_healthy = np.arange(length) >= WARM_UP
    for fault in known_faults:
        is_healthy[fault.start : fault.stop + AFTERMATH] = False
    return is_healthy


def mean(values):
    return float(np.mean(values)) if len(values) else np.nan


def forecast_error(readings, report):
    """The logarithm of the mean absolute error of the bands' forecasts, averaged over the channels."""
    errors = [own[np.isfinite(own)] for own in np.abs(report.bands[:, 0] - readings).T]
    return mean([np.log(own.mean()) for own in errors if own.any()])


def simulated_scores(machine, known_faults, make, seed):
    report = make(monitor_for(machine)).run(machine.values, machine.inputs, times=machine.times)
    flags, is_healthy = (report.scores > 1).any(axis=1), healthy_rows(len(machine.values), known_faults)
    pages, latest = [it for it in report.incidents if it.is_open], {it.id: it for it in report.incidents}
    inside = [[page for page in pages if fault.start <= page.row < fault.stop] for fault in known_faults]
    causes = [
        latest[own[0].id].channels[0] == fault.cause
        for fault, own in zip(known_faults, inside, strict=True)
        if own and machine.values.shape[1] > 1
    ]
    return {
        "Faults paged": mean([bool(own) for own in inside]),
        "Pages for each": mean([len(own) for own in inside if own]),
        "Cause first": mean(causes),
        "Faulty rows flagged": mean(
            [flags[it.start : it.stop].mean() for it in known_faults if it.kind != "spike"]
        ),
        "Healthy rows flagged": flags[is_healthy].mean(),
        "False pages in 1,000": 1000 * sum(is_healthy[page.row] for page in pages) / is_healthy.sum(),
        "Forecast error": forecast_error(np.where(is_healthy[:, None], machine.values, np.nan), report),
    }


def simulated(number):
    return partial(simulated_scores, *machine_of(number))


def nab_scores(values, labels, make, seed):
    """A window that is found at once earns 2 points, and a false alarm costs up to 0.11."""
    result = alarms.score_file(
        values, labels, make(Monitor()), alarms.FIRST_ROWS[seed % len(alarms.FIRST_ROWS)]
    )
    return {"NAB points": result.score}


def plant_scores(readings, fault, make, seed):
    counts = plant.counts_of(make(Monitor(readings.shape[1])), readings[10 * seed :], fault[10 * seed :])
    return {
        "SKAB hits": counts["hits"] / counts["faulty"] if counts["faulty"] else np.nan,
        "SKAB false rate": counts["false"] / counts["healthy"] if counts["healthy"] else np.nan,
        "SKAB false pages": counts["false pages"],
    }


def real(folder):
    cases = [partial(nab_scores, *file) for file in alarms.read_files(folder / "alarms")]
    return cases + [partial(plant_scores, *file) for file in plant.read_files(folder / "plant")]
