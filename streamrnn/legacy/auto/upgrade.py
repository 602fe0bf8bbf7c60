"""Carries what an old AutoLearner knows into today's design.

Counters, scales and Kalman-trained members of the same shape are copied. An ensemble also gives its
examples, its regression on lags and its weights. Replay starts afresh, as no windows were kept.
"""

from typing import Any

import numpy as np

from streamrnn.models.auto import AutoLearner
from streamrnn.models.auto.combiner import CONSENSUS, LIVE
from streamrnn.runtime.block import Block, fields
from streamrnn.stream.features import CHANGE, LEVEL, SECOND_CHANGE


def upgraded(model: AutoLearner) -> AutoLearner:
    design: Any = model._design
    options = {name: getattr(model, name) for name in ("loss", "coverage", "max_delay", "min_delay")}
    new = AutoLearner(design.n_inputs, design.n_outputs, **options, max_bytes=model._max_bytes)
    ours, theirs = new._layout.values(new._buffer), model._layout.values(model._buffer)
    is_ensemble, blends = hasattr(design, "steady"), [(design, theirs)]
    if is_ensemble:
        _take_examples(new, theirs, design)
        blends = [(blend, panel.blend) for blend, panel in zip(design.blends, theirs.panels, strict=False)]
    _copy(ours, theirs, ("input_scaler", "target_scaler", "health"))
    _take_members(new, blends)
    if is_ensemble:
        _take_weights(ours, theirs, design)
    else:
        _take_blend_weights(ours, theirs, design)
    _take_waiting_ticks(ours)
    return new


def _copy(ours: Any, theirs: Any, children: tuple[str, ...] | None = None) -> None:
    """The state that two blocks both have, and that of these children, or of all."""
    for name, (_, field) in fields(type(ours.block)).items():
        if name not in fields(type(theirs.block)):
            continue
        own, other = getattr(ours, name), getattr(theirs, name)
        if field.role == "state" and own.shape == other.shape:
            own[...] = other
        elif field.role == "setting" and (children is None or name in children):
            pairs = zip(own, other, strict=False) if isinstance(own, list) else [(own, other)]
            for pair in pairs:
                if isinstance(getattr(pair[0], "block", None), Block):
                    _copy(*pair)


def _take_members(new: AutoLearner, blends: list[tuple[Any, Any]]) -> None:
    design: Any = new._design
    ours = new._layout.values(new._buffer)
    old = {
        (blend.members[member.row].name, blend.max_delay): member.learner
        for blend, values in blends
        for member in values.members
    }
    for member, expert in zip(design.kalman_members, ours.experts, strict=False):
        learner, before = expert.learner, old.get((member.name, member.design.max_delay))
        if before and (before.n_inputs, before.weights.size) == (learner.n_inputs, learner.weights.size):
            _copy(learner, before)
        else:
            learner.pending[...], learner.ticks[...] = np.nan, ours.ticks


def _take_waiting_ticks(ours: Any) -> None:
    """Their features are not in today's form, so their targets only correct the estimates."""
    ours.suspects[:], ours.combiner.notes[...] = 1, 0
    ours.combiner.notes[CONSENSUS].reshape(ours.n_slots, 2, -1)[:, LIVE] = ours.issued


