"""Gives an exported OnlineLearner a table of readings on any target, and counts what that takes."""

import subprocess
from pathlib import Path

import harness
import numpy as np

from streamrnn import Elman, OnlineLearner
from streamrnn.export.exporting import export

# It reads whether to start from a stored state, then any such state, then rows. It writes the outputs, the
# state, and the stack that it has used.
PROGRAM = """
#include "model.h"
static model_state state;
static model_real row[MODEL_N_INPUTS + MODEL_N_TARGETS], outputs[MODEL_N_OUTPUTS];

int main(void) {
    char is_stored;
    get(&is_stored, 1);
    PAINT;
    if (is_stored) get(&state, sizeof state);
    else model_init(&state);
    while (get(row, sizeof row)) {
        model_step(&state, row, row + MODEL_N_INPUTS, outputs);
        put(outputs, sizeof outputs);
    }
    long long used = USED;
    put(&state, sizeof state);
    put(&used, sizeof used);
    return 0;
}
"""
SCRIPT = """
const fs = require("fs"), [path, kind, ...sizes] = process.argv.slice(1), given = fs.readFileSync(0);
const [stateBytes, nInputs, nTargets] = sizes.map(Number), width = kind == "float32" ? 4 : 8;
const model = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(path)), { env: Math }).exports;
const memory = new Uint8Array(model.memory.buffer), state = model.__heap_base.value, written = [];
const row = state + stateBytes, rowBytes = width * (nInputs + nTargets), outputs = row + rowBytes;
if (given[0]) memory.set(given.subarray(1, 1 + stateBytes), state);
else model.model_init(state);
for (let at = 1 + given[0] * stateBytes; at < given.length; at += rowBytes) {
  memory.set(given.subarray(at, at + rowBytes), row);
  model.model_step(state, row, row + width * nInputs, outputs);
  written.push(memory.slice(outputs, outputs + width * nTargets));
}
process.stdout.write(Buffer.concat([...written, memory.slice(state, row), new Uint8Array(8)]));
"""
PEER = """
int main(void) {
    static real w[SOURCES][N], v[N + 1], X[INPUTS * 1024], D[1024], Y[1024];
    int ticks;
    get(w, sizeof w), get(X, sizeof X), get(D, sizeof D), get(&ticks, sizeof ticks);
    rtrl(w, v, X, D, Y, ticks, 0.01f);
    put(Y, sizeof Y);
    return 0;
}
"""
COUNTED_TICKS = 64  # a whole period of all that a tick does only now and then, but for the scales' reviews


def stream(ticks, n_inputs=4, seed=0):
    """Rows of inputs and then a target, which float32 holds exactly."""
    inputs = np.random.default_rng(seed).normal(size=(ticks + 1, n_inputs))
    return np.c_[20 + inputs[1:], np.tanh(inputs[:-1, 0]) + inputs[1:, -1]].astype(np.float32).astype(float)


def trained(**options):
    """The learner whose sizes are promised, once its scales have settled."""
    learner, rows = OnlineLearner(4, **{"cell": Elman(8), "dtype": "float32"} | options), stream(600, seed=1)
    learner.run(rows[:, :4], rows[:, 4:])
    return learner


class Exported:
    def __init__(self, learner, folder, target):
        harness.need_tools(target)
        self.folder, self.target, self.dtype = Path(folder), target, learner._design.dtype
        self.shape = learner._root.n_inputs, learner._root.n_targets
        self.library = export(learner, folder, target, "model", {})
        self.module = self.folder / "model.wasm"

    def _given(self, rows, state=b""):
        return bytes([bool(state)]) + state + rows.astype(self.dtype).tobytes()

    def run(self, rows, state=b""):
        """In a new process. Returns the outputs, the state, and the bytes of stack that were used."""
        given, size = self._given(rows, state), self.library.state_bytes
        if self.target == "wasm":
            command = ["node", "-e", SCRIPT, self.module, self.dtype, *map(str, (size, *self.shape))]
            written = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
        else:
            source = PROGRAM.replace("PAINT", "paint_stack()").replace("USED", "stack_used()")
            written = harness.run(self.target, self.folder, source, given)
        outputs = np.frombuffer(written[: -size - 8], self.dtype).reshape(len(rows), -1)
        return outputs, written[-size - 8 : -8], int.from_bytes(written[-8:], "little")

    def instructions_per_tick(self):
        program = harness.link(self.target, self.folder, PROGRAM.replace("PAINT", "").replace("USED", "0"))
        return _per_tick(self.target, program, lambda ticks: self._given(stream(ticks)))


def peer_instructions_per_tick(target, folder):
    """bench/peers/elman.c in float32, with the flags that make it shortest."""
    source = (Path(__file__).parents[2] / "bench" / "peers" / "elman.c").read_text() + PEER
    flags = "-std=c11", "-O3", "-ffast-math", "-DN=8", "-DREAL=float"
    rows, weights = stream(1024) - [20, 20, 20, 20, 0], np.random.default_rng(0).normal(0, 0.2, 13 * 8)
    tables = np.concatenate([weights, rows[:, :4].ravel(), rows[:, 4]]).astype(np.float32).tobytes()
    program = harness.link(target, Path(folder), source, *flags)
    return _per_tick(target, program, lambda ticks: tables + ticks.to_bytes(4, "little"))


def _per_tick(target, program, given_for):
    busy, idle = (harness.instructions(target, program, given_for(ticks)) for ticks in (COUNTED_TICKS, 0))
    return (busy.total() - idle.total()) / COUNTED_TICKS
