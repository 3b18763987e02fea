"""Each figure as a Seaborn grid: one row of facets, which the page can wrap to any width."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from reducelab.report import words
from reducelab.report.figures import Axis, Figure

# After Okabe and Ito's colours, which stay apart under colour blindness. Each has its own marker.
COLOURS = ("#00599c", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
MARKERS = ("o", "s", "^", "D", "v")
INK, GREY = "#1c2330", "#5b6472"
WIDTH = 4.0  # of a facet, in inches
BEYOND = 1e30  # a larger error is drawn on the top edge, with the infinite ones

_STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid", {"grid.color": "#e4e7ec", "axes.edgecolor": "#c5cad3"}),
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titley": 1,
    "lines.markeredgewidth": 0.8,
    "svg.fonttype": "none",
    "svg.hashsalt": "reducelab",
    "text.parse_math": False,  # a name may hold dollar signs
}
plt.switch_backend("agg")


class Image(NamedTuple):
    svg: str
    width: float  # in inches
    height: float
    facets: int


class _Grid(sns.FacetGrid):  # type: ignore[misc]
    def tight_layout(self) -> None:
        """The margins are fixed, so that each facet has an equal share of the width."""


def as_svg(figure: Figure) -> Image:
    with drawn(figure) as canvas:
        text = io.StringIO()
        canvas.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
        return Image(
            text.getvalue(), canvas.get_figwidth(), canvas.get_figheight(), len(canvas.axes)
        )


def save_png(figure: Figure, subtitle: str, path: Path) -> None:
    with drawn(figure) as canvas:
        top = 1 + 0.1 / canvas.get_figheight()
        canvas.text(0.015, 3 * top - 2, figure.title, size=12, weight="bold", color=INK)
        subtitle = "; ".join([subtitle, *words.key_to_marks("".join(figure.data.text))])
        canvas.text(0.015, top, subtitle, color=GREY, va="center")
        canvas.savefig(
            path, format="png", dpi=150, bbox_inches="tight", metadata={"Software": None}
        )


@contextmanager
def drawn(figure: Figure) -> Iterator[Canvas]:
    data = figure.data
    facets = data.groupby("facet", sort=False)
    if figure.kind == "lines":
        columns = 2 if max(map(len, data.line)) <= 20 else 1
        keys = facets.line.nunique().max() + bool(figure.reference)
        left, below, inside = 0.78, 0.6 + 0.19 * math.ceil(keys / columns), 2.1
    elif figure.kind == "spans":
        left, below, inside = 0.15, 0.55, 0.42 * facets.size().max() + 0.1
    else:
        left, below, inside = 0.85, 0.55, 0.36 * data.y.nunique() + 0.5
    height, count = below + inside + 0.32, facets.ngroups
    with plt.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has more fonts
        shape = {"height": height, "aspect": WIDTH / height, "despine": False}
        grid = _Grid(data[["facet"]], col="facet", sharex=False, sharey=False, **shape)
        try:
            for k, (title, own) in enumerate(facets):
                axes = grid.facet_axis(0, k)
                across = (k + left / WIDTH) / count, (WIDTH - left - 0.2) / WIDTH / count
                axes.set_position((across[0], below / height, across[1], inside / height))
                scaled = own if figure.own_scales else data
                if figure.kind == "lines":
                    _lines(axes, figure, own, scaled)
                    place = {"loc": "upper left", "bbox_to_anchor": (-0.22, -0.5 / inside)}
                    spacing = {"labelspacing": 0.35, "columnspacing": 1, "borderaxespad": 0}
                    axes.legend(ncols=columns, frameon=False, fontsize=9, **place, **spacing)
                elif figure.kind == "spans":
                    _spans(axes, figure, own, scaled, facets.size().max())
                else:
                    _heat(axes, figure, own)
                axes.set(title=_short(str(title), 36), xlabel=figure.x.label)
                axes.xaxis.set_label_coords(0.5, -0.3 / inside)
                axes.yaxis.set_label_coords((0.2 - left) / (WIDTH - left - 0.2), 0.5)
            yield grid.figure
        finally:
            plt.close(grid.figure)


def _short(text: str, most: int) -> str:
    text = "".join(filter(str.isprintable, text.replace("\N{NO-BREAK SPACE}", " ")))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _scale(axes: Axes, which: str, axis: Axis, values: Any) -> None:
    """A real scale, with few ticks and short labels."""
    values = np.asarray(values, float)
    values = values[(np.abs(values) < BEYOND) & ((values > 0) | (axis.scale == "linear"))]
    low, high = (values.min(), values.max()) if values.size else (1, 1)
    scale = getattr(axes, f"set_{which}scale")
    ticks: Any
    if axis.scale == "linear":
        low, high = (min(low, 0), max(high, 0)) if low or high else (-1, 1)
        limits = low - (high - low) / 20, high + (high - low) / 20
        ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
    elif axis.scale == "error":
        first = max(math.floor(math.log10(low)), -30)
        last = max(math.ceil(math.log10(high)), first + 1)
        step = math.ceil((last - first) / 4)
        scale("symlog", linthresh=10.0**first, linscale=step * 0.8)
        limits = -0.25 * 10.0**first, 10 ** (last + step / 4)
        ticks = [0, *10.0 ** np.arange(last, first - 1, -step)]
    else:
        scale("log", base=2 if axis.scale == "size" else 10)
        margin = max(high / low, 4) ** 0.06
        limits = low / margin, high * margin
        if axis.scale == "size":
            powers = np.unique(np.round(np.log2(values)))
            ticks = 2 ** powers[:: math.ceil(powers.size / 7) or 1]
        else:
            decades = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1.0)
            span = math.log10(limits[1] / limits[0])
            fine = (
                (1, 1.1, 1.2, 1.5, 2, 3, 4, 5, 6, 7, 8, 9) if span < 0.4 else (1, 1.5, 2, 3, 5, 7)
            )
            steps = fine if span < 0.9 else (1, 2, 5) if span < 2 else (1,)
            ticks = np.outer(10 ** decades[decades % math.ceil(span / 6) == 0], steps).ravel()
    ticks = [float(tick) for tick in ticks if limits[0] <= tick <= limits[1]]
    getattr(axes, f"set_{which}lim")(limits)
    ruler = getattr(axes, f"{which}axis")
    ruler.set(major_locator=FixedLocator(ticks), minor_locator=NullLocator())
    ruler.set_major_formatter(lambda value, _: _tick(value, axis))


def _tick(value: float, axis: Axis) -> str:
    if axis.scale == "size" and value > 16:
        return words.power(2, round(math.log2(value)))
    if axis.scale != "linear" and value and not 0.01 <= value <= 1000:
        exponent = math.floor(math.log10(value) + 1e-9)
        if math.isclose(value, 10.0**exponent):
            return words.power(10, exponent) + axis.unit
    return words.rounded(value) + axis.unit


def _lines(axes: Axes, figure: Figure, data: pd.DataFrame, scaled: pd.DataFrame) -> None:
    name, xs, ys = figure.reference or ("", (), ())
    _scale(axes, "x", figure.x, scaled.x)
    _scale(axes, "y", figure.y, [*scaled.y, *ys])
    columns = {
        key: data[key].to_numpy() for key in ("x", "y", "low", "high", "mark") if key in data
    }
    lines = data.groupby("line", sort=False).indices
    for k, (line, at) in enumerate(lines.items()):
        own = {key: values[at] for key, values in columns.items()}
        x, off = own["x"], ~(own["y"] < BEYOND)
        y = np.where(off, np.nan, own["y"])
        # Equal errors are common, so each marker is smaller than those beneath it.
        look: Any = {"color": COLOURS[k], "marker": MARKERS[k], "markersize": 8 - 0.9 * k}
        label = " " + _short(str(line), 44)  # a legend leaves out what begins with an underscore
        axes.plot(x, y, label=label, linewidth=1.4, markevery=len(x) // 20 * 2 or 1, **look)
        if "low" in own:
            edge = np.r_[x, x[::-1]], np.r_[own["low"], own["high"][::-1]]
            axes.fill(*edge, color=COLOURS[k], alpha=0.18, linewidth=0)
        if "mark" in own and (doubt := own["mark"] != "").any():
            axes.plot(x[doubt], y[doubt], linestyle="", markerfacecolor="white", **look)
        if off.any():
            top: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(x[off], np.ones(off.sum()), linestyle="", **top, **look)
    if name:
        axes.plot(xs, ys, color=INK, linestyle="--", linewidth=1, label=" " + _short(name, 20))
    axes.set_ylabel(figure.y.label)


def _spans(axes: Axes, figure: Figure, data: pd.DataFrame, scaled: pd.DataFrame, most: int) -> None:
    origin = float(figure.x.scale == "log")
    room = [0.5, 2 if scaled.high.max() < 2 else 10] if origin else []
    _scale(axes, "x", figure.x, [*scaled.low, *scaled.high, *room])
    at = np.arange(len(data))
    axes.hlines(at, *axes.get_xlim(), color="#e4e7ec")
    axes.hlines(at, data.low, data.high, color=COLOURS[0], linewidth=7)
    axes.vlines([origin] * len(at), at - 0.2, at + 0.2, color=INK, linewidth=1)
    axes.plot(data.x, at, "o", color=COLOURS[0], markeredgecolor="white", markersize=8)
    across: Any = {"transform": axes.get_yaxis_transform(), "color": INK, "size": 8.5}
    for k, (line, text) in enumerate(zip(data.line, data.text, strict=True)):
        axes.text(0, k - 0.3, _short(line, 56 - len(text)), **across)
        axes.text(1, k - 0.3, text, ha="right", weight="bold", **across)
    axes.set(ylim=(most - 0.6, -0.75), yticks=[])
    axes.grid(False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.tick_params(bottom=True, color=GREY)


def _heat(axes: Axes, figure: Figure, data: pd.DataFrame) -> None:
    grid = data.groupby(["y", "x"], observed=True)["value"].min().unstack()
    best = data["value"].min()
    shades = LogNorm(best, max(data["value"].max(), 1.5 * best))
    look = {"cmap": "Blues_r", "cbar": False, "linewidths": 1, "annot_kws": {"size": 8.5}}
    names = {
        f"{side}ticklabels": [_short(str(value), 8) for value in values]
        for side, values in (("x", grid.columns), ("y", grid.index))
    }
    sns.heatmap(grid, norm=shades, annot=grid.map(words.rounded), fmt="", ax=axes, **look, **names)
    axes.tick_params(rotation=0, labelsize=8.5)
    axes.grid(False)
    axes.set(ylabel=figure.y.label, facecolor="#e9e4dc")
