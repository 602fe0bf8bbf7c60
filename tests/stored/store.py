"""Adds the checkpoints that this format version lacks, each with the 20 ticks that must follow it.

    python tests/stored/store.py

It never rewrites one: a stored checkpoint stands for the files that users already have.
"""

import json
import pickle
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from streamrnn import (
    BPTT,
    CTRNN,
    FPBPTT,
    GRU,
    LRU,
    LSTM,
    RFLO,
    SGD,
    UORO,
    AutoLearner,
    Elman,
    EpochwiseBPTT,
    Fleet,
    Forecaster,
    Huber,
    Kalman,
    Monitor,
    OnlineLearner,
    Quantile,
    SnAp1,
    Stack,
    WilliamsZipser,
    checkpoint,
    cli,
)
from streamrnn.integrations import keyed_state
from streamrnn.models.base.extras import require
from streamrnn.models.base.model import Model

FOLDER = Path(__file__).parent / f"v{checkpoint.VERSION}"
BEFORE, AFTER = 303, 20  # the first ends in mid-block, and after the scales have settled


def small_auto(*sizes, **options):
    """A member of each kind, and a short memory. The whole takes a megabyte."""
    design, learner = AutoLearner(*sizes, **options)._design, object.__new__(AutoLearner)
    members = tuple(member for member in design.kalman_members if member.name == "linear_tracking")
    replay = replace(design.replay, n_units=3, window=8)
    counts = {"n_trends": 3, "n_lags": 4, "n_resonators": 2, "n_units": 4, "n_remembered": 0}
    Model.__init__(learner, replace(design, kalman_members=members, replay=replay, **counts), seed=0)
    return learner


small = partial(OnlineLearner, cell=Elman(3))
MODELS = {
    "elman-rtrl-adam": lambda: small(1, lags=2, max_delay=2),
    "elman-rtrl-lagging": lambda: small(1, cell=Elman(8), optimizer=SGD(0.05)),
    "float32": lambda: small(1, dtype="float32"),
    "gru-hybrid-sgd": lambda: small(1, cell=GRU(2), algorithm=FPBPTT(4), optimizer=SGD(0.01, 0.5, 1.0)),
    "lstm-strided-bptt": lambda: small(1, cell=LSTM(2), algorithm=BPTT(4, stride=2)),
    "lru": lambda: small(1, cell=LRU(3)),
    "teacher-forcing": lambda: small(1, cell=WilliamsZipser(3, teacher_forcing=True), scale=False),
    "unbounded-bptt-binary": lambda: small(1, algorithm=BPTT(None), loss="binary"),
    "epochwise-softmax": lambda: small(1, 2, algorithm=EpochwiseBPTT(), loss="cross_entropy"),
    "snap": lambda: small(1, algorithm=SnAp1()),
    "uoro": lambda: small(1, algorithm=UORO()),
    "kalman": lambda: small(1, algorithm=BPTT(4), optimizer=Kalman()),
    "kalman-binary": lambda: small(1, optimizer=Kalman(), loss="binary"),
    "ctrnn-rflo-huber": lambda: small(1, cell=CTRNN(3), algorithm=RFLO(), loss=Huber(0.1)),
    "stack-quantile": lambda: small(1, cell=Stack(LRU(2), LRU(2)), loss=Quantile(0.8)),
    "linear": lambda: small(1, cell=None, lags=3),
    "traced": lambda: small(1, trace_decay=0.9),
    "paused": lambda: small(1, algorithm=FPBPTT(4)),
    "diverged": lambda: small(1, optimizer=SGD(1e-4), scale=False),
    "named-frozen": lambda: small(2),
    "auto-two-outputs": lambda: small_auto(1, 2, max_delay=3, min_delay=1),
    "auto-softmax": lambda: small_auto(1, 2, loss="cross_entropy"),
    "monitor-timed": lambda: Monitor(1, n_inputs=1, interval="1h"),
    "forecaster": lambda: Forecaster(1, [2, 3], n_inputs=1, learner=small),
    "fleet": lambda: Fleet(small(1)),
    "forecaster-meter": lambda: Forecaster(1, range(1, 7), n_inputs=1, cumulative=True),
    "forecaster-daily": lambda: Forecaster(
        1, 2, n_inputs=1, interval="1d", hold=True, holidays=["1970-11-05"]
    ),
    "forecaster-path-timed": lambda: Forecaster(
        1, range(1, 4), n_inputs=1, n_known=1, interval="1h", bounds=(0, 1)
    ),
    "fleet-of-blends": lambda: Fleet(small_auto(1)),
}
ESTIMATORS = {
    "river-regressor": lambda river: river.Regressor(),
    "river-classifier": lambda river: river.Classifier(max_classes=3),
    "river-forecaster": lambda river: river.Forecaster(2, learner=small),
}


