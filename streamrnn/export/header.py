"""The C header of an export. In its texts, `$name` and `$NAME` stand for the export's name."""

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from string import Template
from typing import Any

import streamrnn
from streamrnn.export import calls
from streamrnn.export.identifiers import column_words, in_comment, quoted
from streamrnn.export.library import Library
from streamrnn.models.base.model import Model
from streamrnn.models.base.supervised import Supervised
from streamrnn.models.forecaster import Forecaster
from streamrnn.models.monitor import Monitor
from streamrnn.models.monitor.events import KINDS, N_OUTPUTS, REASONS

MARK = "Exported by streamrnn"
_WIDTH = 100

_RESULTS = {
    "OK": "",
    "INVALID": "an argument is not what the call takes",
    "TOO_OLD": "that tick takes no more targets",
    "GIVEN_TWICE": "that tick has a target on that output already",
    "DIVERGING": "the error is far too high, and so probably is the learning rate",
    "OUT_OF_RANGE": "a target is beyond what the activation can reach",
    "ONLY_CLIMBS": "a channel looks like a running total, and was not made cumulative",
}

_ROWS = "const ${name}_real *inputs, const ${name}_real *targets, ${name}_real *outputs"
# For each call: its result, its further parameters, and its comment.
_CALLS = {
    "init": ("void", "", "Make the state what it was when the model was exported. Call this first."),
    "is_valid": (
        "int",
        "",
        "After you have filled the state from storage: 1 if it is of this export's design and is safe to "
        "step, and else 0. It does not notice every kind of damage, so store a checksum as well.",
    ),
    "step": (
        "int",
        _ROWS,
        "One tick. Readings go in as they are, with NaN for a missing one. NULL for inputs or targets is all "
        "missing, and outputs may be NULL too. $stepping",
    ),
    "step_at": (
        "int",
        f"double unix_seconds, double utc_offset, {_ROWS}",
        "The same for a row that has a time, so that absent and late ticks are noticed. utc_offset is the "
        "seconds by which local time is then ahead of UTC, such as 3600, for daily patterns and holidays.",
    ),
    "learn": (
        "int",
        "const ${name}_real *targets, int ticks_ago",
        "Give the targets of an earlier step: 0 is the latest, and ${NAME}_MAX_DELAY the oldest.",
    ),
    "band": (
        "void",
        "${name}_real *lower, ${name}_real *upper",
        "The band about each of the latest outputs. Its ends are NaN until targets have come.",
    ),
    "get_events": (
        "int",
        "${name}_event events[${NAME}_N_TARGETS]",
        "Copy out the events of the latest step, and return their number: usually 0.",
    ),
    "get_incident": (
        "int",
        "${name}_incident *incident",
        "Return 1 if an incident opened or closed on the latest step, and copy it out. Else return 0.",
    ),
    "judge": (
        "int",
        "int64_t id, int is_fault",
        "Say what an incident was. A fault is never learned, and the like of a normal one is no news.",
    ),
    "mute": (
        "int",
        "int channel, double ticks",
        "For planned work: the channel raises no events and learns nothing for this whole number of ticks. "
        "INFINITY has no end, and 0 unmutes.",
    ),
    "reset": ("int", "", "End a sequence: forget the recent past. What was learned stays."),
    "freeze": ("void", "", "Stop learning. Time advances and outputs come."),
    "unfreeze": ("void", "", "Learn again."),
}
_ONLY_READ = "is_valid", "band", "get_events", "get_incident"
_IN_FROZEN = "This model was exported frozen, so this does nothing."
_TARGETS = {
    "squared": "",
    "binary": " A target is a probability from 0 to 1.",
    "cross_entropy": " Targets are probabilities that add up to 1: for a known class, a 1 among zeros.",
}

_STATE = """
typedef struct ${name}_state {
    uint64_t opaque[${NAME}_STATE_BYTES / 8];
} ${name}_state;"""

