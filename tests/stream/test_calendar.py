"""Holidays, from what users name to what a kernel sees."""

import json
import sys
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamrnn.linalg import Vector64
from streamrnn.models.base.holidays import checked_holidays
from streamrnn.models.base.model import Model, Tables
from streamrnn.runtime.block import kernel, setting
from streamrnn.runtime.root import Design, ModelBlock
from streamrnn.runtime.settings import from_json, to_json
from streamrnn.stream.calendar import Calendar, Holidays


class Dated(ModelBlock):
    calendar: Calendar = setting()

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        results[0] = self.calendar.is_holiday(targets[0])
        return 0

    @kernel
    def reset(self) -> int:
        return 0


@dataclass(frozen=True)
class DatedDesign(Design):
    holidays: Holidays

    def build(self):
        return Dated(n_inputs=0, n_targets=1, n_results=1, calendar=self.holidays.build())


class DatedModel(Model):
    _design_class = DatedDesign


def are_holidays(holidays, seconds):
    rows = Tables(None, np.array(seconds, float)[:, None])
    return DatedModel(DatedDesign(holidays), 0)._run_tables(rows)[:, 0].astype(bool).tolist()


def test_a_holiday_lasts_from_midnight_to_midnight():
    days = np.random.default_rng(0).integers(-300, 700, 200)
    seconds = 86_400 * np.arange(-400, 800).repeat(2) + np.tile([0, 86_399], 1200)
    assert are_holidays(Holidays(tuple(days)), seconds) == np.isin(seconds // 86_400, days).tolist()
    assert not any(are_holidays(Holidays((0,)), [np.nan, 1e300, -1e300]) + are_holidays(Holidays(), [0]))


def test_every_kind_of_date_agrees():
    zoned = datetime(1970, 1, 11, 0, 30, tzinfo=ZoneInfo("Asia/Tokyo"))
    for day in (date(1970, 1, 11), "1970-01-11", np.datetime64("1970-01-11T23", "ns"), zoned):
        assert checked_holidays({day}, 3600).days == (10,)


def test_a_region_is_stored_as_its_dates(monkeypatch):
    package = pytest.importorskip("holidays")
    bavaria, germany = checked_holidays("de-by", 3600), checked_holidays("DE", 86_400)
    assert checked_holidays(package.country_holidays("DE"), 60).days == germany.days
    monkeypatch.setitem(sys.modules, "holidays", None)
    bavaria = from_json(json.loads(json.dumps(to_json(bavaria))))
    seconds = np.array(["2025-01-06", "2025-04-18", "2025-04-19", "2090-10-03"], "datetime64[s]").astype(int)
    assert are_holidays(bavaria, seconds) == [True, True, False, True]
    assert are_holidays(germany, seconds) == [False, True, False, True]
    with pytest.raises(ImportError, match="pip install holidays"):
        checked_holidays("FR", 3600)


@pytest.mark.parametrize(
    ("holidays", "interval", "message"),
    [
        ("XX", 60, "no country 'XX'"),
        ("DE-XX", 60, "no region 'DE-XX'. Those of DE are .*BY"),
        ("2025-12-25", 60, "collection of dates"),
        (date(2025, 12, 25), 60, "collection of dates"),
        (["25.12.2025"], 60, "must hold dates"),
        ([20251225], 60, "must hold dates"),
        ([np.datetime64("NaT", "D")], 60, "must hold dates"),
        ("DE", 0, "need an interval"),
        ("DE", 7 * 86_400, "a day or less"),
    ],
)
def test_wrong_holidays_are_refused(holidays, interval, message):
    pytest.importorskip("holidays")
    with pytest.raises(ValueError, match=message):
        checked_holidays(holidays, interval)
