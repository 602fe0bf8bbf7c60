"""The numbers that decide how a forecaster behaves. Those that its weights fix are in `pretrained/`."""

from streamrnn.models.forecaster.pretrained.summary import MEAN_RATES
from streamrnn.runtime.settings import whole_number
from streamrnn.stream.clock import DAY
from streamrnn.stream.tuning import Tuning


class Screening(Tuning):
    """Which readings are outliers, and which raise an alarm. Sizes are in typical errors."""

    longest_gap: int = 2048  # ticks. See `Clock`
    long_rest: int = 32  # readings on an extreme that make it a limit
    # The typical error.
    error_rate: float = 0.02
    fewest_errors: int = 8  # before which every reading is accepted
    enough_errors: int = 30  # for a score, or a band
    # A run of errors or steps that are tiny beside the typical one shows that it came from bad readings.
    tiny_error: float = 1e-3
    tiny_run: int = 12
    longest_tiny_run: int = 2048  # which shows even an old channel to have changed its scale
    # The limit beyond which a reading is wild.
    wild_errors: float = 8.0
    wild_peaks: float = 1.2
    wild_resolutions: float = 3.0
    finer_step: float = 0.9  # of the resolution so far, under which the sensor is not that coarse
    usual_peak: float = 3.0  # a larger one shows a heavy tail, which widens the limit
    heaviest_tail: float = 3.0
    peak_rate: float = 1e-3
    peak_growth: float = 8.0  # at a wild reading that is confirmed
    peak_lenience: float = 1.25  # and at one that is not
    reset_allowance: float = 4.0  # the extra error allowed after a reset
    reset_decay: float = 0.9
    # Confirming a step.
    confirming_readings: float = 2.0
    far_limits: float = 4.0  # from which it takes one more reading
    return_ratio: float = 4.0  # a reading this much nearer the level before a step has come back to it
    # The alarm's threshold.
    first_threshold: float = 1.1  # over the right one for normal errors, as the typical error is noisy
    threshold_step: float = 0.15  # an alarm raises its logarithm by this, and other ticks lower it a little
    threshold_fall: float = 2.0  # of its logarithm, at most
    # Runs of equal readings.
    shortest_stuck_run: float = 8.0
    longest_stuck_alarm: int = 1200
    idle_run: int = 64  # after which errors are not learned from
    run_decay: float = 0.1  # of the usual run's logarithm in a tick, over the alarm rate
    pause_growth: float = 8.0  # of the longest run allowed, at most, in a channel that often pauses

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("peak_rate", below=1)
        whole_number("longest_gap", self.longest_gap, 1, 2**16)


class Calibrating(Tuning):
    """The bands of `learner=`."""

    conformal_rate: float = 0.1
    factor_range: float = 6.0  # of the conformal factor's logarithm
    largest_error: float = 10.0  # in typical errors: what one reading can add to the typical error


class Adaptation(Tuning):
    """How a forecaster learns on its own stream. Variances are of first weights, and drifts for a tick."""

    # Stacking.
    all_buckets_up_to: int = 8  # steps
    bucket_width: float = 1.6  # its longest step over its shortest
    candidate_variance: float = 0.002
    base_variance: float = 0.05  # of the autoregression, the known inputs, holidays and dates
    drift: float = 3e-6  # of those variances
    largest_error: float = 10.0  # in deviations, beyond which Huber's loss is linear
    own_share: float = 0.5  # of a forecast's own spread in its noise. The rest is the usual spread
    season_drift: float = 5e-6  # which lags fit best changes, most of all as the history grows
    warmup: float = 300.0  # outcomes before which the base forecasts are still learning
    # Calibrating quantiles.
    size_rate: float = 0.003
    prior_outcomes: float = 200.0  # what the network's own sizes of error are worth
    conformal_rate: float = 0.03
    factor_range: float = 6.0  # of the conformal factors' logarithms
    cancellation: float = 0.25  # a total's error is that of its gains, over this power of their count
    n_error_paths: int = 48
    prior_paths: float = 3.0
    # The autoregression.
    lags: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 26, 31)
    n_means: int = 4  # of the network's running means, after the quickest
    linear_variance: float = 0.3
    linear_drift: float = 1e-7
    linear_size_rate: float = 1e-3  # of the sizes of its features
    largest_feature: float = 8.0  # in its usual sizes
    most_seen_inputs: int = 32
    most_seen_channels: int = 8
    covariate_features: int = 48
    most_covariate_lags: int = 16
    # Known inputs and dates.
    level_drift: float = 2e-3
    known_drift: float = 2e-5
    date_rate: float = 0.2
    inside_tick: float = 0.3  # of an interval. The clock rounds a daily tick at midnight by up to a quarter
    # Gaps, vast steps, and other sites.
    most_skipped: int = 2048  # ticks, so that no gap or freeze can push all that was real out of the history
    longest_shift: float = DAY / 8  # of a local clock, as for daylight saving
    vast_step: float = 30.0  # in ranges of the series
    least_past: int = 512  # values before which no step is vast, as a first morning would be
    site_ratio: float = 3.0  # between the scales of one site, at most
    patience: int = 256  # readings that show a site to be another

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("most_covariate_lags", self.most_covariate_lags, 1, 2**6)
        whole_number("n_means", self.n_means, 1, len(MEAN_RATES) - 1)
        self._keep("lags", tuple(sorted({0, *(whole_number("a lag", lag, 0, 2**16) for lag in self.lags)})))


class Regressing(Tuning):
    """The features of the calendar and of known inputs. See `Regressors`."""

    # Harmonics of the day or the year, and how many of the day's are crossed with other features.
    daily_harmonics: int = 10
    yearly_harmonics: int = 4
    weekend_harmonics: int = 6
    weekday_harmonics: int = 2
    crossed_harmonics: int = 4
    n_bases: int = 4  # functions of a known input
    n_crossed_bases: int = 3
    n_means: int = 4  # of each function
    mean_slowing: float = 0.25  # each mean's rate over that of the one before
    n_lags: int = 3
    # The cost is the square of the features, so many inputs get fewer each.
    most_crossed_inputs: int = 4
    most_nonlinear_inputs: int = 8
    # Standardising known inputs.
    moment_rate: float = 1e-4
    largest_known: float = 6.0  # in deviations
    outdated_variance: float = 1e4  # over the scaler's, which shows that it came from bad readings
    # First variances of weights, in units of the noise. All others are 1.
    level_variance: float = 100.0
    crossed_variance: float = 0.3
    drift_period: float = 1800.0  # seconds. With no known inputs, drifts are for this long

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in vars(self).items():
            if isinstance(value, int):  # features are listed before a model's size can be refused
                whole_number(name, value, 1, 2**6)