# monitor_calls.py fills these, member by member.
_MONITOR_TYPES = """\
/* What one channel did. Times are Unix seconds, or NaN if the monitor has no interval. */
typedef struct ${name}_event {
    int64_t tick;
    double time;
    int64_t channel, kind;
    double reading, expected, score;
} ${name}_event;

/* The events that belong together: what a person is called for. */
typedef struct ${name}_incident {
    int64_t id, is_open, reason; /* while it is open, the reason is 0 */
    int64_t start, end;          /* ticks. While it is open, the end is -1 */
    double start_time, end_time, score;
    int64_t n_channels, channels[${NAME}_N_TARGETS]; /* the likeliest cause first */
} ${name}_incident;"""

Member = tuple[str, int, str]
"""A constant's name after the export's, its value, and its comment."""


def header_of(
    model: Model[Any],
    name: str,
    target: str,
    offered: Collection[str],
    library: Library,
    labels: Mapping[str, Sequence[str | int]],
) -> str:
    def filled(text: str) -> str:
        return Template(text).substitute(name=name, NAME=name.upper(), stepping=_stepping(model, name))

    real = "float" if model._root.own_dtype() == "float32" else "double"
    sizes = f"{library.code_bytes:,} bytes of code, {library.state_bytes:,} of state"
    parts = [
        _comment(
            f"{MARK} {streamrnn.__version__} for {target}. Link with lib{name}.a and libm.",
            in_comment(f"{model!r}{', frozen' * model.frozen}. Its next tick is number {model.ticks}."),
            f"It takes {sizes}, and {library.stack_bytes:,} of stack besides what libm takes.",
        ),
        f"#ifndef STREAMRNN_{name}_H\n#define STREAMRNN_{name}_H",
        "#include <stdint.h>",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        _constants(name, "#define {0} {1}", [*_sizes(model, name), ("STATE_BYTES", library.state_bytes, "")]),
        *_columns(model, name, labels),
        _comment(
            "What calls return. Below zero is a refusal, and nothing changed. Above is a sum of warnings."
        )
        + _enum(name, [(word, getattr(calls, word), text) for word, text in _RESULTS.items()]),
        f"typedef {real} {name}_real;",
        _comment(
            "All that changes. It is plain bytes, to copy and store, and Python's with_state() reads them."
        )
        + filled(_STATE),
    ]
    if isinstance(model, Monitor):
        for title, words in ("An event's kind.", KINDS), ("Why an incident closed.", REASONS):
            members = [(word.upper().replace(" ", "_"), 1 + j, "") for j, word in enumerate(words)]
            parts.append(_comment(title) + _enum(name, members))
        parts.append(filled(_MONITOR_TYPES))
    for call, (result, parameters, text) in _CALLS.items():
        if call == "init" or call in offered:
            is_idle = call == "freeze" and "unfreeze" not in offered
            state = f"{'const ' * (call in _ONLY_READ)}{name}_state *state"
            declaration = _declaration(f"{result} {name}_{call}(", [state, *filled(parameters).split(", ")])
            parts.append(f"{_comment(_IN_FROZEN if is_idle else filled(text))}\n{declaration}")
    return "\n\n".join([*parts, "#ifdef __cplusplus\n}\n#endif", "#endif\n"])


def _stepping(model: Model[Any], name: str) -> str:
    if isinstance(model, Supervised):
        learning = "While frozen it learns nothing" if model.frozen else "Then it learns from any targets"
        return f"It predicts from the inputs. {learning}.{_TARGETS[model._loss()]}"
    if not model._design.interval:
        return "The targets are this tick's readings."
    return (
        f"The targets are this tick's readings. Its time is {model._design.interval:.15g} seconds after the "
        f"latest. If there is none, as after {name}_reset, it is Unix time 0."
    )


