"""Revises an AutoLearner. Each input keeps as many features as it had, so that no member loses its fit."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from streamrnn.models.auto.design import StackedDesign
from streamrnn.models.auto.experts import KalmanExpert, NeighbourExpert, RidgeExpert
from streamrnn.models.revision import learner, networks
from streamrnn.models.revision.arguments import Options, check_options
from streamrnn.models.revision.axes import NEW, Axis, leading, same
from streamrnn.models.revision.transfer import Transfer, transfer_to

CHANGEABLE, FIXED = ("coverage",), ("loss", "max_delay", "min_delay")


def revise(old: Any, inputs: Axis, targets: Axis, options: Options) -> Any:
    design = redesigned(old._design, old._root, inputs, targets, options)
    with transfer_to(old, design) as (new, fields):
        carry(fields, (old._design, design), (old._root, new._root), inputs, targets)
    return new


def redesigned(old: StackedDesign, root: Any, inputs: Axis, targets: Axis, options: Options) -> StackedDesign:
    check_options(options, CHANGEABLE, {name: getattr(old, name) for name in FIXED})
    learner.check_columns(old.loss, inputs, targets)
    n, history, changes = len(inputs), root.example.history, dict(options)
    if n != old.n_inputs:
        counts = {"n_trends": history.n_trends, "n_lags": history.n_lagged, "n_resonators": history.n_poles}
        counts["n_replayed_trends"] = root.experts[-1].learner.activity.n_inputs if old.replay else 0
        changes |= {name: count // old.n_inputs * n for name, count in counts.items()}
        changes["most_resonated"] = n
    sizes: Options = {"n_inputs": 2 * n, "unlagged_inputs": n, "n_outputs": len(targets)}
    members = tuple(replace(each, design=replace(each.design, **sizes)) for each in old.kalman_members)
    return replace(old, n_inputs=n, n_outputs=len(targets), kalman_members=members, **changes)


def carry(
    fields: Transfer, designs: tuple[Any, Any], roots: tuple[Any, Any], inputs: Axis, targets: Axis
) -> None:
    """`designs` and `roots` are the old and the new."""
    if inputs.is_same and targets.is_same:
        fields.whole()
        return
    old, new = roots
    learner.carry_bookkeeping(fields, inputs, targets)
    fields.within("input_screen").by_column(inputs)
    fields.within("target_screen").by_column(targets)
    fields.carry("last_values", inputs)
    fields.carry("half_widths", targets)
    fields.leave("outage_end")  # so the members' snapshots are taken again before they are used

    history = old.example.history
    trends, lags = same(history.n_kinds) * inputs, same(history.n_lagged // inputs.n_old) * inputs
    poles = same(history.n_poles // inputs.n_old) * inputs
    past = lags + poles + poles
    fields.leave("example.history.poles")
    fields.carry("example.history.changes", inputs)
    fields.carry("example.history.latest", trends + past)
    fields.carry("example.history.rows", None, trends + past)
    fields.within("example.scale").by_column(trends)
    fields.within("example.target_scale").by_column(targets)

    rows: list[int] = []
    for index, (was, is_copy) in enumerate(_sources(old.experts, new.experts)):
        blocks = before, after = old.experts[was], new.experts[index]
        own = fields.within(f"experts.{index}", f"experts.{was}")
        if is_copy:
            fields.leave(f"experts.{index}")
        elif isinstance(before, KalmanExpert):
            members = designs[0].kalman_members[was].design, designs[1].kalman_members[index].design
            learners = before.learner, after.learner
            learner.carry(own.within("learner"), members, learners, inputs + inputs, targets, inputs)
            own.leave("snapshot")
        elif isinstance(before, RidgeExpert):
            _carry_ridge(own, blocks, past if before.first else trends, trends, targets)
        elif isinstance(before, NeighbourExpert):
            _carry_neighbours(own, trends, targets)
        else:
            _carry_replay(
                own, blocks, same(before.learner.activity.n_inputs // inputs.n_old) * inputs, targets
            )
        if not is_copy:
            own.whole()
        first = sum(expert.n_rows for expert in old.experts[:was])
        rows += range(first, first + before.n_rows)
    _carry_combiner(fields.within("combiner"), old.combiner, Axis(rows, old.n_rows), targets)
    fields.whole()


def _sources(old: tuple[Any, ...], new: tuple[Any, ...]) -> list[tuple[int, bool]]:
    """For each member, the old one that it comes from, and whether it only takes over that one's errors."""
    found: list[tuple[int, bool]] = []
    for expert in new:
        alike = [was for was, each in enumerate(old) if type(each) is type(expert)]
        unused = [was for was in alike if (was, False) not in found]
        found.append((unused[0], False) if unused else (alike[0], True))
    return found


