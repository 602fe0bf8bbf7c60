from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import streamrnn
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import ReadOptions
from streamrnn.cli.reader import TextFeed, lines
from streamrnn.cli.table import Table

SMALL = partial(streamrnn.OnlineLearner, cell=streamrnn.Elman(4))
TIMED = "forecast t.csv --target y --time time --units 4 --interval"
TIMES = [datetime(2025, 3, 11, tzinfo=UTC) + timedelta(minutes=50 * row) for row in range(90)]
SECONDS = [time.timestamp() for time in TIMES]
PATTERNS = [
    *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S.000", "%Y/%m/%d %H:%M", "%Y%m%dT%H%M%S"),
    *("%Y%m%d%H%M", "%Y%m%d%H%M%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M:%S", "%d.%m.%Y %H:%M"),
    *("%-m/%-d/%y %-I:%M %p", "%Y-%m-%d %I:%M:%S %p", "%d-%b-%Y %H:%M", "%B %-d, %Y %-I:%M%p"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%H:%M %d/%m/%Y", "%Y-%m-%d %H.%M.%S"),
    *("%Y-%m-%d;%H:%M", "%d/%m/%Y;%H.%M.%S", "%Y;%-m;%-d;%-H;%-M", "%d;%m;%Y;%H;%M;%S", "%Y%m%d;%H%M"),
    *("%d.%m.%y %H.%M", "%-d %B %Y %Hh%M", "%Y-%m-%d 00:00:00;%H:%M:%S", "%d/%m/%Y 0:00;%H:%M"),
    *("%-m/%-d/%Y 12:00:00 AM;%-I:%M %p", "%Y-%m-%dT00:00:00.000;1899-12-30 %H:%M:%S"),
    *("%m/%d/%Y;%I:%M;%p", "%d;%b;%Y;%H:%M", "%H:%M;%Y-%m-%d", "%Y-%m-%d %H:%M:%S UTC"),
    *("%d/%b/%Y:%H:%M:%S +0000", "%a %b %d %Y %H:%M:%S GMT+0000 (Iceland)", "%a %b %d %H:%M:%S UTC %Y"),
]  # fmt: skip
SPELLINGS = {pattern: [time.strftime(pattern) for time in TIMES] for pattern in PATTERNS} | {
    "seconds": [f"{second:.0f}" for second in SECONDS],
    "Spanish": [f"{time:%d/%m/%Y %I:%M}\xa0{'ap'[time.hour >= 12]}. m." for time in TIMES],
    "ranges": [f"{time:%d.%m.%Y %H:%M} - {time + timedelta(minutes=50):%H:%M}" for time in TIMES],
    "seconds with decimals": [f"{second:.3f}" for second in SECONDS],
    "milliseconds": [f"{second:.0f}000" for second in SECONDS],
    "nanoseconds": [f"{second:.0f}000000000" for second in SECONDS],
    "an offset": [time.astimezone(ZoneInfo("Asia/Kolkata")).isoformat() for time in TIMES],
    "an offset from GMT": [f"{time + timedelta(hours=2):%d %b %Y %H:%M} GMT+02:00" for time in TIMES],
}


def parsed(tmp_path, texts, **options):
    names = tuple(f"t{index}" for index in range(texts[0].count(";") + 1))
    (path := tmp_path / "t.csv").write_text(
        "".join(f"{text};1\n" for text in texts).join([";".join(names) + ";y\n", ""])
    )
    with open(path, "rb") as stream:
        table = Table(
            TextFeed(stream, "t"), Columns(("y",), times=names), ReadOptions(parses_times=True, **options)
        )
        return np.concatenate([chunk.times for chunk in table.chunks()])


def write(times, values, header="time,y"):
    Path("t.csv").write_text(
        "".join([f"{header}\n", *(f"{t},{v}\n" for t, v in zip(times, values, strict=True))])
    )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_times(tmp_path, monkeypatch, spelling):
    monkeypatch.setattr(lines, "READ_BYTES", 500)  # The date that shows the order is in a later chunk.
    assert parsed(tmp_path, SPELLINGS[spelling])[:, 0].tolist() == SECONDS


def test_two_times_of_day_are_refused(command):
    write(["2025-03-14 10:00,10:15"], [1], "time,end,y")
    assert "'2025-03-14 10:00 10:15' has two times of day" in command(f"{TIMED} 1min --time end").err


def test_and_the_default_model_gives_the_same_forecasts(command):
    results = []
    local = [f"{time + timedelta(hours=1):%d-%b-%Y %H:%M}" for time in TIMES]
    for texts in (SPELLINGS["seconds"], SPELLINGS["an offset"], local):
        write(texts, np.sin(range(90)))
        line = "forecast t.csv --target y --time time --interval 50min --timezone Europe/Berlin"
        results.append(command(line).texts("y_forecast"))
    assert results[0] == results[1] == results[2] != []


@pytest.mark.parametrize(
    ("text", "layout", "expected"),
    [
        ("01/02/2024 03:04", "dmy", "2024-02-01 03:04"),
        ("01/02/2024 03:04", "mdy", "2024-01-02 03:04"),
        ("01/02/2024 12:04 AM", "%d/%m/%Y %I:%M %p", "2024-02-01 00:04"),
        ("24-02-01 23:04:05.25", "%y-%m-%d %H:%M:%S.%f", "2024-02-01 23:04:05.25"),
        ("2024;032;0304", "%Y %j %H%M", "2024-02-01 03:04"),
        ("2024-01-31 24:00", None, "2024-02-01 00:00"),
        ("2024:02:01 03:04:05", "%Y:%m:%d %H:%M:%S", "2024-02-01 03:04:05"),
        ("31.01.2024 24:00", "%d.%m.%Y %H:%M", "2024-02-01 00:00"),
        ("45323.25", "excel", "2024-02-01 06:00"),
        ("1500", "ms", "1970-01-01 00:00:01.5"),
    ],
)
def test_time_format(tmp_path, text, layout, expected):
    assert (
        parsed(tmp_path, [text], time_format=layout)[0, 0]
        == datetime.fromisoformat(f"{expected}Z").timestamp()
    )


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("minutes", [15, 30, 60])
@pytest.mark.parametrize("start", ["2025-03-29T20:00Z", "2025-10-25T20:00Z"])
def test_local_times_pass_through_a_change_of_the_clocks(tmp_path, start, minutes, direction):
    zone = ZoneInfo("Europe/Berlin")
    times = [
        (datetime.fromisoformat(start) + timedelta(minutes=minutes * n)).astimezone(zone) for n in range(40)
    ]
    times = times[::direction]
    expected = [[time.timestamp(), time.utcoffset().total_seconds()] for time in times]
    for pattern in ("%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M %Z", "%Y-%m-%dT%H:%M%z"):
        assert (
            parsed(tmp_path, [time.strftime(pattern) for time in times], timezone=zone).tolist() == expected
        )


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024 10:00", "02/02/2024 10:00"], "--time-format dmy"),
        (["13/02/2024", "02/14/2024"], "other way round"),
        (["25-03-04", "25-03-05"], "year first"),
        (["10:00", "11:00"], "lacks a year"),
        (["2025030410", "2025030411"], "--time-format %Y%m%d%H"),
        (["4 Mar 2025 10:00 IST", ""], "--timezone"),
        (["45726", "45726.041667"], "--time-format excel"),
        (["2025-03-04", ""], "line 3"),
        *[
            ([text, text], "--time-format")
            for text in [
                *("250301150000", "2503011500", "250301", "01032025", "01032025150000", "20250301150000123"),
                *("Mar 14 15:00:00", "2025-03-14 15:00 h", "2025-03-14 13:00 AM", "Mon 14 Mar 2025 15:00"),
                *(
                    "2025-03-14 10:00-10:15",
                    "2025-03-14x10:00",
                    "14 Mar 2025 at noon",
                    "2025-03-14 1:00 - 2:00 PM",
                ),
            ]
        ],
        (["2025-02-30", "1e999"], "line 2"),
    ],
)
def test_a_doubtful_time_names_its_cause(command, times, message):
    write(times, [1, 2])
    result = command(f"{TIMED} 1h")
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize("pattern", ["%d %d", "%Q", "%", "%Y %", "%c %Y", "%x %d", "%-d", "%G", "%j(", "iso"])
def test_no_time_format_gives_a_traceback(command, pattern):
    write(["2025"], [1])
    result = command(f"{TIMED} 1h --time-format", pattern)
    assert result.status in (1, 2)
    assert "--time-format" in result.err.splitlines()[-1]


