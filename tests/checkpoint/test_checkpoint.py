"""Checkpoint files: whole after any crash, and refused clearly when they are not what was written."""

import errno
import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from subjects import SUBJECTS, assert_same_state, plant

import streamrnn
from streamrnn import BPTT, Elman, Fleet, Kalman, OnlineLearner, checkpoint
from streamrnn.checkpoint import archive, files, migrations, reader

X, D = plant(300, 0)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


@pytest.fixture
def saved(tmp_path):
    learner = OnlineLearner(1, cell=Elman(5), algorithm=BPTT(4), max_delay=2)
    learner.run(X, D)
    learner.save(tmp_path / "model.state")
    return learner, tmp_path / "model.state"


def rewrite(path, change, sign=False):
    """Apply `change(header, fields)`, as the docs give the format. With `sign`, the checksum will match."""
    with np.load(path) as file:
        header, digest = json.loads(file["header"].tobytes()), file["sha256"]
        rows, fields = {dtype: list(file[dtype]) for dtype in ("float64", "int64")}, {}
        for name, dtype, shape, _ in json.loads(file["fields"].tobytes()):
            fields[name] = np.reshape([rows[dtype].pop(0) for _ in np.ndindex(*shape)], shape).astype(dtype)
    change(header, fields)
    text, table = (
        json.dumps(header).encode(),
        [[name, a.dtype.name, a.shape, 0] for name, a in fields.items()],
    )
    arrays = {"fields": np.frombuffer(json.dumps(table, separators=(",", ":")).encode(), np.uint8)}
    for dtype in {array.dtype.name for array in fields.values()}:
        arrays[dtype] = np.concatenate([array.ravel() for array in fields.values() if array.dtype == dtype])
    if sign:
        digests = {name: hashlib.sha256(array).digest() for name, array in arrays.items()}
        digest = np.frombuffer(archive.checksum(text, digests), np.uint8)
    with open(path, "wb") as file:
        np.savez(file, header=np.frombuffer(text, np.uint8), sha256=digest, **arrays)


def test_it_is_one_plain_npz_at_exactly_the_path_given(saved):
    learner, path = saved
    assert os.listdir(path.parent) == ["model.state"]
    with np.load(path, allow_pickle=False) as file:
        header = json.loads(file["header"].tobytes())
        assert sorted(file) == ["fields", "float64", "header", "int64", "sha256"]
        assert ["weights.values", "float64", [5 * 7 + 6], 0] in json.loads(file["fields"].tobytes())
    assert (header["version"], header["settings"]["design"]["optimizer"]["lr"]) == (5, streamrnn.Adam().lr)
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
        (lambda h, a: h.update(version=99), True, "version 99 is newer"),
        (lambda h, a: h.update(format="other"), True, "not a streamrnn checkpoint"),
        (lambda h, a: h.update(model="Forecaster"), True, "do not describe a Forecaster"),
        (lambda h, a: design(h)["cell"].update(kind="Transformer"), True, "no part called 'Transformer'"),
        (lambda h, a: design(h)["cell"].update(n_hidden=-5), True, "n_hidden must"),
        (lambda h, a: design(h)["cell"].update(n_hidden=6), True, "do not give"),
        (
            lambda h, a: (design(h).update(max_delay=10**10), h["settings"].update(max_bytes=2**60)),
            True,
            "max_bytes",
        ),
        (lambda h, a: a.pop("ticks"), True, "lacks the field 'ticks'"),
        (lambda h, a: a.pop("is_frozen"), True, "lacks the field 'is_frozen'"),
        (lambda h, a: h["settings"].update(names=[["x", ["a", "a"]]]), True, "column names"),
        (lambda h, a: a.update(extra=np.zeros(1)), True, "do not call for"),
        (lambda h, a: a.update(ticks=np.array(3.0)), True, "ticks is float64"),
        (lambda h, a: a.update(ticks=np.array(None)), False, "object is object"),
        (lambda h, a: a["algorithm.head"].fill(5), True, "algorithm.head is outside its range"),
        (lambda h, a: a["newest"].fill(-1), True, "newest is outside its range"),
    ],
)
def test_an_altered_file_is_refused_with_the_cause(saved, change, sign, message):
    rewrite(saved[1], change, sign)
    with pytest.raises(ValueError, match=f"cannot load .*model.state: .*({message})"):
        streamrnn.load(saved[1])