def stream():
    x = np.random.default_rng(0).normal(size=BEFORE + AFTER).round(3)
    return x, (0.5 + 0.4 * np.tanh(x + np.roll(x, 1))).round(3)


def store_model(name, model):
    x, d = stream()
    ticks = np.arange(len(x))
    if isinstance(model, Forecaster | Monitor):
        arguments = {"values": d, "X": x}
    else:
        arguments = {"X": x, "D": d > 0.5 if "softmax" in name else d, "resets": ticks % 35 == 0}
    if "two-outputs" in name:
        arguments["D"] = np.c_[d, x * d]
    if "meter" in name:
        arguments["values"] = d.cumsum()
    if "daily" in name:
        arguments["times"] = 86_400 * (ticks + ticks // 100)
    if "timed" in name:
        arguments["times"] = 1_700_000_000 + 3600 * (ticks + ticks // 100)
    if "path" in name:
        arguments["future"] = np.column_stack([np.roll(x, -ahead) for ahead in (1, 2, 3)])[..., None]
    if isinstance(model, Fleet):
        arguments["keys"] = np.array([7, "7"], object)[ticks % 2]
    before = {key: column[:BEFORE] for key, column in arguments.items()}
    following = {key: column[BEFORE:].tolist() for key, column in arguments.items()}
    if "named" in name:
        before["X"] = {"x": x[:BEFORE], "square": x[:BEFORE] ** 2}
        following["X"] = {"square": (x[BEFORE:] ** 2).tolist(), "x": following["X"]}
    if name == "diverged":
        model.set_weights({"c": [10.0]})
    model.run(**before)
    if "frozen" in name:
        model.freeze()
    if name == "paused":  # with the gradient of a partial block in waiting
        model.freeze(), model.run(x[:3]), model.unfreeze()
    if name == "traced":  # with an error that waits for the open tick to close
        model.step(1.0), model.backward(1.0), model.step(0.5), model.reinforce(30.0)
    model.save(FOLDER / f"{name}.npz")
    if name == "lru":
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(model))
    method = "estimates" if name == "auto-two-outputs" else "run"
    outputs = arrays_of(getattr(model, method)(**following))
    return {"method": method, "run": following, "outputs": [field.tolist() for field in outputs]}


def arrays_of(results):
    if hasattr(results, "scores"):
        return [results.scores]
    return results if isinstance(results, tuple) else [results]


def store_command(name):
    """The command line's notes: its flags, and its place in the input."""
    rows = ["t,x,d\n", *(f"{t},{x},{d}\n" for t, (x, d) in enumerate(zip(*stream(), strict=True)))]
    flags = ["--input", "x", "--target", "d", "--time", "t", "--units", "3"]
    log, output, saved = (FOLDER / f"{name}.{suffix}" for suffix in ("csv", "out", "npz"))
    log.write_text("".join(rows[: BEFORE + 1]))
    cli.main(["learn", str(log), *flags, "--checkpoint", str(saved), "--output", str(output)])
    log.unlink(), output.unlink()
    outputs = checkpoint.load(saved).run(*(column[BEFORE:] for column in stream()))
    return {"flags": flags, "log": "".join([rows[0], *rows[BEFORE - 9 :]]), "outputs": outputs[:, 0].tolist()}


def store_keyed_state(name):
    """What Spark keeps for a key. The first of the following rows is late."""
    x, d = stream()

    def rows(times):
        return keyed_state.Rows(times, np.ones(len(times), bool), {"x": x[times]}, {"d": d[times]})

    state, _ = keyed_state.advance(checkpoint.to_bytes(small(1)), rows(np.arange(BEFORE)))
    (FOLDER / f"{name}.npz").write_bytes(state)
    times = np.arange(BEFORE - 1, len(x))
    outputs = keyed_state.advance(state, rows(times))[1]["d_predicted"][1:]
    return {"t": times.tolist(), "x": x[times].tolist(), "d": d[times].tolist(), "outputs": outputs.tolist()}


def store_appending_command(name):
    """A checkpoint beside the output that it goes on writing."""
    rows = ["t,x,d\n", *(f"{t},{x},{d}\n" for t, (x, d) in enumerate(zip(*stream(), strict=True)))]
    command = ["forecast", "--target", "d", "--time", "t"]
    with tempfile.TemporaryDirectory() as folder:
        log, output, saved = (Path(folder, f"{name}.{suffix}") for suffix in ("log", "csv", "npz"))
        arguments = [*command, str(log), "--checkpoint", str(saved), "--output", str(output)]
        log.write_text("".join(rows[: BEFORE + 1]))
        cli.main(arguments)
        shutil.copy(output, FOLDER), shutil.copy(saved, FOLDER)
        log.write_text("".join(rows))
        cli.main(arguments)
        return {
            "command": command,
            "log": "".join(rows),
            "appended": output.read_text().splitlines()[-AFTER:],
        }


def store_watching_command(name):
    """A fleet of monitors under the command line, with times. The last rows hold an incident."""
    d = stream()[1] + 50 * (np.arange(BEFORE + AFTER) >= BEFORE + 10)
    rows = ["t,key,d\n", *(f"{1_700_000_000 + 3600 * t},pump,{value}\n" for t, value in enumerate(d))]
    command = ["watch", "--target", "d", "--time", "t", "--key", "key", "--interval", "1h"]
    with tempfile.TemporaryDirectory() as folder:
        log, output, saved = (Path(folder, f"{name}.{suffix}") for suffix in ("log", "csv", "npz"))
        log.write_text("".join(rows[: BEFORE + 1]))
        cli.main([*command, str(log), "--checkpoint", str(saved), "--output", str(output)])
        shutil.copy(saved, FOLDER)
        log.write_text("".join(rows))
        output.unlink()
        cli.main([*command, str(log), "--checkpoint", str(saved), "--output", str(output)])
        return {"watch": command, "log": "".join(rows), "events": output.read_text().splitlines()}


def store_forecasting_key(name):
    """What Spark keeps for a key whose model is a forecaster."""
    d, template = stream()[1], Forecaster(1, 2, learner=small)

    def rows(times):
        return keyed_state.Rows(times, np.ones(len(times), bool), {}, {"d": d[times]})

    state, _ = keyed_state.advance(checkpoint.to_bytes(template), rows(np.arange(BEFORE)))
    (FOLDER / f"{name}.npz").write_bytes(state)
    times = np.arange(BEFORE, len(d))
    columns = {name: column.tolist() for name, column in keyed_state.advance(state, rows(times))[1].items()}
    return {"times": times.tolist(), "d": d[times].tolist(), "columns": columns}


def store_estimator(name):
    """A pickled River estimator, with its answer before each of the rows that follow."""
    estimator, (x, d), answers = ESTIMATORS[name](require("streamrnn.integrations.river")), stream(), []
    rows = list(zip(x.tolist(), (d > 0.5 if "classifier" in name else d).tolist(), strict=True))
    for t, (feature, target) in enumerate(rows):
        if t == BEFORE:
            (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        if t >= BEFORE:
            answers.append(answer_of(estimator, {"x": feature}))
        estimator.learn_one(x={"x": feature}, y=target)
    return {"rows": rows[BEFORE:], "answers": answers}


def answer_of(estimator, x):
    if hasattr(estimator, "forecast"):
        return estimator.forecast(2, [x, x])[1]
    if hasattr(estimator, "predict_proba_one"):
        return estimator.predict_proba_one(x)[True]
    return estimator.predict_one(x)


def main():
    FOLDER.mkdir(exist_ok=True)
    stores = dict.fromkeys(MODELS, lambda name: store_model(name, MODELS[name]()))
    stores |= dict.fromkeys(ESTIMATORS, store_estimator)
    stores |= {"command": store_command, "command-with-output": store_appending_command}
    stores |= {"command-watching": store_watching_command}
    stores |= {"keyed-state": store_keyed_state, "keyed-forecaster": store_forecasting_key}
    for name, store in stores.items():
        if not (FOLDER / f"{name}.json").exists():
            (FOLDER / f"{name}.json").write_text(json.dumps(store(name)) + "\n")


if __name__ == "__main__":
    main()