def test_a_zones_short_name_must_be_that_of_the_zone_given(command):
    write(["4 Mar 2025 10:00 EST"], [1])
    assert "'EST' is no name of" in command(f"{TIMED} 1h --timezone Europe/Berlin").err


def test_a_missing_time_zone_database_is_named(command, monkeypatch):
    write([0], [1])
    assert "is not a zone" in command(f"{TIMED} 1h --timezone Europe/Nowhere").err
    monkeypatch.setattr("streamrnn.cli.timing.zones.available_timezones", set)
    assert "pip install tzdata" in command(f"{TIMED} 1h --timezone Europe/Nowhere").err


@pytest.mark.parametrize(("first", "phase"), [(-1800, 0), (-3600, 1800)])
def test_one_odd_first_row_does_not_fix_the_ticks(command, first, phase):
    times = 3600 * np.arange(200) + phase + np.random.default_rng(0).integers(-2, 3, 200)
    write([first, *times], range(201))
    assert command(f"{TIMED} 1h").numbers("y")[-196:].tolist() == list(range(5, 201))


def test_a_checkpoint_remembers_its_zone_and_which_way_round_dates_are(command):
    write(["31/01/2024 23:00"], [1])
    command(f"{TIMED} 1h --checkpoint model.npz --timezone Asia/Tokyo")
    write(["01/02/2024 00:00"], [2])
    assert command(f"{TIMED} 1h --checkpoint model.npz").status == 0
    assert streamrnn.load("model.npz").ticks == 2


