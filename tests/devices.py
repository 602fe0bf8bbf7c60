"""A model's native export, driven from Python through a shared library that is built from its header."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
from services import need

from streamrnn.export.state import DeviceState
from streamrnn.export.targets import TARGETS

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]

# They read the structs by their members' names, so the header must agree with the library.
MONITOR_SOURCE = """
int events_as_rows(const model_state *state, double (*rows)[7]) {
    model_event events[MODEL_N_TARGETS], *e = events;
    int count = model_get_events(state, events);
    for (; e < events + count; e++) {
        double row[] = {e->tick, e->time, e->channel, e->kind, e->reading, e->expected, e->score};
        for (int j = 0; j < 7; j++) rows[e - events][j] = row[j];
    }
    return count;
}
int incident_as_row(const model_state *state, double *wanted) {
    model_incident i;
    if (!model_get_incident(state, &i)) return 0;
    double row[] = {i.id, i.is_open, i.reason, i.start, i.end, i.start_time, i.end_time, i.score};
    for (int j = 0; j < 8 + i.n_channels; j++) wanted[j] = j < 8 ? row[j] : i.channels[j - 8];
    return 8 + i.n_channels;
}
"""


def compile_c(*arguments, compiler="gcc", cwd=None):
    done = subprocess.run([need(shutil.which(compiler), compiler), *arguments], cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def assert_header_suits_c_and_cpp(path):
    for compiler, language, standard in ("gcc", "c", "c99"), ("g++", "c++", "c++98"), ("g++", "c++", "c++20"):
        compile_c(*STRICT, "-x", language, f"-std={standard}", "-fsyntax-only", path, compiler=compiler)


class Device:
    """`device.step(x, d)` calls `model_step`, and `device.N_INPUTS` is `MODEL_N_INPUTS`."""

    wide = ctypes.c_int64

    def __init__(self, model, folder):
        model.export(folder)
        assert_header_suits_c_and_cpp(folder / "model.h")
        self.header = header = (folder / "model.h").read_text()
        vars(self).update({name: int(n) for name, n in re.findall(r"MODEL_(\w+) +(?:= )?(-?\d+)", header)})
        self.real = np.float32 if "typedef float" in header else np.float64
        calls = ", ".join(
            f"(void (*)(void)){call}" for call in re.findall(r"^\w+ (model_\w+)\(", header, re.M)
        )
        source = f'#include "model.h"\nvoid (*calls[])(void) = {{{calls}}};\n'
        (folder / "shim.c").write_text(source + MONITOR_SOURCE * ("model_event" in header))
        compile_c(*STRICT, "-shared", "-fPIC", "shim.c", "-L.", "-lmodel", "-lm", "-o", "shim.so", cwd=folder)
        self.library = ctypes.CDLL(str(folder / "shim.so"))
        self._places = DeviceState(model._layout).arranged(TARGETS["native"])[0]
        self.restart()

    def restart(self, stored=None):
        """At a new address, which is aligned no better than the header asks."""
        self.state = np.full(self.STATE_BYTES // 8 + 1, -1)[1:]
        if stored is None:
            self.call("init")
        else:
            self.state[:] = np.frombuffer(stored, np.int64)
        return self

    def restart_from_storage(self):
        """Scratch is stored with the rest, so damage there must be refused or else do no harm."""
        self.restart(self.stored)
        for place in self._places.values():
            if place.field.role == "scratch" and place.most != 1:
                view = place.view(self.state.view(np.uint8))
                view[...] = -1 if place.dtype.kind == "i" else np.nan
        assert self.call("is_valid")

    @property
    def stored(self):
        return self.state.tobytes()

    def call(self, name, *arguments):
        def converted(argument):
            if isinstance(argument, list | np.ndarray):
                return np.ascontiguousarray(argument, self.real).ctypes
            return ctypes.c_double(argument) if isinstance(argument, float) else argument

        return getattr(self.library, f"model_{name}")(self.state.ctypes, *map(converted, arguments))

    def step(self, inputs, targets, *time):
        outputs = np.full(self.N_OUTPUTS, -7, self.real)
        self.result = self.call("step_at" if time else "step", *map(float, time), inputs, targets, outputs)
        return outputs

    def run(self, inputs, targets):
        return np.array([self.step(*row) for row in zip(inputs, targets, strict=True)])

    def events(self):
        rows = np.zeros((self.N_TARGETS, 7))
        return rows[: self.library.events_as_rows(self.state.ctypes, rows.ctypes)]

    def incident(self):
        row = np.zeros(8 + self.N_TARGETS)
        return row[: self.library.incident_as_row(self.state.ctypes, row.ctypes)]
