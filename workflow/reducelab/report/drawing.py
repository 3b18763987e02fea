"""Drawing figures as small SVG images. Titles and legends are left to the page, where they wrap."""

import io
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from reducelab.report import words
from reducelab.report.charts import COLOURS, MARKERS, Bar, Chart, Figure
from reducelab.report.scales import Scale
from reducelab.report.svg import Layer, as_uri, compact

# A chart costs under 5 kB of the page and about 15 ms.
MOST_CHARTS = 720
MOST_IN_FIGURE = 12
MANY_DEVICES = 20  # past which the tables themselves take most of the time and the page

INK, GREY = "#1c2330", "#5b6472"
_DASHES = {"dashed": (0, (4, 2)), "dotted": (0, (1, 1.5))}


@contextmanager
def _theme() -> Iterator[None]:
    style = sns.axes_style("whitegrid", {"grid.color": "#e4e7ec", "axes.edgecolor": "#c5cad3"})
    ours: dict[Any, Any] = {
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": 10,
        "svg.fonttype": "none",
        "svg.hashsalt": "reducelab",
        "text.parse_math": False,  # a name may hold dollar signs
        "text.usetex": False,
    }
    with matplotlib.style.context(["default", style, ours]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has more fonts
        yield


def draw_within_budget(figures: Iterable[Figure], devices: int) -> int:
    """Fill in the images of as many figures as the budget allows. Returns how many it left."""
    room, left = MOST_CHARTS if devices <= MANY_DEVICES else MOST_CHARTS // 3, 0
    with _theme():
        canvas = _blank_chart()
        frames: dict[str, Layer] = {}
        for figure in sorted(figures, key=lambda each: each.priority):
            charts = figure.charts[:MOST_IN_FIGURE]
            room -= len(charts)
            if room >= 0:
                sets = [[chart] for chart in charts] if figure.own_scales else [charts]
                figure.images = [
                    image for each in sets for image in _images(canvas, frames, figure, each)
                ]
            else:
                left += 1
    return left


def _blank_chart() -> Canvas:
    """One serves every chart: making axes and their ticks costs more than drawing them."""
    canvas = Canvas(figsize=(4.2, 3), frameon=False)
    axes = canvas.add_axes((0.175, 0.165, 0.79, 0.81))
    # Fixed places spare matplotlib from measuring every tick's label.
    axes.xaxis.set_label_coords(0.5, -0.125)
    axes.yaxis.set_label_coords(-0.165, 0.5)
    axes.set_title("", y=1)
    return canvas


def _images(
    canvas: Canvas, frames: dict[str, Layer], figure: Figure, charts: Sequence[Chart]
) -> list[str]:
    (axes,) = canvas.axes
    lines = [line for chart in charts for line in chart.lines]
    x = Scale(figure.x, (x for line in lines for x, _ in line.points))
    y = Scale(figure.y, (y for line in lines for y in line.heights()))
    # The ticks are most of the work, so a frame is drawn once and each chart laid over it.
    key = repr([(scale.axis.label, scale.ticks, scale.limits, scale.breaks) for scale in (x, y)])
    if key not in frames:
        frames[key] = compact(_frame(canvas, x, y))
    axes.set(xlim=x.limits, ylim=y.limits)
    axes.set_axis_off()
    images = []
    for chart in charts:
        _plot(axes, chart, x, y)
        images.append(as_uri(compact(_take_layer(canvas), frames[key])))
    return images


def _frame(canvas: Canvas, x: Scale, y: Scale) -> str:
    (axes,) = canvas.axes
    axes.set_xticks(list(x.ticks), list(x.ticks.values()))
    axes.set_yticks(list(y.ticks), list(y.ticks.values()))
    axes.set(xlim=x.limits, ylim=y.limits, xlabel=x.axis.label, ylabel=y.axis.label)
    for at in x.breaks:
        axes.axvline(at, color=GREY, linewidth=0.6)
    for at in y.breaks:
        axes.axhline(at, color=GREY, linewidth=0.6)
    axes.set_axis_on()
    return _take_layer(canvas)


def _take_layer(canvas: Canvas) -> str:
    """What the canvas shows, as SVG. Its lines and bands are then wiped."""
    svg = _as_svg(canvas)
    for artist in (*canvas.axes[0].lines, *canvas.axes[0].patches):
        artist.remove()
    return svg


def _plot(axes: Axes, chart: Chart, x: Scale, y: Scale) -> None:
    own = sum(line.reference is None for line in chart.lines)
    for k, line in enumerate(chart.lines):
        xs, ys = [x(at) for at, _ in line.points], [y(at) for _, at in line.points]
        if line.reference == "cloud":
            axes.plot(xs, ys, ".", color="#a9b0bb", zorder=2)
        elif line.reference:
            axes.plot(xs, ys, color=INK, linestyle=_DASHES[line.reference], linewidth=1.2, zorder=2)
        else:
            # Equal errors are common, so each line steps a little aside.
            aside = (k - (own - 1) / 2) * (x.limits[1] - x.limits[0]) / 130
            xs = [at + aside for at in xs] if len(xs) > 1 and not line.band else xs
            if line.band:
                edge = [y(low) for low, _ in line.band] + [y(high) for _, high in line.band][::-1]
                axes.fill(xs + xs[::-1], edge, color=COLOURS[k], alpha=0.2, linewidth=0)
            axes.plot(
                xs,
                ys,
                color=COLOURS[k],
                linewidth=1.5 if len(xs) < 50 else 0.9,
                marker=MARKERS[k],
                markersize=(8.5 if len(xs) > 1 else 11) - 0.7 * k,  # none hides an earlier one
                markeredgecolor="white",
                markeredgewidth=0.5,
                markevery=(k * 7 % (len(xs) // 8), len(xs) // 8) if len(xs) >= 50 else None,
                zorder=3,
            )


def _as_svg(canvas: Canvas) -> str:
    buffer = io.StringIO()
    canvas.savefig(buffer, format="svg")
    return buffer.getvalue()


def _bars(bars: Sequence[Bar], width: float, heading: float = 0) -> Canvas:
    """Ratios as bars that start from 1, on a logarithmic axis, each under its own label."""
    height = 0.46 * len(bars) + 0.6 + heading
    canvas = Canvas(figsize=(width, height))
    axes = canvas.add_axes((0.03, 0.55 / height, 0.94, 1 - (0.6 + heading) / height))
    lengths = [math.log2(bar.ratio) for bar in bars]
    low, high = min(-1, *lengths), max(1, *lengths)
    rows = list(range(len(bars)))
    sns.barplot(
        x=lengths,
        y=rows,
        orient="y",
        width=0.3,
        color=COLOURS[0],
        saturation=1,
        errorbar=None,
        ax=axes,
    )
    axes.plot(lengths, rows, "o", color=COLOURS[0], markeredgecolor="white", markersize=8, zorder=4)
    axes.vlines([0] * len(rows), [k - 0.2 for k in rows], [k + 0.2 for k in rows], color=INK)
    across = axes.get_yaxis_transform()
    for row, bar in zip(rows, bars, strict=True):
        axes.text(0, row - 0.3, bar.label, transform=across, color=INK, size=9.5)
        axes.text(1, row - 0.3, bar.text, transform=across, ha="right", weight="bold", size=9.5)
    step = math.ceil((high - low) / 5)
    ticks = [k for k in range(math.ceil(low), math.floor(high) + 1) if k % step == 0]
    labels = [(f"{2**k}" if k >= 0 else f"1/{2**-k}") + words.TIMES for k in ticks]
    axes.set_xticks(ticks, labels)
    margin = (high - low) / 14
    axes.set(xlim=(low - margin, high + margin), ylim=(len(bars) - 0.6, -0.75), yticks=[])
    axes.set_xlabel("ratio of times: left of 1 is faster")
    axes.grid(False)
    axes.hlines(rows, *axes.get_xlim(), color="#e4e7ec", zorder=0)
    sns.despine(ax=axes, left=True)
    axes.tick_params(bottom=True, color=GREY)
    return canvas


def draw_bars(bars: Sequence[Bar]) -> str:
    with _theme():
        return as_uri(compact(_as_svg(_bars(bars, 4.4))))


def save_bars(bars: Sequence[Bar], title: str, subtitle: str, path: Path) -> None:
    with _theme():
        canvas = _bars(bars, 7.5, heading=0.7)
        height = canvas.get_figheight()
        canvas.text(0.03, 1 - 0.3 / height, title, size=13, weight="bold", color=INK)
        canvas.text(0.03, 1 - 0.55 / height, subtitle, size=9.5, color=GREY)
        canvas.savefig(path, format="png", dpi=150, metadata={"Software": None})
