"""Every constant that decides a monitor's behaviour. `bench/ablation.py monitor` tries them."""

from streamrnn.stream.tuning import Tuning


class MonitorSettings(Tuning):
    """Lengths and spans are in ticks."""

    # What is learned from, and when.
    memory: int = 6144
    baseline: int = 2048  # rows for the relations between channels, and for the fit that drift starts from
    warm_up: int = 128  # readings before the first fit, and at most between two fits
    early_fits: int = 8  # until then, the next fit comes once the rows have grown by one part in this many
    fewest_rows: int = 64  # healthy ones, for any fit
    n_parts: int = 8  # of the history. A gross error that only one of them has is dropped
    gross: float = 30.0  # deviations from its centre, beyond which an input is a gross error
    precision: float = 0.01  # of a channel's spread. A smaller departure is never abnormal
    bursty: float = 0.003  # the share of healthy rows beyond `clip`, above which passing bursts are learned
    n_outliers: int = 2  # of those rows, which are put down to chance
    # Charts.
    fast_span: float = 5.0
    slow_span: float = 20.0
    clip: float = 4.0  # deviations that a value can add to a running mean
    deviations: float = 5.6  # from the centre to a limit, for a normal signal that is well known
    widest: float = 14.0  # and for one that is not
    degrees: float = 20.0  # independent values, with fewer of which a signal wanders
    margin: float = 1.3  # over the healthy extreme
    # Drift.
    gradual: float = 0.35  # the share of a departure that the trend must hold, for it to be a drift
    abrupt: float = 2.0  # the fast mean over the slow one, from which it is none
    drift_window: int = 256  # at least, for the mean that is compared with the baseline
    n_windows: int = 4  # that the baseline must hold
    window_share: float = 0.75  # of a window's readings, which must be healthy
    # Modes and the autoregression.
    most_modes: int = 8
    sample_size: int = 192  # of the values that are clustered
    smallest_mode: int = 3  # in that sample
    separation: float = 3.0  # of two modes, in the sum of their interquartile ranges
    order: int = 8
    # Seasons.
    n_seasons: int = 5
    shortest_season: int = 12
    regularity: float = 0.8  # a season's distance, at most, over the mean at shorter lags
    least_distance: float = 0.0025  # for that mean, as a share of the range. Below it a channel is constant
    lag_penalty: float = 0.5  # the share by which a distance would be raised at a lag of the whole history
    jitter: int = 3  # cells by which a season may be early or late, at most
    long_cell: float = 600.0  # seconds. Ticks under half of this get a second history, which holds weeks
    cells_per_fit: int = 8  # of that history
    long_season: int = 36  # in those cells. A longer one is left to them
    # Relations.
    explained: float = 0.5  # the share of a channel's variance that a season or a regression must explain
    rows_per_weight: int = 4  # that a regression needs, beyond `fewest_rows`
    column_share: float = 0.25  # of the rows, with which a column is used even if it lacks `fewest_rows`
    n_sweeps: int = 3  # that replace suspects by their fits, and searches for a further suspect
    # Novelty.
    n_states: int = 384
    reach: float = 0.15  # the limit, as a share of the healthy range
    noise_reach: float = 3.0  # and at least this many usual steps
    few_degrees: float = 8.0  # independent values, with as few as which the limit is doubled
    same_state: float = 0.3  # of the limit. A nearer state is not stored again
    shrinkage: float = 2.0  # of the limit, after which the stored states are too far apart
    settling: float = 3.0  # slow spans after a restart, in which no state is novel
    # Excursions and incidents.
    off_delay: int = 32  # ordinary readings that end an excursion. As many before it are not learned either
    brief: float = 2.0  # off-delays: the longest burst, and the age after which an event may be followed
    ongoing: float = 0.25  # of an off-delay. A verdict with fewer ordinary readings comes before the end
    hysteresis: float = 1.65  # by which slow means must be inside their limits, for a reading to be ordinary
    longest_wait: int = 4  # readings that tell a spike from a shift
    shortest_run: float = 8.0  # that is stuck or silent
    far: float = 3.0  # times the longest healthy run for an event, or the peak so far for a new incident
    burn_in: int = 800  # readings in which a change of `far` times the limit that comes and goes is learned
    early_burn_in: int = 400  # and in which a smaller one is
    patience: int = 2000  # rows after which a new level is accepted, or a day if that is longer
    gather: float = 64.0  # for each channel in an incident, the ticks for which it takes in more
    n_incidents: int = 64  # that are kept
    # Excursions that recur.
    n_spare_records: int = 24  # of a channel's excursions, beyond one for each incident
    shortest_day: float = 8.0  # in ticks, for the time of day to count
    n_repeats: int = 2  # earlier times that make a schedule: in as many weeks, or in the last `n_days`
    n_days: int = 4
    slack: float = 0.01  # of a day or other period, by which a scheduled job may be early or late
    most_slack: float = 0.125  # of an off-delay, with no clock
    tolerance: float = 0.25  # of an excursion's range, by which its like may exceed it
    longer: float = 2.0  # times its length, for which its like may last

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 * self.order < self.warm_up <= self.baseline <= self.memory or self.slow_span < 1:
            raise ValueError("order, warm_up, baseline and memory must each be well above the one before")
        for name in ("fast_span", "long_cell", "shortest_day"):
            self._check_number(name)