@pytest.mark.parametrize("read_bytes", [90, 1 << 16])
@pytest.mark.parametrize("order", ["forwards", "backwards", "shuffled"])
@pytest.mark.parametrize("phase", [0, 30])
def test_rows_are_sorted_and_averaged_and_gaps_pass(command, monkeypatch, order, read_bytes, phase):
    monkeypatch.setattr(lines, "READ_BYTES", read_bytes)
    random = np.random.default_rng(0)
    ticks = np.sort(random.integers(0, 150, 300))
    times, values = 60 * ticks + phase + random.uniform(-9, 9, 300), random.integers(0, 9, 300)
    rows = {
        "forwards": np.argsort(times),
        "backwards": np.argsort(-times),
        "shuffled": random.permutation(300),
    }
    write(times[rows[order]], values[rows[order]])
    result, present = command(f"{TIMED} 1min"), np.unique(ticks)
    np.testing.assert_allclose(
        result.numbers("y"), [values[ticks == tick].mean() for tick in present], atol=1e-14
    )
    expected = streamrnn.Forecaster(learner=SMALL, interval=60).run(result.numbers("y"), times=60 * present)
    assert_array_equal(result.numbers("y_forecast"), expected.mean[:, 0])


def test_an_interval_far_too_short_shows_in_the_summary(command):
    write([0, 3600, 7200], [1, 2, 3])
    assert "118 ticks with no row" in command(f"{TIMED} 1min").err
    assert "no row" not in command(f"{TIMED} 1h").err


def test_learn_takes_a_gap_as_missing_rows(command, log):
    present = np.delete(np.arange(600), np.s_[100:140])
    write(present, [f"{log.u[row]},{log.y[row]}" for row in present], "time,u,y")
    result = command("learn t.csv --target y --input u --time time --interval 1s --units 4 --delay 2")
    log.u[100:140] = log.y[100:140] = np.nan
    assert_array_equal(result.numbers("y_predicted"), SMALL(1, max_delay=2).run(log.u, log.y)[present, 0])


def test_angles_are_averaged_the_short_way(command):
    write([0, 1, 60, 61], [350, 20, 100, 120])
    assert command(f"{TIMED} 1min --wrap 360").numbers("y").tolist() == [5, 110]


def test_each_key_resumes_at_its_own_tick_even_newest_first(command):
    rows = [(60 * tick, f"{key},{np.sin(tick):.3f}") for tick in range(40) for key in "ab"]
    line = f"{TIMED} 1min --key k"
    write(*zip(*rows, strict=True), "time,k,y")
    whole = command(line).lines[1:]
    parts = []
    for end in (31, 31, 80):
        write(*zip(*rows[:end][::-1], strict=True), "time,k,y")
        parts += command(f"{line} --checkpoint model.npz").lines[1:]
    assert sorted(parts) == sorted(whole)


def test_a_tick_that_was_half_full_gets_the_rest_of_its_rows(command):
    for end in [*range(12, 28, 2), 27, 27, 29]:
        write(range(0, 12 * end, 12), np.sin(range(end)))
        command(f"{TIMED} 1min --checkpoint model.npz --output out.csv")
    assert Path("out.csv").read_text() == command(f"{TIMED} 1min").out


@pytest.mark.parametrize("line", ["forecast", "learn --input u"])
def test_one_impossible_time_hides_no_later_rows(command, piped, line):
    flags = f"{line} --target y --time time --units 4 --interval 1s"
    write([1, 2, 4e9], ["1,1"] * 3, "time,u,y")
    command(f"{flags} --checkpoint model.npz t.csv")
    write([2, 3, 4], ["1,1"] * 3, "time,u,y")
    assert command(f"{flags} --checkpoint model.npz t.csv").texts("time") == ["3", "4"]
    result = piped("time,u,y\n1,1,1\n2,1,1\n4e9,1,1\n3,1,1\n4,1,1\n2,1,1\n", f"{flags} -")
    assert "the row at '2' is late" in result.err
    assert "1 row late" in result.err


@pytest.mark.parametrize(
    ("times", "warning"),
    [
        (["23:59", "00:00", "9:59", "10:00"], ""),
        (["9", "10", "11"], ""),
        (["31/01/2024", "01/02/2024", "1/3/2024 11:00 AM", "1/3/2024 1:00 PM"], ""),
        (["2025-10-26T02:30+02:00", "2025-10-26T02:00+01:00"], ""),
        (["b", "a", ""], ""),
        (["10:01", "10:00"], "goes back"),
        (["1741082460", "1741082400"], "goes back"),
        (["5 March 2025", "4 March 2025"], "goes back"),
        (["2025-03-04", "2025-03-04"], "repeats"),
    ],
)
def test_without_an_interval_only_plain_disorder_gets_a_warning(command, times, warning):
    write(times, range(len(times)))
    messages = command(TIMED.removesuffix("--interval")).err
    assert (f"warning: the time {warning}" in messages) == bool(warning)
