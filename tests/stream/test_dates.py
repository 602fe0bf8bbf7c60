import numpy as np
import pytest

from streamrnn.stream.clock import DAY, WEEK
from streamrnn.stream.dates import JULIAN_YEAR, share_of


@pytest.mark.parametrize("cycle", [DAY, WEEK, JULIAN_YEAR])
def test_the_share_of_a_cycle_is_that_of_the_plain_remainder(cycle):
    rng = np.random.default_rng(0)
    ends = cycle * rng.integers(-5000, 5000, 200)
    anywhere = rng.normal(size=500) * 10 ** rng.uniform(-20, 25, 500)
    for time in np.r_[ends, np.nextafter(ends, -np.inf), np.nextafter(ends, np.inf), anywhere]:
        assert share_of(cycle, time) == time % cycle / cycle