def _sizes(model: Model[Any], name: str) -> Iterator[Member]:
    root, design, prefix = model._root, model._design, name.upper()
    if isinstance(model, Supervised):
        yield from [("N_INPUTS", root.n_inputs, ""), ("N_TARGETS", root.n_targets, "")]
        yield from [("N_OUTPUTS", root.n_results, ""), ("MAX_DELAY", root.max_delay, "")]
        return
    count, n_known = root.n_targets, root.n_known if isinstance(model, Forecaster) else 0
    n_future = max(design.horizons) * n_known if n_known else 0
    yield "N_INPUTS", root.n_inputs + n_future, "outside inputs" + ", then the known ones" * bool(n_known)
    if n_known:
        yield "N_KNOWN", n_known, ""
        where = f"inputs[{prefix}_FUTURE + (t - 1) * {prefix}_N_KNOWN + j]"
        yield "FUTURE", root.n_inputs, f"known input j, t ticks on, is {where}"
    yield "N_TARGETS", count, "channels"
    if isinstance(model, Monitor):
        yield "N_OUTPUTS", N_OUTPUTS * count, ""
        yield "SCORE", 0, f"channel j's is outputs[{prefix}_SCORE + j]. Above 1 is abnormal"
        yield "MEAN", count, "likewise: what was expected of the reading, and its limits"
        yield from [("LOWER", 2 * count, ""), ("UPPER", 3 * count, "")]
        return
    size = root.n_issued // 3
    yield "N_HORIZONS", design.n_shown, f"ticks ahead: {_listed(design.shown)}"
    yield "N_OUTPUTS", root.n_results, ""
    yield (
        "MEAN",
        0,
        f"at horizon number h, channel j's is outputs[{prefix}_MEAN + h * {prefix}_N_TARGETS + j]",
    )
    yield from [("LOWER", size, "likewise"), ("UPPER", 2 * size, "")]
    yield "SCORE", 3 * size, f"outputs[{prefix}_SCORE] is how surprising the readings were"
    yield "ALARM", 3 * size + 1, f"outputs[{prefix}_ALARM] is 1 if that is above 1, and else 0"


def _listed(numbers: Sequence[int]) -> str:
    is_range = len(numbers) > 2 and list(numbers) == list(range(numbers[0], numbers[-1] + 1))
    return f"{numbers[0]} to {numbers[-1]}" if is_range else ", ".join(map(str, numbers))


def _columns(model: Model[Any], name: str, labels: Mapping[str, Sequence[str | int]]) -> Iterator[str]:
    targets = "d" if isinstance(model, Supervised) else "values"
    for kind, argument in ("INPUT", "x"), ("KNOWN", "future"), ("TARGET", targets):
        if own := labels.get(argument):
            members = [(f"{kind}_{word}", j, quoted(own[j])) for j, word in enumerate(column_words(own))]
            yield _comment(f"The {kind.lower()} columns.") + _enum(name, members)


def _comment(*paragraphs: str) -> str:
    # No word is broken, as `in_comment` has seen only whole ones. A backslash must not end a line.
    wrapper = textwrap.TextWrapper(_WIDTH - 6, break_long_words=False, break_on_hyphens=False)
    lines = "\n\n".join(wrapper.fill(text.replace("\\", "<U+005C>")) for text in paragraphs).split("\n")
    return "/* " + "\n *".join([lines[0], *(line and f" {line}" for line in lines[1:])]) + " */"


def _constants(name: str, form: str, members: Sequence[Member]) -> str:
    lines = [form.format(f"{name.upper()}_{word}", value) for word, value, _ in members]
    lines[-1] = lines[-1].removesuffix(",")  # which C++98 refuses
    width = max(map(len, lines))
    notes = (text for *_, text in members)
    return "\n".join(
        f"{line:{width}} /* {text} */" if text else line for line, text in zip(lines, notes, strict=True)
    )


def _enum(name: str, members: Sequence[Member]) -> str:
    return f"\nenum {{\n{_constants(name, '    {0} = {1},', members)}\n}};"


def _declaration(start: str, parameters: Sequence[str]) -> str:
    lines = [start + parameters[0]]
    for parameter in filter(None, parameters[1:]):
        if len(lines[-1]) + len(parameter) + 4 > _WIDTH:
            lines[-1] += ","
            lines.append(" " * len(start) + parameter)
        else:
            lines[-1] += f", {parameter}"
    return "\n".join(lines) + ");"
