# SPDX-License-Identifier: GPL-2.0-only
"""Draws aqs's throughput against the fastest peer's, a bar for each cell."""

from matplotlib import rcParams
from matplotlib.figure import Figure

from targets import beats

COLOURS = {"native": "#0072b2", "hosted": "#0072b2", "guest": "#009e73", "emulated": "#e69f00"}
TICKS = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256]


def draw(cells, path):
    bars = []
    for cell in cells:
        if cell["checks"] and cell["checks"][0].figure == "rate":
            check = beats(1)(cell, [])[0]
            if check.theirs:
                bars.append((cell, check))

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "aqs", "font.size": 8})
    figure = Figure(figsize=(7.5, 1.2 + 0.16 * len(bars)), layout="constrained")
    axes = figure.subplots()
    legend = {}
    for row, (cell, check) in enumerate(bars):
        least, ratio, most = check.ratios()
        legend[cell["where"]] = axes.barh(row, ratio - 1, left=1, color=COLOURS[cell["where"]])
        (legend["spread"],) = axes.plot([least, most], [row, row], color="black", linewidth=0.7)
        for goal in (c.goal for c in cell["checks"] if c.rival == check.rival):
            (legend["target"],) = axes.plot(goal, row, "|", color="#cc0000", markeredgewidth=2)

    limits = [ratio for _, check in bars for ratio in check.ratios() if 0 < ratio < float("inf")]
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_xlim(min([0.6, *limits]) / 1.2, max([2, *limits]) * 1.2)
    axes.minorticks_off()
    axes.set_yticks(range(len(bars)), [f"{cell['cell']} ({check.rival})" for cell, check in bars])
    axes.set_ylim(len(bars), -1)
    axes.axvline(1, color="black", linewidth=0.7)
    axes.grid(axis="x", alpha=0.3)
    axes.set_title("Throughput of aqs over that of the fastest peer")
    axes.legend(legend.values(), legend.keys(), loc="best")
    figure.savefig(path, metadata={"Date": None})