def _carry_ridge(
    fields: Transfer, blocks: tuple[Any, Any], linear: Axis, trends: Axis, targets: Axis
) -> None:
    (old, new), ridge = (block.ridge for block in blocks), fields.within("ridge")
    # A unit that read a dropped input is drawn again.
    is_stale = fields.old["mixing"][trends.dropped].any(axis=0)
    units = Axis(np.where(is_stale, NEW, np.arange(len(is_stale))), len(is_stale))
    fields.new["mixing"][:, ~is_stale] = 0
    fields.carry("mixing", trends, units)
    fields.carry("biases", units)
    fields.leave("old_fits")

    features, size = linear + units, old.size
    upper = np.triu(ridge.old["covariance"][:, :size])
    ridge.old["covariance"][:, :size] = upper + np.triu(upper, 1).T
    ridge.carry("covariance", features, features + targets)
    ridge.carry("means", features + targets)

    fits, rows = ridge.old["fits"], same(old.n_penalties * old.n_subsets) * targets
    fits[:, size] += fits[:, features.dropped] @ np.nan_to_num(ridge.old["means"][features.dropped])
    ridge.carry("fits", rows, features + leading(old.n_targets, new.n_targets), fill=0.0)
    ridge.new["fits"][rows.is_new] = math.nan
    ridge.leave("subsets", "step", "owed", "factor", "solved_means")
    ridge.new["owed"][...] = new.n_penalties if np.isfinite(ridge.old["means"]).any() else 0


def _latest(total: int, n_old: int, n_new: int) -> tuple[Axis, int]:
    """Moves as many of a ring's latest entries as fit to its start, oldest first. Also returns how many."""
    count = min(total, n_old, n_new)
    return Axis([*np.arange(total - count, total) % n_old, *[NEW] * (n_new - count)], n_old), count


def _carry_neighbours(fields: Transfer, trends: Axis, targets: Axis) -> None:
    memory = fields.within("neighbours.examples")
    old, new = memory.old, memory.new
    n_old, n_new = len(old["targets"]), len(new["targets"])
    slots, count = _latest(int(old["next_slot"]) + n_old * int(old["count"] == n_old), n_old, n_new)
    memory.carry("features", trends, slots)
    memory.carry("targets", slots, targets, fill=math.nan)
    memory.leave("count", "next_slot")
    new["count"][...], new["next_slot"][...] = count, count % n_new
    fields.carry("neighbours.metric on_levels.metric", trends, fill=0.0)


def _carry_replay(fields: Transfer, blocks: tuple[Any, Any], seen: Axis, targets: Axis) -> None:
    """Its inputs are centred, so one that is dropped is at its mean."""
    axes, replay = (
        networks.network_axes(blocks[0].learner.network, seen, targets),
        fields.within("learner.replay"),
    )
    fields.leave("old_network", "old_activity")
    for own in (fields.within("learner"), replay):
        networks.carry_weights(own.within("network"), axes)
        networks.carry_activity(own.within("activity"), axes)
    networks.carry_moments(replay.within("optimizer"), axes.weights)
    replay.new["optimizer"]["gradient"][:] = 0
    replay.leave("step", "records", "errors")  # the batch that was under way

    memory, (old, new) = replay.within("memory"), (block.learner.replay.memory for block in blocks)
    slots, count = _latest(int(memory.old["n_kept"]), old.capacity, new.capacity)
    memory.carry("recent", seen + targets + same(2))
    memory.carry("kept", seen + targets + same(2), slots)
    memory.leave("n_kept", "first_whole")
    kept = memory.new["kept"]
    kept[len(seen) + np.flatnonzero(targets.is_new)], kept[new.start_column, 0] = math.nan, 1.0
    memory.new["n_kept"][...] = count
    memory.new["first_whole"][...] = max(memory.old["first_whole"], memory.old["next_tick"] - count)


def _carry_combiner(fields: Transfer, old: Any, members: Axis, targets: Axis) -> None:
    groups = targets if old.width == 1 else same(1)
    cells, rows = groups * same(old.n_buckets), members + same(old.by_age.n_experts - members.n_old)
    for name, own_cells, own_rows in ("by_age", cells, rows), ("consensus", groups, members):
        stacking = fields.within(name)
        stacking.carry("products", own_cells * own_rows, own_rows)
        stacking.carry("solutions weights", own_cells, own_rows)
        stacking.by_column(own_cells)
        _normalize(stacking.new["weights"])
    fields.within("confidence").by_column(cells)
    fields.carry("clocks", groups)
    fields.carry("counts", targets)
    fields.carry("last_ticks means latest_targets latest_errors", targets + targets)
    kept = same(old.n_kept // old.n_outputs) * targets
    fields.carry("offsets", kept, rows)
    fields.carry("notes", None, kept)
    fields.carry("weights", groups, rows)
    _normalize(fields.new["weights"])


def _normalize(weights: Any) -> None:
    """A row that was dropped may have had any share of the weight, or all."""
    weights[~weights.any(axis=1)] = 1.0
    weights /= weights.sum(axis=1, keepdims=True)