def test_fields_are_found_by_name_in_any_order(saved):
    rewrite(saved[1], lambda header, fields: fields.update(ticks=fields.pop("ticks")), sign=True)
    assert_same_state(streamrnn.load(saved[1]), saved[0])


def test_an_old_file_passes_through_each_later_migration(saved, monkeypatch):
    class Rename(migrations.Migration):
        def header(self, header):
            design(header)["max_delay"] = design(header).pop("lateness")

        def fields(self, fields):
            fields["ticks"] = fields.pop("age")

    def as_it_was(header, fields):
        design(header)["lateness"], fields["age"] = design(header).pop("max_delay"), fields.pop("ticks")
        del fields["targets"]

    learner, path = saved
    rewrite(path, as_it_was, sign=True)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, migrations.Migration(), Rename()])
    monkeypatch.setattr(reader, "VERSION", checkpoint.VERSION + 2)
    place = learner._layout.saved["targets"]
    added = replace(place, field=replace(place.field, initial=7, since=checkpoint.VERSION + 1))
    monkeypatch.setitem(learner._layout.saved, "targets", added)
    place.view(learner._buffer)[...] = 7
    assert_same_state(streamrnn.load(path), learner)


def test_only_one_triangle_of_a_covariance_is_stored(monkeypatch):
    learner = OnlineLearner(1, cell=Elman(12), algorithm=BPTT(2), optimizer=Kalman())
    learner.run(X, D)
    data, lower = checkpoint.to_bytes(learner), learner._layout.saved["optimizer.covariance.lower"]
    assert len(data) < 0.65 * lower.view(learner._buffer).nbytes
    assert_same_state(checkpoint.from_bytes(data)[0], learner)
    monkeypatch.setattr(reader, "VERSION", checkpoint.VERSION + 1)  # so that it is read field by field
    assert_same_state(checkpoint.from_bytes(data)[0], learner)


def test_saving_and_loading_a_fleet_take_little_beyond_its_own_memory(tmp_path):
    fleet = Fleet(OnlineLearner(1, cell=Elman(8)))
    fleet.run(np.arange(1000), np.arange(1000), np.arange(1000))
    allowance = 0.15 * 1000 * fleet[0]._layout.nbytes
    tracemalloc.start()
    try:
        fleet.save(tmp_path / "fleet")
        assert tracemalloc.get_traced_memory()[1] < allowance
        loaded = streamrnn.load(tmp_path / "fleet")
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - kept < allowance
    for key in (0, 9, 10, 999):
        assert_same_state(loaded[key], fleet[key])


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
    monitors = [subject for subject in SUBJECTS if isinstance(subject.make(), streamrnn.Monitor)]
    for subject in SUBJECTS * 3 + monitors * 300:  # whose many branches need more draws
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
        if isinstance(model, streamrnn.Monitor):  # Python cannot word the incidents of such a state
            model._run_tables(model._tables(D[:30], X[:30]))
        else:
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


@pytest.mark.parametrize(("code", "saves"), [(errno.EINVAL, True), (errno.ENOTSUP, True), (errno.EIO, False)])
def test_only_a_sync_that_is_not_supported_is_passed_over(saved, monkeypatch, code, saves):
    def refuse(descriptor):
        raise OSError(code, os.strerror(code))

    learner, path = saved
    learner.step(1, 1)
    monkeypatch.setattr(os, "fsync", refuse)
    with nullcontext() if saves else pytest.raises(OSError, match=r"model\.state"):
        learner.save(path)
    assert (streamrnn.load(path).ticks == learner.ticks) == saves


@posix_only
def test_on_macos_the_drives_own_cache_is_flushed(saved, monkeypatch):
    import fcntl

    calls = []
    monkeypatch.setattr(files.sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    saved[0].save(saved[1])
    assert calls == [51, 51]


@pytest.mark.parametrize("name", ["温" * 80, "a" + "🌡" * 63, "n" * 255], ids=["CJK", "emoji", "ASCII"])
def test_any_name_that_the_file_system_takes_can_be_saved_to(saved, name):
    saved[0].save(path := saved[1].with_name(name))
    assert_same_state(streamrnn.load(path), saved[0])


@posix_only
def test_what_is_not_a_regular_file_is_never_replaced(saved):
    learner, path = saved
    os.mkfifo(pipe := path.with_name("pipe"))
    (link := path.with_name("link")).symlink_to(pipe)
    for target in (pipe, link, path.parent):
        with pytest.raises(OSError, match="must be a regular file"):
            learner.save(target)
    assert pipe.is_fifo() and len(os.listdir(path.parent)) == 3
