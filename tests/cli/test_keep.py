"""--keep, and going back to a daily copy."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from streamrnn import load

DAY, START = 86_400, 1_700_006_400  # 2023-11-15, at midnight.
WATCH = "watch log.csv --target y --key k --time t --interval 1min --checkpoint m.npz --output out.csv"
NOISE = np.random.default_rng(0).normal(size=(2000, 2)).round(3)


@pytest.fixture
def on_day(command, monkeypatch):
    def run(day, ticks, line=f"{WATCH} --keep 2", ending="\n", without=()):
        monkeypatch.setattr(time, "time", lambda: START + DAY * day)
        rows = [f"{START + 60 * t},{k},{NOISE[t, k]}" for t in ticks for k in (0, 1) if (t, k) not in without]
        Path("log.csv").write_text("\n".join(["t,k,y", *rows]) + ending)
        assert (result := command(line)).status == 0, result.err
        return Path("out.csv").read_text()

    return run


def copies():
    return sorted(path.suffix[1:] for path in Path().glob("m.npz.2*"))


def test_each_days_first_checkpoint_is_kept_for_so_many_days(on_day, command):
    Path("m.npz.2023-11-01.mine").touch()
    Path(draft := ".m.npz.day.new.0123456789ab.tmp").touch()
    for day, ticks in (900, 5), (0, 10), (1, 20), (1, 30), (4, 40):  # The first has a wrong clock.
        on_day(day, range(ticks))
    assert copies() == ["2023-11-16", "2023-11-19", "mine"] and not os.path.exists(draft)
    assert [load(f"m.npz.{day}")["0"].ticks for day in copies()[:2]] == [20, 40]
    on_day(9, range(50), WATCH)
    assert len(copies()) == 3
    assert "--keep needs --checkpoint" in command("watch log.csv --target y --keep 2").err


@pytest.mark.parametrize(("flags", "ending"), [("--interval 1min", "\n"), ("", "")])
def test_going_back_replays_a_log_that_has_the_rows(on_day, flags, ending):
    line = WATCH.replace("--interval 1min", f"{flags} --keep 2")
    silence = {(t, 1) for t in range(495, 700)}
    on_day(0, range(500), line, ending, silence)
    expected = on_day(1, range(900), line, ending, silence)
    assert ("silent" in expected) == bool(flags)
    shutil.copy("m.npz", "expected.npz")
    shutil.copy("m.npz.2023-11-15", "m.npz")
    assert on_day(1, range(900), line, ending, silence) == expected
    rows = {"keys": ["0", "1"] * 50, "values": NOISE[:100, 0]}
    rows |= {"times": START + 60.0 * np.arange(900, 950).repeat(2)} if flags else {}
    np.testing.assert_array_equal(load("m.npz").run(**rows).scores, load("expected.npz").run(**rows).scores)


def test_a_gap_that_the_log_has_lost_is_an_outage_and_a_later_one_a_silence(on_day):
    on_day(0, range(500))
    on_day(1, range(500, 1000))
    shutil.copy("m.npz.2023-11-15", "m.npz")
    # One key comes back only in a later run.
    assert "silent" not in on_day(1, range(1000, 1010), without={(t, 1) for t in range(2000)})
    assert "silent" not in on_day(1, range(1010, 1100))
    assert [load("m.npz")[key].incidents for key in "01"] == [[], []]
    assert on_day(1, range(1500, 1600)).count("silent") == 2
