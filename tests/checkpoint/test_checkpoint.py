"""Checkpoint files: whole after any crash, and refused clearly when they are not what was written."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from subjects import SUBJECTS, assert_same_state, plant

import streamrnn
from streamrnn import BPTT, Elman, Fleet, OnlineLearner, checkpoint

X, D = plant(300, 0)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


@pytest.fixture
def saved(tmp_path):
    learner = OnlineLearner(1, cell=Elman(5), algorithm=BPTT(4), max_delay=2)
    learner.run(X, D)
    learner.save(tmp_path / "model.state")
    return learner, tmp_path / "model.state"


def rewrite(path, change, sign=False):
    """Apply `change(header, arrays)`. With `sign`, the checksum is made to match."""
    with np.load(path) as file:
        arrays = dict(file)
    header, digest = json.loads(arrays.pop("header").tobytes()), arrays.pop("sha256")
    change(header, arrays)
    text = json.dumps(header).encode()
    if sign:
        digests = {name: checkpoint._digest_of(array) for name, array in arrays.items()}
        digest = np.frombuffer(checkpoint._overall_digest(text, digests), np.uint8)
    with open(path, "wb") as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), sha256=digest, **arrays)


def test_it_is_one_plain_npz_at_exactly_the_path_given(saved):
    learner, path = saved
    assert os.listdir(path.parent) == ["model.state"]
    with np.load(path, allow_pickle=False) as file:
        header = json.loads(file["header"].tobytes())
        assert file["weights.values"].shape == (5 * 7 + 6,)
    assert (header["version"], header["settings"]["design"]["optimizer"]["lr"]) == (1, streamrnn.Adam().lr)
    assert path.read_bytes() in pickle.dumps(learner)
    rewrite(path, lambda header, arrays: None)
    assert_same_state(streamrnn.load(path), learner)


def test_a_new_process_continues_bit_for_bit(saved):
    learner, path = saved
    code = "import sys, streamrnn; print(streamrnn.load(sys.argv[1]).run(range(9), range(9)).tobytes().hex())"
    printed = subprocess.run(
        [sys.executable, "-c", code, path], capture_output=True, text=True, check=True
    ).stdout
    assert printed.strip() == learner.run(range(9), range(9)).tobytes().hex()


def design(header):
    return header["settings"]["design"]


@pytest.mark.parametrize(
    ("change", "sign", "message"),
    [
        (lambda h, a: a["weights.values"].fill(0), False, "checksum"),
        (lambda h, a: design(h)["optimizer"].update(lr=0.5), False, "checksum"),
        (lambda h, a: h.update(version=2), True, "version 2 is newer"),
        (lambda h, a: h.update(format="other"), True, "not a streamrnn checkpoint"),
        (lambda h, a: h.update(model="Forecaster"), True, "do not describe a Forecaster"),
        (lambda h, a: design(h)["cell"].update(kind="Transformer"), True, "no part called 'Transformer'"),
        (lambda h, a: design(h)["cell"].update(n_hidden=-5), True, "n_hidden must"),
        (lambda h, a: design(h)["cell"].update(n_hidden=6), True, "is not the size|do not give"),
        (
            lambda h, a: (design(h).update(max_delay=10**10), h["settings"].update(max_bytes=2**60)),
            True,
            "max_bytes",
        ),
        (lambda h, a: a.pop("ticks"), True, "lacks the array 'ticks'"),
        (lambda h, a: a.update(extra=np.zeros(1)), True, "do not call for"),
        (lambda h, a: a.update(ticks=np.array(3.0)), True, "ticks is float64"),
        (lambda h, a: a.update(ticks=np.array(None)), False, "ticks is object"),
        (lambda h, a: a["algorithm.head"].fill(5), True, "algorithm.head is outside its range"),
        (lambda h, a: a["newest"].fill(-1), True, "newest is outside its range"),
    ],
)
def test_an_altered_file_is_refused_with_the_cause(saved, change, sign, message):
    rewrite(saved[1], change, sign)
    with pytest.raises(ValueError, match=f"cannot load .*model.state: .*({message})"):
        streamrnn.load(saved[1])


def test_truncation_or_a_flipped_bit_never_gives_another_model(saved):
    learner, path = saved
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for length in [0, *rng.integers(len(whole), size=30)]:
        with pytest.raises(ValueError, match="cannot load"):
            checkpoint.from_bytes(whole[:length])
    refused = 0
    for position in rng.integers(len(whole), size=200):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(8)
        try:
            assert_same_state(checkpoint.from_bytes(bytes(damaged))[0], learner)  # zip has unused fields
        except ValueError:
            refused += 1
    assert refused > 100


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.zeros(3))
    (tmp_path / "model.pickle").write_bytes(pickle.dumps({"a": 1}))
    for name in ("arrays.npz", "model.pickle"):
        with pytest.raises(ValueError, match="checkpoint"):
            streamrnn.load(tmp_path / name)


def test_the_readers_limit_applies_to_models_and_fleets(saved):
    learner, path = saved
    with pytest.raises(ValueError, match="max_bytes is 100"):
        streamrnn.load(path, max_bytes=100)
    fleet = Fleet(learner)
    fleet.run(range(300), X, D), fleet.save(path)
    with pytest.raises(ValueError, match="max_bytes is 100,000"):
        streamrnn.load(path, max_bytes=100_000)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_state_that_loads_keeps_kernels_inside_their_buffers():
    """With NUMBA_BOUNDSCHECK=1 a stray access fails this test. Without, the guard bytes must survive."""
    rng = np.random.default_rng(0)
    for subject in SUBJECTS * 3:
        model = subject.make(**({"max_delay": 2} if subject.takes_late_targets else {}))
        guarded = np.concatenate([model._buffer, np.full(4096, 7, np.uint8)])
        model._buffer = guarded[:-4096]
        for place in model._layout.saved.values():
            odd = (
                [0, min(1, place.most), place.most]
                if place.dtype.kind == "i"
                else [0, -3, 1e30, np.nan, np.inf]
            )
            if not place.name.endswith("sequence_ticks"):
                place.view(model._buffer)[...] = rng.choice(odd, place.shape)
        subject.run(model, X[:30], D[:30])
        assert (guarded[-4096:] == 7).all()


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_while_saving_leaves_the_old_file_or_the_new(saved):
    old, path = saved
    new = streamrnn.load(path)
    new.step(1, 1)
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(200):
        started, signal_started = os.pipe()
        if (child := os.fork()) == 0:
            try:
                new.save(path.with_name("warm-up"))
                os.write(signal_started, b"!")
                while True:
                    new.save(path), old.save(path)
            finally:
                os._exit(1)
        os.close(signal_started), os.read(started, 1), os.close(started)
        time.sleep(rng.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL), os.waitpid(child, 0)
        survivor = streamrnn.load(path)
        assert_same_state(survivor, new if survivor.ticks == new.ticks else old)
        outcomes.add(survivor.ticks)
    assert outcomes == {old.ticks, new.ticks}


@posix_only
def test_a_full_disk_leaves_the_old_file_and_no_litter(saved):
    import resource

    learner, path = saved
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    learner.step(1, 1)
    for room in (0, 1000, len(before) - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError, match=r"model\.state'"):
                learner.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == before and os.listdir(path.parent) == ["model.state"]


@posix_only
def test_data_is_synced_before_the_rename_and_the_folder_after(saved, monkeypatch):
    learner, path = saved
    calls, replace = [], os.replace
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("sync"))
    monkeypatch.setattr(os, "replace", lambda *paths: (calls.append("rename"), replace(*paths)))
    learner.save(path)
    assert calls == ["sync", "rename", "sync"]


@posix_only
def test_saving_again_keeps_a_link_and_the_files_permissions(saved):
    learner, path = saved
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    learner.step(1, 1), learner.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert streamrnn.load(path).ticks == learner.ticks
