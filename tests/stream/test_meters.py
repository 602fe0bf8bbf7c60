"""Running totals into gains, and held readings."""

from dataclasses import dataclass

import numpy as np
import pytest

from streamrnn.linalg import Vector64
from streamrnn.models.base.model import Model, Tables
from streamrnn.runtime.block import kernel, setting
from streamrnn.runtime.root import Design, ModelBlock
from streamrnn.stream.meters import Meter, Metering

NAN = np.nan


class Metered(ModelBlock):
    meter: Meter = setting()

    @kernel
    def tick(self, inputs: Vector64, targets: Vector64, results: Vector64) -> int:
        results[0] = self.meter.take(targets[0])
        results[1] = self.meter.latest
        return self.meter.advice()

    @kernel
    def reset(self) -> int:
        self.meter.forget()
        return 0


@dataclass(frozen=True)
class MeteredDesign(Design):
    metering: Metering

    def build(self):
        return Metered(n_inputs=0, n_targets=1, n_results=2, meter=self.metering.build(0))


class MeteredModel(Model):
    _design_class = MeteredDesign

    def __init__(self, **options):
        super().__init__(MeteredDesign(Metering.of(1, **options)), 0)

    def run(self, readings):
        return self._run_tables(Tables(None, np.array(readings, float)[:, None])).T


@pytest.mark.parametrize(
    ("totals", "gains"),
    [
        pytest.param([500, 502, 505, 505], [NAN, 2, 3, 0], id="plain"),
        pytest.param([500, 502, 0, 3, 5], [NAN, 2, NAN, 3, 2], id="restart"),
        pytest.param([3, 6, 9, 1, 4, 7, 10, 13], [NAN, 3, 3, NAN, 3, 3, 3, 3], id="early restart"),
        pytest.param([150, 200, 250, 44, 94], [NAN, 50, 50, NAN, 50], id="wrap"),
        pytest.param([500, 502, 0, 506, 508], [NAN, 2, NAN, NAN, 2], id="glitch down"),
        pytest.param([500, 502, 0, 0, NAN, 502, 504], [NAN, 2, NAN, 0, NAN, NAN, 2], id="long glitch"),
        pytest.param([500, 502, 9502, 506, 508], [NAN, 2, 9000, NAN, 2], id="glitch up"),
        pytest.param([500, 502, 501, 502, 501, 504], [NAN, 2, 0, 0, 0, 2], id="jitter"),
        pytest.param([500, 502, 400, 402], [NAN, 2, NAN, 2], id="corrected"),
        pytest.param([500, 502, 900, 1300], [NAN, 2, 398, 400], id="burst"),
        pytest.param([500, 502, np.inf, 508], [NAN, 2, NAN, 3], id="short gap"),
        pytest.param([0, *[NAN] * 4, 10, *[NAN] * 4, 25], [*[NAN] * 10, 3], id="long gaps that are usual"),
    ],
)
def test_totals_become_gains(totals, gains):
    np.testing.assert_array_equal(MeteredModel(cumulative=True).run(totals)[0], gains)


def test_a_faulty_counter_gives_true_gains_or_none():
    rng = np.random.default_rng(0)
    gains = rng.poisson(20, 5000)
    totals = (1000 + gains.cumsum()) % 30_000.0
    totals[(totals > 1000) & (rng.random(5000) < 0.01)] = 0
    found, latest = MeteredModel(cumulative=True).run(totals)
    is_found = np.isfinite(found) & (totals > 0)
    assert is_found.mean() > 0.97
    np.testing.assert_array_equal(found[is_found], gains[is_found])
    np.testing.assert_array_equal(latest, totals)


def test_a_held_reading_is_repeated_and_a_held_total_gains_nothing():
    readings = [NAN, 5, NAN, NAN, 8, NAN]
    np.testing.assert_array_equal(MeteredModel().run(readings)[0], readings)
    np.testing.assert_array_equal(MeteredModel(cumulative=True, hold=True).run(readings)[0, 2:], [0, 0, 3, 0])
    model = MeteredModel(hold=True)
    np.testing.assert_array_equal(model.run(readings)[0], [NAN, 5, 5, 5, 8, 8])
    model.reset()
    assert np.isnan(model.run([NAN])).all()


def test_a_stream_that_only_climbs_is_pointed_out_once(recwarn):
    MeteredModel(cumulative=True).run(np.arange(300))
    MeteredModel().run(np.r_[1, np.arange(300)])
    MeteredModel().run(np.ones(300))
    assert not recwarn
    model = MeteredModel()
    for reading in range(300):
        model.run([reading])
    assert ["cumulative=True" in str(warning.message) for warning in recwarn] == [True]


def test_options_are_for_all_channels_or_each():
    assert Metering.of(2, True, np.array([False, True])) == Metering((True, True), (False, True))
    for wrong in (None, 1, "yes", [True], [0, 1], [[True], [True, False]], {"a": True}):
        with pytest.raises(ValueError, match="hold must be True or False"):
            Metering.of(2, hold=wrong)
