"""Times into ticks."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamrnn.linalg import Vector64
from streamrnn.models.base.model import Model, Tables
from streamrnn.models.base.times import interval_seconds, interval_text, time_row, time_table
from streamrnn.runtime.block import kernel, setting
from streamrnn.runtime.root import Design, ModelBlock
from streamrnn.stream.clock import TIME_COLUMNS, YEAR, Clock

START = 1_700_000_040  # a whole minute


class Ticker(ModelBlock):
    clock: Clock = setting()

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        results[0] = self.clock.advance(self.context_row)
        results[1] = self.clock.is_break
        return 0

    @kernel
    def reset(self) -> int:
        self.clock.reset()
        return 0


@dataclass(frozen=True)
class TickerDesign(Design):
    interval: float = 60.0

    def build(self):
        clock = Clock(interval=self.interval, longest_gap=1000)
        return Ticker(n_inputs=0, n_targets=1, n_context=TIME_COLUMNS, n_results=2, clock=clock)


class TickerModel(Model):
    _design_class = TickerDesign


def passed(minutes):
    """The ticks that pass with each row, and the rows that are breaks."""
    context = time_table(START + 60 * np.asarray(minutes, float), 60, len(minutes))
    results = TickerModel(TickerDesign(), 0)._run_tables(Tables(None, np.zeros((len(minutes), 1)), context))
    return results[:, 0].tolist(), np.flatnonzero(results[:, 0] * results[:, 1]).tolist()


@pytest.mark.parametrize(
    ("minutes", "ticks", "breaks"),
    [
        ([0, 1, 4, 5], [1, 1, 3, 1], []),
        ([0, 1, 1, 1.2, 2, 5, 3, 6], [1, 1, 0, 0, 1, 3, 0, 1], []),
        ([0, 1, 1e7, 1e7 + 1], [1, 1, 1, 1], [2]),
        ([0, 1, 1e30, 3, 4], [1, 1, 1, 1, 1], [2, 3]),
        ([0, 1, 500, 3, 4], [1, 1, 499, 1, 1], [3]),
        ([0, 1, 50, 10, 51], [1, 1, 49, 0, 1], []),
        ([1e7, 1, 2], [1, 1, 1], [1]),
        ([0, 1, -1e7, 3], [1, 1, 0, 2], []),
        ([0, 1, *np.arange(5) - 1e7], [1, 1, 0, 0, 0, 1, 1], [5]),
        ([0, 1, 1e7, 1e7 + 1, 4, 5, 6, 7, 8], [1, 1, 1, 1, 0, 0, 0, 1, 1], [2, 7]),
    ],
)
def test_rows_become_ticks(minutes, ticks, breaks):
    assert passed(minutes) == (ticks, breaks)


@pytest.mark.parametrize(("phase", "jitter"), [(0, 0.4), (0.5, 0.1), (0.3, 0.15)])
def test_jitter_loses_no_row(phase, jitter):
    minutes = np.arange(2000) + phase + np.random.default_rng(0).uniform(-jitter, jitter, 2000)
    assert set(passed(minutes)[0]) == {1}


def test_rows_faster_than_the_interval_do_not_hurry_the_ticks():
    assert sum(passed(np.arange(6001) / 6)[0]) == 1001


def test_a_batch_sent_twice_is_late_and_a_clock_set_far_back_is_followed():
    assert sum(passed(np.r_[0:2000, 1600:2010])[0]) == 2010
    assert sum(passed(np.r_[0:10, 50:2000, 100:200])[0]) == 2000
    ticks, breaks = passed(np.r_[0:2000, 500:1000])
    assert (ticks.count(0), breaks) == (255, [2255])


def test_the_frequency_of_an_index_is_an_interval_if_it_is_even():
    pd = pytest.importorskip("pandas")
    for freq, seconds in {"15min": 900, "h": 3600, "D": 86_400, "250ms": 0.25}.items():
        assert interval_seconds(pd.date_range("2025", periods=3, freq=freq).freq) == seconds
    for freq, text in {"W": "1w", "2W-MON": "2w", "MS": "1mo", "BME": "1mo", "QE": "3mo", "YS": "1y"}.items():
        assert interval_seconds(pd.date_range("2025", periods=3, freq=freq).freq) == interval_seconds(text)
    for freq in ("B", "SME", "bh"):
        with pytest.raises(ValueError, match="interval must"):
            interval_seconds(pd.date_range("2025", periods=3, freq=freq).freq)


@pytest.mark.parametrize("months", [1, 3, 12])
@pytest.mark.parametrize("day", [-1, 0, 7, 14, 15, 27])
def test_months_are_counted_exactly_on_any_day(months, day):
    steps, interval = np.random.default_rng(0).choice([1, 1, 1, 2, 5], 300), interval_seconds(f"{months}mo")
    for first in np.datetime64("1890-01") + np.arange(months):
        days = (first + months * steps.cumsum()).astype("datetime64[D]") + np.timedelta64(day, "D")
        rows = Tables(None, np.zeros((300, 1)), time_table(days, interval, 300))
        assert TickerModel(TickerDesign(interval), 0)._run_tables(rows)[1:, 0].tolist() == steps[1:].tolist()


def test_months_and_periods_are_timed_by_their_starts():
    periods = pytest.importorskip("pandas").period_range("1970-01", periods=3, freq="M")
    for times in (periods, np.arange(3).astype("datetime64[M]")):
        assert time_table(times, 60, 3)[:, 0].tolist() == [0, 31 * 86_400, 59 * 86_400]


def test_zoned_and_naive_times_do_not_mix_across_calls():
    naive, zoned = datetime(2025, 1, 1), datetime(2025, 1, 2, tzinfo=UTC)
    for first, other in (naive, zoned), (zoned, naive), (zoned, np.datetime64(naive)):
        known = {}
        for time in (START, first, START, first):
            time_row(time, 60, known=known)
        with pytest.raises(ValueError, match="earlier times had"):
            time_row(other, 60, known=known)
        with pytest.raises(ValueError, match="earlier times had"):
            time_table([other], 60, 1, known=known)


def test_intervals():
    same = [900, "900", "15min", " 15 Minutes", "0.25h", "10m300s", timedelta(minutes=15)]
    assert {interval_seconds(given) for given in [*same, np.timedelta64(15, "m")]} == {900}
    quarters = ["3mo", "3 months", "1q", "0.25y", "3M", "3MS", "Q", "QS-OCT", np.timedelta64(3, "M")]
    assert {YEAR / interval_seconds(given) for given in quarters} == {4}
    assert (interval_text(YEAR), interval_text(900.0)) == ("'12mo'", "900")
    for wrong in (0, -1, True, np.nan, "", "soon", "15M", "250MS", "0M", "0.5mo", "1mo2d", "-5min", [1]):
        with pytest.raises(ValueError, match="interval must"):
            interval_seconds(wrong)


def test_every_kind_of_time_agrees():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    index = pd.date_range("2025-10-26", periods=5, freq="h", tz="Europe/Berlin")
    expected = np.c_[1761429600 + 3600 * np.arange(5), [7200, 7200, 7200, 3600, 3600]]
    plain = [datetime.fromtimestamp(time, ZoneInfo("Europe/Berlin")) for time in expected[:, 0]]
    for times in (index, pd.Series(index), list(index), plain, pl.Series(plain)):
        np.testing.assert_array_equal(time_table(times, 60, 5), expected)
        np.testing.assert_array_equal([time_row(time, 60) for time in times], expected)
    naive = index.tz_convert(None)
    for times in (naive, naive.to_numpy(), list(naive), naive.to_pydatetime(), expected[:, 0]):
        np.testing.assert_array_equal(time_table(times, 60, 5), expected * [1, 0])
        np.testing.assert_array_equal([time_row(time, 60) for time in times], expected * [1, 0])
    assert time_row(date(1970, 1, 2), 60) == (86_400, 0)


@pytest.mark.parametrize(
    "wrong", [None, "2025-01-01", True, np.nan, np.inf, np.datetime64("NaT", "s"), timedelta(1), 1.7e12]
)
def test_a_wrong_time_is_refused(wrong):
    with pytest.raises(ValueError, match="time"):
        time_row(wrong, 60, is_first=True)
    with pytest.raises(ValueError, match="times"):
        time_table([wrong, wrong], 60, 2)


def test_times_need_an_interval_and_one_kind_of_zone():
    with pytest.raises(ValueError, match="made with an interval"):
        time_row(5, 0)
    with pytest.raises(ValueError, match="zone"):
        time_table([datetime(2025, 1, 1), datetime(2025, 1, 2, tzinfo=UTC)], 60, 2)
