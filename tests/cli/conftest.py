import csv
import io
import os
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from streamrnn.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return self.out.splitlines()

    def texts(self, name):
        return [row[name] for row in csv.DictReader(io.StringIO(self.out, newline=""))]

    def numbers(self, name):
        return np.array([float(text or "nan") for text in self.texts(name)])


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def piped(command, monkeypatch):
    """Runs the command with a short text waiting in a pipe."""

    def run(text, line):
        reading_end, writing_end = os.pipe()
        os.write(writing_end, text.encode())
        os.close(writing_end)
        with open(reading_end) as pipe:
            monkeypatch.setattr(sys, "stdin", pipe)
            return command(line)

    return run


@dataclass
class Log:
    """A small plant's record, from three sensors in irregular turns and with some readings missing."""

    keys: list
    u: np.ndarray
    y: np.ndarray
    header: str
    rows: list

    def text(self, start=0, stop=None):
        return "".join([self.header, *self.rows[start:stop]])


@pytest.fixture
def log(tmp_path):
    """Also written to log.csv."""
    rng = np.random.default_rng(0)
    u = rng.normal(size=600).round(4)
    y = (np.sin(np.arange(600) / 4) + 0.1 * u).round(4)
    y[[7, 300, 301]] = np.nan
    y[500] += 5
    keys = rng.choice(["a", "007", "7"], 600).tolist()
    rows = [f"t{row},{keys[row]},{u[row]},{y[row]}\n" for row in range(600)]
    log = Log(keys, u, y, "time,sensor,u,y\n", rows)
    (tmp_path / "log.csv").write_text(log.text())
    return log
