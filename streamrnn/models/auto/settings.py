"""The constants that an AutoLearner's blocks read. Its design has the sizes of the members."""

from streamrnn.stream.tuning import Tuning


class StackedSettings(Tuning):
    # Screening.
    margin: float = 1.5  # in widths of a channel's range so far: a reading further out has jumped
    extra_repeats: float = 2.0  # added to an input's longest run, before that is used to tell if it is stuck
    patience: float = 1000.0  # ticks after which a suspect input is believed
    suspect_share: float = 0.25  # of its sound ticks, which that is at most
    horizon: float = 8192.0  # examples that running means remember, and ticks in which a fault is forgotten
    # Starting again.
    early_span: float = 512.0  # ticks that the examples must cover, to outlast a fall in scale by
    early_ratio: float = 90.0  # this factor
    longest_gap: float = 8.0  # ticks that one example can cover
    # The ridge's tanh units. Half take one trend each, and the rest a random mixture.
    n_single_kinds: int = 3  # of trend that get units of their own
    unit_spacing: float = 0.7  # in deviations, between the centres of one trend's units
    unit_gain: float = 2.0
    sign_gain: float = 20.0  # of the first unit on an input's change, which gives its sign
    n_mixed: int = 3
    mixed_gain: float = 0.75
    unit_variance: float = 0.25  # what a unit is penalised as having, so a saturated one is not magnified
    # Neighbours.
    level_effect: float = 0.1  # that each level is granted, as plants bend mostly with their levels
    spacing: float = 3.0  # in ticks, between the examples of a full memory
    softness: float = 0.01  # added to a relative distance, so an exact match does not have all the weight
    # Simulated outages.
    shortest_outage: float = 96.0
    longest_outage: float = 864.0
    outage_skew: int = 3  # the power of the uniform draw between the two
    outage_growth: float = 1.25  # of the examples, after which a snapshot is of another learner altogether
    stride: float = 4.0  # ticks for which one held-out error stands, if each tick has a target
    # Stacking.
    n_buckets: int = 6
    age_ratio: float = 4.0  # from one bucket to the next
    leak: float = 0.05  # of an error into the next bucket
    negligible: float = 1e-3  # times `leak`: a smaller share of a bucket's evidence is not worth taking
    memory: float = 500.0  # in targets, at age 1. It doubles with each bucket, as outages are few
    memory_share: float = 0.4  # it is at most this share of the targets so far
    evenness: float = 0.1  # the penalty that spreads the weight among rows that are alike
    solve_after: float = 0.02  # the share of a bucket's evidence that must be new
    reach: float = 2.0  # how far a prediction may leave the targets' range, in widths of it
    largest_error: float = 5.0  # what one may count for: in deviations of the target, or a band's half-widths
    tolerance: float = 3.0  # a row this many squared errors from the rest loses half its weight
    # Bands and probabilities.
    enough_targets: int = 10  # for a band
    factor_rate: float = 0.15
    factor_range: float = 6.0  # of the logarithm of a band's factor, so that it cannot wind up
    band_growth: float = 0.5  # long after the last target
    input_effect: float = 2.0  # deviations by which the output is taken to move over an input's range
    furthest: float = 5.0  # in widths of that range: an input further out widens a band no more
    most_sharpness: float = 4.0  # and its inverse is the least
    prior_information: float = 4.0  # for a sharpness of 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_whole("n_buckets", 2)
        if self.age_ratio <= 1:
            raise ValueError(f"age_ratio must be above 1, not {self.age_ratio!r}")
