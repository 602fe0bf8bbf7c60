"""How C calls a kernel on each target, with a model that is all but empty."""

import re
import shutil
import subprocess
from dataclasses import replace

import harness
import numpy as np
import pytest
from services import need

from streamrnn.export.entry_points import Int32, Pointer
from streamrnn.export.library import build_library
from streamrnn.export.state import DeviceState
from streamrnn.export.targets import TARGETS
from streamrnn.linalg import Matrix64, Vector64
from streamrnn.linalg.views import Vector32
from streamrnn.runtime.block import Block, constant, state
from streamrnn.runtime.layout import Layout, aligned_zeros, shared_vector
from streamrnn.runtime.pyobjects import words_at


class Probe(Block):
    table: Vector64 = constant()
    history: Matrix64 = state(1000, 3)


def mix(model: Probe, small: Int32, large: int, number: float, words: Pointer, absent: Vector64) -> float:
    words_at(words)[0] = small * large
    return number * model.table[len(absent) + 2]


def shrink(model: Probe, values: Vector32) -> Int32:
    values[0] *= values[1]
    return -7


def library_for(target):
    """Returns it, and the state that it must begin with."""
    layout, calls = (
        Layout(Probe(table=shared_vector(np.array([1.0, 2.0, 3.0])))),
        {"mix": mix, "shrink": shrink},
    )
    history = layout.saved["history"].view(buffer := aligned_zeros(layout.nbytes))
    history[:400], history[500:503], history[-1, -1] = np.nan, np.arange(9).reshape(3, 3) // 2, 5
    library = build_library(DeviceState(layout), buffer, target, name="probe", calls=calls, tag=b"a design")
    return library, b"a design" + (24016).to_bytes(8, "little") + history.tobytes()


PROGRAM = """
void probe_init(void *);
double probe_mix(void *, int, long long, double, long long *, double *);
int probe_shrink(void *, float *);

int main(void) {
    static long long state[3002], product;
    static volatile float values[] = {1e-20f, 1e-20f};
    for (int i = 0; i < 3002; i++) state[i] = -1;
    probe_init(state);
    double results[5] = {probe_mix(state, -3, 1LL << 40, 0.5, &product, 0)};
    results[1] = probe_shrink(state, (float *)values);
    results[2] = product, results[3] = values[0], results[4] = values[1] * values[1];
    put(results, sizeof results);
    put(state, sizeof state);
    return 0;
}
"""


@pytest.mark.parametrize("name", harness.TOOLS)
def test_arguments_constants_the_first_state_and_subnormals(name, tmp_path):
    library, first_state = library_for(TARGETS[name])
    (tmp_path / "libprobe.a").write_bytes(library.archive)
    written = harness.run(name, tmp_path, PROGRAM)
    subnormal = np.float32(1e-20) * np.float32(1e-20)
    inside = subnormal if name == "riscv32" else 0.0
    assert np.frombuffer(written[:40]).tolist() == [1.5, -7, -3 * 2**40, inside, subnormal]
    assert written[40:] == first_state
    assert library.code_bytes < 2000, "its runs of zeros and NaN should take no room"


def test_on_a_mac_the_archive_is_one_that_its_linkers_search(tmp_path):
    linker = need(shutil.which("ld64.lld") or shutil.which("ld64.lld-14"), "lld")
    library, _ = library_for(replace(TARGETS["aarch64"], triple="arm64-apple-darwin23"))
    (tmp_path / "libprobe.a").write_bytes(library.archive)
    options = "-dylib -arch arm64 -platform_version macos 14 14 -undefined dynamic_lookup -u _probe_shrink"
    subprocess.run([linker, *options.split(), "libprobe.a", "-map", "map"], cwd=tmp_path, check=True)
    assert re.search(r"0x.* _probe_mix", (tmp_path / "map").read_text())
