"""What a figure shows. Describing one is cheap, and only those within the budget are drawn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TypeVar

from reducelab.report.rows import Variant, group, place

T = TypeVar("T")

MOST_LINES = 5  # in one chart, beside its references

# After Okabe and Ito's colours, which stay apart under colour blindness. Each has its own marker.
COLOURS = ("#00599c", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
MARKERS = ("o", "s", "^", "D", "v")

_FAMILIES = ("tuned", "exact", "libraries", "accurate", "finishing", "ladder", "atomics")


@dataclass(frozen=True)
class Axis:
    """`log` gives zero and non-finite values a lane each, beyond its two ends."""

    label: str
    scale: Literal["linear", "log", "size"]
    unit: str = ""


@dataclass(frozen=True)
class Line:
    label: str
    points: Sequence[tuple[float, float]]
    band: Sequence[tuple[float, float]] = ()  # low and high, at each point
    reference: Literal["dashed", "dotted", "cloud"] | None = None  # grey, and in every chart

    def heights(self) -> list[float]:
        return [*(y for _, y in self.points), *(y for span in self.band for y in span)]


@dataclass(frozen=True)
class Chart:
    title: str
    lines: Sequence[Line]

    @classmethod
    def split(
        cls, title: str, lines: Sequence[Line], references: Sequence[Line] = ()
    ) -> list[Self]:
        """As few charts as hold the lines, evenly filled."""
        return [cls(title, [*part, *references]) for part in _even_parts(lines)]


@dataclass(frozen=True)
class Bar:
    label: str
    ratio: float
    text: str


@dataclass(eq=False)
class Figure:
    """Small charts, on the same axes unless `own_scales`. A lower priority is drawn sooner."""

    title: str
    reading: str
    x: Axis
    y: Axis
    charts: Sequence[Chart]
    priority: tuple[int, ...] = ()
    own_scales: bool = False
    images: list[str] = field(default_factory=list)


def _even_parts(items: Sequence[T]) -> list[list[T]]:
    count, parts = len(items), -(-len(items) // MOST_LINES)
    return [list(items[count * k // parts : count * (k + 1) // parts]) for k in range(parts)]


def by_family(lines: Mapping[Variant, Line], references: Iterable[Line] = ()) -> list[Chart]:
    """A chart for each family, with small families sharing one and large ones split."""
    families = group(sorted(lines, key=lambda each: each.label), lambda each: each.family)
    packs: list[list[Variant]] = []
    for family in sorted(families, key=lambda name: (place(name, _FAMILIES), name)):
        for part in _even_parts(families[family]):
            # An atomic per element is so slow that it would flatten any line beside it.
            if packs and len(packs[-1]) + len(part) <= MOST_LINES and family != "atomics":
                packs[-1].extend(part)
            else:
                packs.append(part)
    shared = list(references)
    return [
        Chart(
            ", ".join(dict.fromkeys(variant.family for variant in pack)),
            [*(lines[variant] for variant in pack), *shared],
        )
        for pack in packs
    ]
