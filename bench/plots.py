"""Draws the plots of a report."""

from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]
from matplotlib.ticker import EngFormatter  # type: ignore[import]
from results import TITLES, Results, figure, is_ours, size_text

matplotlib.rcParams.update({"svg.fonttype": "none", "font.size": 9, "axes.spines.top": False, "axes.spines.right": False})

# Okabe and Ito's colours, which colour-blind readers tell apart.
GAIN, LOSS = "#0072B2", "#D55E00"
PEER_COLOURS = [GAIN, "#009E73", "#56B4E9", "#CC79A7", "#777777", "#332288"]


def line_styles(results: Results) -> dict[str, dict[str, Any]]:
    """A column looks the same in every plot."""
    peers = cycle(zip(PEER_COLOURS, "s^vDPX"))
    styles: dict[str, dict[str, Any]] = {}
    for column in results.listed("cell", "*"):
        if column == "floor":
            styles[column] = {"label": column, "color": "black", "ls": "--", "lw": 1}
        elif is_ours(column):
            styles[column] = {"label": f"librma {column}", "color": "#E69F00" if column == "c-api" else LOSS,
                              "ls": ":" if "+" in column else "-", "lw": 2, "marker": "o", "zorder": 3}
        else:
            colour, marker = next(peers)
            styles[column] = {"label": column, "color": colour, "lw": 1, "marker": marker}
    return styles


def draw_sizes(results: Results, where: str, rows: list[tuple[str, bool]], file: Path) -> None:
    """A row of panels, one for each op, for each shape and whether it shows throughput rather than time."""
    ops, styles, lines = results.listed("cell", where, "*"), line_styles(results), {}
    page = Figure(figsize=(max(7.6, 3.6 * len(ops)), 2.6 * len(rows) + 0.9), layout="constrained")
    page.suptitle(where, fontsize=14)
    for panels, (shape, rate) in zip(page.subplots(len(rows), len(ops), squeeze=False), rows):
        for panel, op in zip(panels, ops):
            for column in results.listed("cell", where):
                times = {int(size): results.value("cell", where, column, op, shape, size)
                         for size in results.sizes(where, shape)}
                points = [(x, 1e9 * x / ns if rate else ns / 1e9) for x, ns in times.items() if isinstance(ns, float)]
                if points:
                    (lines[column],) = panel.loglog(*zip(*points), markersize=3, **styles[column])
            name = op if shape == "contiguous" else f"{op}, {shape}"
            panel.set_title(f"{name}: {'throughput' if rate else 'time with flush'}")
            panel.set_xscale("log", base=2)
            panel.locator_params(axis="x", numticks=6)
            panel.xaxis.set_major_formatter(lambda size, _: size_text(size))
            panel.yaxis.set_major_formatter(EngFormatter("B/s" if rate else "s"))
            panel.minorticks_off()
            panel.grid(color="#dddddd")
    page.legend(handles=list(lines.values()), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=6, frameon=False)
    page.savefig(file, bbox_inches="tight")


def draw_speed_ups(results: Results, places: list[str], file: Path) -> None:
    """A bar leaves the line of equal speed to the right for a gain, and to the left for a loss."""
    names = results.calls(places)
    page = Figure(figsize=(4 + 1.3 * len(places), 1.2 + 0.22 * len(names)), layout="constrained")
    page.suptitle("librma's speed-up over the fastest MPI for each call (logarithmic bars)")
    for panel, where in zip(page.subplots(1, len(places), squeeze=False, sharex=True, sharey=True)[0], places):
        ratios = [*(results.speed_up("call", where, name) for name in names), results.summary(where)[0]]
        for row, ratio in enumerate(ratios):
            end = ratio if isinstance(ratio, float) else 1
            panel.barh(-row, end - 1, left=1, color=GAIN if end >= 1 else LOSS)
            panel.text(1.1 * max(end, 1), -row, figure(ratio), va="center", weight="bold" if row == len(names) else None)
        panel.axvline(1, color="#555555", lw=0.8)
        panel.set(title=where, xscale="log", xticks=[], frame_on=False, xmargin=0.15, ymargin=0.01)
        panel.set_yticks(range(0, -len(ratios), -1), [*(TITLES[name] for name in names), "Geometric mean"])
        panel.tick_params(which="both", length=0, labelbottom=False)
    page.savefig(file, bbox_inches="tight")
