"""Tests that need a broker or a JVM skip without it, unless the environment says that it must be there."""

import os
import time

import pytest


def need(found, what):
    if not found:
        if os.environ.get("STREAMRNN_REQUIRE_SERVICES"):
            pytest.fail(f"{what} is not installed, and STREAMRNN_REQUIRE_SERVICES is set", pytrace=False)
        pytest.skip(f"{what} is not installed")
    return found


def wait_for(condition, seconds=60):
    """The limit only keeps a broken test from hanging."""
    for _ in range(20 * seconds):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail(f"still waiting after {seconds} s")
