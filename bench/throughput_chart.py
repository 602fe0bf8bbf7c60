"""The chart of `throughput.py --plot`."""

# By the first word of a contender's name. The colours stay apart for colour-blind readers.
COLOURS = {"streamrnn": "#0072B2", "JAX": "#D55E00", "NumPy": "#009E73", "PyTorch": "#CC79A7", "C": "#333333"}
MARKERS = {"tuned": "^", "general": "^", "fourth": "s"}  # by the last word


def save_chart(path: str, panels: dict[str, dict[int, dict[str, float]]], each_tick: set[str]) -> None:
    """`panels[title][units][contender]` is seconds per tick. Contenders called on each tick are dashed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.6), dpi=150, layout="constrained")
    all_axes, lines = figure.subplots(1, len(panels), sharey=True), {}
    for axes, (title, races) in zip(all_axes, panels.items(), strict=True):
        sizes = list(races)
        for name in races[sizes[0]]:
            (lines[name.replace("`", "")],) = axes.plot(
                sizes,
                [1 / races[units][name] for units in sizes],
                color=COLOURS[name.split()[0].rstrip(",")],
                linestyle="--" if name in each_tick else "-",
                linewidth=2.4 if name.startswith("streamrnn") and not name.endswith("general") else 1.2,
                marker=MARKERS.get(name.split()[-1], "o"),
                markersize=5,
            )
        axes.set(title=title, xlabel="Units", xscale="log", yscale="log")
        axes.set_xticks(sizes, map(str, sizes))
        axes.minorticks_off()
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    all_axes[0].set_ylabel("Ticks per second on one core (higher is better)")
    key = "Solid: a stream in one call\nDashed: a call per tick"
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, title=key, handlelength=3)
    figure.savefig(path)
