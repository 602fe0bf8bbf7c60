import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamrnn.cli.report.trace import MAX_BUCKETS, Trace

Figure = pytest.importorskip("matplotlib.figure").Figure


@pytest.fixture
def figures(monkeypatch):
    saved, savefig = [], Figure.savefig

    def spy(figure, *arguments, **options):
        saved.append(figure)
        savefig(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", spy)
    return saved


def test_forecasts_are_drawn_at_the_row_that_they_are_for(command, log, figures):
    result = command("forecast log.csv --target y --time time --horizon 5 --plot run.png")
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")
    whole, _ = figures[0].axes
    lines = {line.get_label(): line.get_ydata()[::2] for line in whole.lines}
    assert_array_equal(lines["reading"], log.y)
    assert_array_equal(lines["forecast, made 5 rows earlier"][5:], result.numbers("y_forecast")[:-5])
    assert_array_equal(~np.isnan(lines["alarm"]), result.numbers("alarm") == 1)
    assert lines["alarm"][500] == log.y[500]
    assert [label.get_text() for label in whole.get_xticklabels()] == [
        f"t{row - 1}" for row in whole.get_xticks()
    ]


def test_the_latest_path_runs_on_past_the_last_reading(command, log, figures):
    result = command("forecast log.csv --target y --horizon 1-3 --units 4 --plot run.svg")
    (path,) = (line for line in figures[0].axes[1].lines if line.get_label().startswith("latest"))
    assert path.get_xdata().tolist() == [601, 602, 603]
    assert path.get_ydata().tolist() == [result.numbers(f"y_forecast_{steps}")[-1] for steps in (1, 2, 3)]


def test_events_are_named_at_their_readings(command, log, figures):
    result = command("watch log.csv --target y --plot run.svg")
    marks = [(text.get_text(), text.xy[1]) for text in figures[0].axes[0].texts if hasattr(text, "xy")]
    assert marks == list(zip(result.texts("kind"), result.numbers("reading"), strict=True)) != []


def test_long_times_do_not_run_into_each_other(command, figures):
    times = np.datetime64("2025-01-06T00:00:00") + 1800 * np.arange(500)
    Path("t.csv").write_text("t,y\n" + "".join(f"{t}+01:00,{row % 7}\n" for row, t in enumerate(times)))
    command("forecast t.csv --target y --time t --horizon 48 --units 4 --plot run.png")
    for axes in figures[0].axes:
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
        assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes) != []


def test_each_key_gets_a_panel(command, log, figures):
    command("learn log.csv --target y --input u --key sensor --plot run.pdf")
    titles = [axes.get_title("left") for axes in figures[0].axes]
    assert titles == [f"y of {key}" for key in dict.fromkeys(log.keys)]


def test_one_row_with_an_odd_name_can_be_drawn(command):
    Path("one.csv").write_text("t,$\\y$\n$\\1$,2\n")
    assert command("forecast one.csv --target $\\y$ --time t --plot run.svg").status == 0
    assert "$\\y$" in Path("run.svg").read_text()


def test_without_matplotlib_the_message_says_how_to_get_it(command, log, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = command("forecast log.csv --target y --plot run.png")
    assert (result.status, result.out) == (1, "")
    assert "pip install matplotlib" in result.err


def test_a_long_run_is_thinned_without_losing_its_extremes():
    values = np.random.default_rng(0).normal(size=(16 * MAX_BUCKETS, 1))
    trace = Trace((1,))
    for rows in np.array_split(np.arange(len(values)), 37):
        trace.add(values[rows], [str(row) for row in rows])
    lows, highs = trace.outline()
    assert_array_equal(lows[:, 0], values.reshape(-1, 16).min(axis=1))
    assert_array_equal(highs[:, 0], values.reshape(-1, 16).max(axis=1))
    assert trace.bucket_times == [str(row) for row in range(0, len(values), 16)]


def test_the_parts_beside_a_path_add_up_to_it(command, log, figures):
    command("forecast log.csv --target y --known u --horizon 1-4 --plot run.svg")
    _, end, side = figures[0].axes
    (path,) = (line for line in end.lines if line.get_label().startswith("latest"))
    parts = {line.get_label(): line.get_ydata() for line in side.lines}
    assert {"u", "recent"} <= parts.keys()
    level = float(side.get_title("left").split()[-1])
    np.testing.assert_allclose(level + sum(parts.values()), path.get_ydata(), atol=1e-5)


def test_a_backtest_draws_its_errors_beside_the_baselines(command, log, figures):
    result = command("backtest log.csv --target y --horizon 1,3 --season 25 --units 4 --plot run.svg")
    lines = {line.get_label(): line.get_ydata() for line in figures[0].axes[-1].lines}
    assert_array_equal(lines["forecast"], result.numbers("mae"))
    for name, column in {"last value": "mae_vs_last", "last season": "mae_vs_season"}.items():
        np.testing.assert_allclose(lines["forecast"] / lines[name], result.numbers(column))