def _take_examples(new: AutoLearner, theirs: Any, design: Any) -> None:
    ours, n = new._layout.values(new._buffer), design.n_inputs
    example, features, stored = ours.example, theirs.features, theirs.panels[len(design.blends) + 1].examples
    if not stored.count:
        return
    kinds = np.array([LEVEL, CHANGE, SECOND_CHANGE, *design.steady.spans][: features.n_kinds])
    nearest = [
        np.argmin(abs(kinds - kind) + 1e3 * ((kinds > CHANGE) != (kind > CHANGE)))
        for kind in example.history.kinds
    ]
    trends = (n * np.array(nearest)[:, None] + np.arange(n)).ravel()
    columns = features.n_lagged + trends
    for scale, moments, which in (
        (example.scale, features.moments, columns),
        (example.target_scale, features.target_moments, slice(None)),
    ):
        scale.counts[:], scale.means[:] = moments.counts[which], moments.means[which]
        scale.spreads[:] = scale.deviations[:] = moments.deviations[which]
        scale.centres[: scale.n_centred] = scale.means[: scale.n_centred]
    example.count[...], ours.last_example[...] = features.examples, theirs.last_example
    order = (int(stored.next_slot) + np.arange(-int(stored.count), 0)) % stored.capacity
    raw = stored.features[trends][:, order].T * features.spreads[columns]
    raw[:, :n] += features.means[columns[:n]]
    targets, spreads = stored.targets[order], example.scale.spreads
    standard = (raw - example.scale.centres) / np.where(spreads > 0, spreads, np.inf)
    for screen, values in (ours.input_screen, raw[:, :n]), (ours.target_screen, targets):
        screen.lowest[:], screen.highest[:] = values.min(axis=0), values.max(axis=0)

    experts = dict(zip(_names(ours)[::-1], ours.experts[::-1], strict=True))  # the first of each name
    memory = experts["neighbours"].neighbours.examples
    count = min(len(order), memory.capacity)
    memory.features[:, :count], memory.targets[:count] = standard[-count:].T, targets[-count:]
    memory.count[...], memory.next_slot[...] = count, count % memory.capacity
    on_trends = experts["ridge"]
    table = np.c_[raw, np.tanh(standard @ on_trends.mixing + on_trends.biases), targets]
    _set_moments(on_trends.ridge, np.arange(table.shape[1]), table.mean(axis=0), np.cov(table.T, ddof=0))
    lags = np.arange(features.n_lagged + n).reshape(-1, n)[::-1].ravel()[: example.history.n_lagged]
    if len(lags) and design.steady.n_lags:
        ridge, old = experts["ridge_on_lags"].ridge, theirs.panels[len(design.blends) + 2]
        whole, outputs = np.zeros((old.width, old.width)), np.arange(design.n_outputs)
        whole[: old.size] = np.triu(old.covariance)
        whole += np.triu(whole, 1).T
        source, places = np.r_[lags, old.size + outputs], np.r_[np.arange(len(lags)), ridge.size + outputs]
        _set_moments(ridge, places, old.means[source], whole[np.ix_(source, source)])
    steps = new._design.ticks_per_solution  # type: ignore[attr-defined]
    new.run(np.full((steps * on_trends.ridge.n_penalties, n), np.nan))  # in which the ridges are solved
    latest = example.history.latest
    latest[:] = np.tile(0 * features.latest[columns[:n]], len(latest) // n)
    latest[len(columns) :][: example.history.n_lagged] += np.resize(
        features.latest[columns[:n]], example.history.n_lagged
    )
    latest[: len(columns)], latest[len(columns) : len(columns) + len(lags)] = (
        features.latest[columns],
        features.latest[lags],
    )


def _names(ours: Any) -> list[str]:
    ends = np.cumsum([expert.n_rows for expert in ours.experts])
    return [ours.block.row_names[end - 1] for end in ends]


def _set_moments(ridge: Any, places: Any, means: Any, covariance: Any) -> None:
    rows = places < ridge.size
    ridge.means[places], ridge.owed[...] = means, ridge.n_penalties
    ridge.covariance[np.ix_(places[rows], places)] = covariance[rows]


def _take_weights(ours: Any, theirs: Any, design: Any) -> None:
    """What had gone to members that are no more is shared among the rest."""
    combiner, jury, n_outputs = ours.combiner, theirs.jury, design.n_outputs
    means, n_rates, n_buckets = jury.recent.means[:n_outputs], combiner.n_rates, combiner.n_buckets
    combiner.clocks[:] = jury.ages.clocks
    combiner.counts[:], combiner.last_ticks[:] = jury.recent.counts, jury.last_ticks
    combiner.means[:n_outputs], combiner.latest_targets[:n_outputs] = means[:, 0], means[:, 1 : 1 + n_rates]
    combiner.latest_errors[:n_outputs] = means[:, 1 + n_rates :]
    sources, n_rows = _old_rows(ours, theirs, design), jury.recent.n_others
    for group in range(combiner.consensus.n_cells):
        consensus = _carried(jury.recent.consensus[group * combiner.width], sources)
        combiner.consensus.weights[group] = consensus
        known = np.flatnonzero(jury.ages.evidence[group])
        for bucket in range(n_buckets if len(known) else 0):
            cell = group * n_buckets + bucket
            old_cell = group * len(jury.ages.mixture) + known[np.argmin(abs(known - bucket))]
            members, own = np.split(jury.shares.shares[old_cell], [n_rows])
            combiner.by_age.weights[cell] = np.r_[members.sum() * _carried(members, sources), own]
            _vouch_for(combiner.by_age, cell, jury.shares.typical_squares[old_cell])
            _vouch_for(combiner.consensus, group, jury.shares.typical_squares[old_cell])
            for name in ("squares", "log_factors", "excesses", "information"):
                if name in fields(type(combiner.confidence.block)):
                    getattr(combiner.confidence, name)[cell] = getattr(jury.confidence, name)[old_cell]


def _vouch_for(stacking: Any, cell: int, square: float) -> None:
    """Give a cell some evidence that leads to about its weights, so that one target does not undo them."""
    weights, n = stacking.weights[cell], stacking.n_experts
    stacking.products[cell * n : (cell + 1) * n] = square * np.diag(1 / (weights / weights.max() + 0.1))
    stacking.evidence[cell] = 50


def _take_blend_weights(ours: Any, theirs: Any, design: Any) -> None:
    combiner, scaler, names = ours.combiner, theirs.target_scaler, [member.name for member in design.members]
    combiner.means[: design.n_outputs] = scaler.centres
    combiner.latest_targets[: design.n_outputs] = scaler.last_readings[:, None]
    combiner.last_ticks[:] = theirs.ticks - 1 - theirs.health.ticks_since_target
    ours.target_screen.lowest[:] = scaler.centres - scaler.spreads
    ours.target_screen.highest[:] = scaler.centres + scaler.spreads
    sources = [names.index(name) if name in names else -1 for name in ours.block.row_names]
    for k in range(design.n_outputs if max(sources) >= 0 else 0):
        cells = combiner.by_age.weights[k * combiner.n_buckets : (k + 1) * combiner.n_buckets]
        combiner.consensus.weights[k] = cells[:, : ours.n_rows] = _carried(theirs.shares[:, k], sources)
        cells[:, ours.n_rows :] = 0


def _old_rows(ours: Any, theirs: Any, design: Any) -> list[int]:
    """For each row of predictions, the old one that is most like it, or -1."""
    starts = np.cumsum([0, *(panel.n_rows for panel in theirs.panels)])[len(design.blends) :]
    kalman, sources = [member.name for member in design.blends[0].members], []
    for name, expert in zip(_names(ours), ours.experts, strict=True):
        rows = np.arange(expert.n_rows)
        if name == "ridge":  # whose subsets were in the other order
            penalty, subset = divmod(rows, expert.ridge.n_subsets)
            sources += list(starts[0] + 3 * penalty + np.minimum(expert.ridge.n_subsets - 1 - subset, 2))
        elif name == "neighbours" and not expert.only_scarce:
            sources += [starts[1], starts[1] + 1, -1, -1]
        elif name == "ridge_on_lags" and design.steady.n_lags:
            sources += list(starts[2] + rows // expert.ridge.n_subsets)
        else:
            is_kept = name in kalman and expert.learner.target_scaler.spreads.any()
            sources += [kalman.index(name) if is_kept else -1] * expert.n_rows
    return sources


def _carried(weights: Any, sources: list[int]) -> Any:
    kept = np.append(weights + 1e-12, 0.0)[sources]
    return kept / kept.sum()
