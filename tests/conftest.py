"""Marks the quick tier, `pytest -m quick`: every layer, in under 90 seconds with a warm cache."""

import os

import pytest

from streamrnn.compiler import workers
from streamrnn.runtime import choice

QUICK = (
    "checkpoint/test_stored_checkpoints.py",
    "cli/test_exports.py",
    "cli/test_reader.py",
    "conformance/test_bad_readings.py::test_a_long_burst_of_mixed_junk_is_survived",
    "conformance/test_common_calls.py",
    "conformance/test_conformance.py",
    "linalg/",
    "models/base/test_names.py",
    "models/fleet/test_fleet.py",
    "models/learner/",
    "rnn/algorithms/test_gradients.py::test_random_settings",
    "rnn/algorithms/test_trajectories.py::test_random_settings",
    "rnn/cells/test_elapsed.py",
    "rnn/cells/test_stack.py",
    "rnn/losses/",
    "rnn/network/",
    "rnn/optimizers/",
    "runtime/test_choice.py",
    "runtime/test_fast_path.py",
    "runtime/test_layout.py",
    "stream/",
    "tables/test_run_frame.py",
)
SLOW_AMONG_THEM = "test_a_long_silence", "when_specialised"

choice.UNASKED = False  # so a test runs the general code unless it asks, whatever the cache holds

if "PYTEST_XDIST_WORKER" in os.environ:
    workers.MOST_WORKERS = 0  # every core is busy, so more processes to compile would only add their imports


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        name = item.nodeid.removeprefix("tests/")
        if name.startswith(QUICK) and not any(slow in name for slow in SLOW_AMONG_THEM):
            item.add_marker("quick")
