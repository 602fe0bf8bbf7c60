"""The steps that bring an older checkpoint up to the present format, one version at a time.

A new field that may start at its `initial` needs no step: `state(..., since=VERSION)` declares it. Nor does a
new setting whose default keeps the old behaviour. Both need a new version, so that an earlier release says
that the file is newer, and not that it is damaged.
"""

from collections.abc import Iterator
from typing import Any

from streamrnn.checkpoint.packing import Fields


class Migration:
    """From one version to the next. Both methods change their argument in place."""

    def header(self, header: dict[str, Any]) -> None:
        """The header is plain JSON: no part has been made from it yet."""

    def fields(self, fields: Fields) -> None:
        """Called for each model in the file. The arrays may be read-only, so replace those that change."""


class _FromVersion1(Migration):
    def header(self, header: dict[str, Any]) -> None:
        header["settings"] |= {"names": [], "specialized": False}


# For each kind of block, a field that only it has, and the new names of its fields.
_RENAMED_IN_VERSION_4 = {
    "unapplied_targets": {"frozen": "sums_gradient", "idle_loss": "baseline_loss"},
    "last_strays": {
        "youth": "warmup",
        "strays": "far_moments",
        "last_strays": "last_far_readings",
        "doubts": "change_scores",
        "wariness": "backoffs",
        "stretches": "total_gains",
        "lively_centres": "former_centres",
        "lively_spreads": "former_spreads",
        **{f"waking.{it}": f"startup.{it}" for it in ("steps", "levels", "repeats", "has_idled", "run")},
    },
}


class _FromVersion3(Migration):
    def header(self, header: dict[str, Any]) -> None:
        if "vigilance" in (design := header["settings"]["design"]):
            rules = design.pop("vigilance")
            design["screening"] = rules and rules | {"kind": "Screening"}

    def fields(self, fields: Fields) -> None:
        for name in [name for name in fields if name.startswith("watches.")]:
            fields["filters" + name.removeprefix("watches")] = fields.pop(name)
        for mark, names in _RENAMED_IN_VERSION_4.items():
            for path in [name.removesuffix(mark) for name in fields if name.rpartition(".")[2] == mark]:
                for old, new in names.items():
                    if path + old in fields:
                        fields[path + new] = fields.pop(path + old)


# In version 5, these settings of a monitor have new names, and these of an AutoLearner are in its `rules`.
_MONITOR_SETTINGS = {"youth": "burn_in", "rest": "off_delay", "doubt": "few_degrees", "likeness": "tolerance"}
_STACKED_SETTINGS = (
    "level_effect", "spacing", "horizon", "margin", "patience", "outage_growth", "stride", "n_buckets",
    "memory", "memory_share", "evenness", "reach", "largest_error", "tolerance", "leak", "factor_rate",
    "band_growth", "most_sharpness",
)  # fmt: skip
# A forecaster's fields, by the first and the last part of their names.
_RENAMED_IN_VERSION_5 = {
    ("filters", "doubted"): "n_suspect",
    ("filters", "motion"): "mean_step",
    ("filters", "unsettled"): "extra_error",
    ("covariates", "trails"): "lagged",
    ("regressors", "trails"): "lagged",
    ("drivers", "trails"): "lagged",
    ("channels", "borrowed"): "n_temporary",
    ("channels", "is_foreign"): "is_unlike",
    ("channels", "notes"): "records",
    ("channels", "bend"): "curvature",
    ("channels", "novelty"): "first_rates",
}
_ADAPTATION_IN_VERSION_5 = {
    "rival_variance": "base_variance",
    "caution": "prior_outcomes",
    "foreign_scale": "site_ratio",
}


class _FromVersion4(Migration):
    def header(self, header: dict[str, Any]) -> None:
        for part in list(_parts_in(header["settings"]["design"])):
            if part.get("kind") == "MonitorSettings":
                part |= {new: part.pop(old) for old, new in _MONITOR_SETTINGS.items()}
            elif part.get("kind") == "StackedDesign":
                rules = {name: part.pop(name) for name in _STACKED_SETTINGS}
                rules["shortest_outage"], rules["longest_outage"] = part.pop("outages")
                part["rules"] = {"kind": "StackedSettings", **rules}
            elif part.get("kind") == "Adaptation":
                part |= {new: part.pop(old) for old, new in _ADAPTATION_IN_VERSION_5.items()}
            elif part.get("kind") == "ForecastDesign" and not part.get("screening"):  # made by format 1
                part.pop("screening", None)
                part["kind"] = "UnscreenedDesign"

    def fields(self, fields: Fields) -> None:
        for name in list(fields) if "filters.0.age" in fields else ():
            path, _, last = name.rpartition(".")
            if new := _RENAMED_IN_VERSION_5.get((path.partition(".")[0], last)):
                fields[f"{path}.{new}"] = fields.pop(name)
            elif name == "others":  # this and the next are of the default of formats 2 and 3
                fields["covariates.lagged"] = fields.pop(name)
            elif name.startswith("scaler."):
                fields[f"covariates.{name}"] = fields.pop(name)


def _parts_in(value: Any) -> Iterator[dict[str, Any]]:
    """At any depth, as a forecaster's design may hold those of its learners."""
    if isinstance(value, dict):
        yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _parts_in(member)


MIGRATIONS: list[Migration] = [_FromVersion1(), Migration(), _FromVersion3(), _FromVersion4()]
"""The first leads from version 1 to version 2, and so on. A step that has been released never changes."""

VERSION = len(MIGRATIONS) + 1


def steps_from(version: int) -> list[Migration]:
    return MIGRATIONS[version - 1 :]
