"""A whole CUDA program cut down to what NVRTC can compile, with every line in its place."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from reducelab.diagnose.acquire.source import INCLUDE
from reducelab.diagnose.acquire.syntax import Item, Unit, text, words

HELPERS = Path(__file__).parents[1] / "kernels"

DEVICE_HEADERS = re.compile(
    r"cuda_(fp16|bf16|fp8|pipeline)\.h|cooperative_groups|cub/(block|warp|thread|util_)|cuda/"
    r"|nv/|mma\.h|cuComplex\.h|math_constants\.h"
)
DEVICE_NAMESPACES = {"cooperative_groups", "cub", "cuda", "nvcuda"}
_COMMENTS = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)


def helper(name: str, **defines: str) -> str:
    """One of our own pieces of device code, with the macros that it is written in."""
    lines = [f"#define {macro} {value}" for macro, value in defines.items()]
    return "\n".join([*lines, f'#line 1 "{name}"', (HELPERS / name).read_text(encoding="utf-8")])


def device_code(unit: Unit, kernels: Sequence[Item], names: Iterable[str] = ()) -> str:
    """The text to compile. It keeps its macros, so that `__CUDA_ARCH__` still decides."""
    if unit.program.backend != "cuda":
        return "\n".join(unit.program.lines)
    roots = [*kernels, *(item for item in unit.items if _always_kept(unit, item))]
    kept = unit.reachable(roots, names)
    used = {word for item in kept for word in words(item.whole)} | set(names)
    lines = _without(unit, [item for item in unit.items if item not in kept])
    lines = [_header(line, used) if INCLUDE.match(line) else line for line in lines]
    wants = {
        "RL_WANTS_STD": any(re.search(r"std::(?!\w+_t\b)", text(item.whole)) for item in kept),
        "RL_WANTS_THRUST": {"thrust", "plus"} <= used,
        "RL_WANTS_CUB": "cub" in used,
        "RL_WANTS_HALF": bool(used & {"half", "__half"}) and not unit.named("half"),
        "RL_WANTS_BFLOAT16": "__nv_bfloat16" in used,
    }
    prelude = helper("prelude.cuh", **{name: "1" for name, wanted in wants.items() if wanted})
    return "\n".join([prelude, *lines])


def _always_kept(unit: Unit, item: Item) -> bool:
    spelt = words(item.whole)
    if item.node.type == "using_declaration" and "namespace" in spelt:
        own = {name for each in unit.items for name in each.scope}
        return bool(spelt & (DEVICE_NAMESPACES | own))
    if item.node.type == "ERROR":  # for the compiler to explain
        return bool(spelt & {"__global__", "__device__"})
    return "__device__" in item.heading and item.is_function


def _header(line: str, used: set[str]) -> str:
    match = INCLUDE.match(line)
    name = match[1] if match else ""
    library = re.split(r"[/.]", name)[0]
    needless = library in ("cub", "cooperative_groups") and library not in used  # and slow
    return f"#include <{name}>" if DEVICE_HEADERS.match(name) and not needless else ""


def _without(unit: Unit, dropped: list[Item]) -> list[str]:
    """A line that held dropped code is left with what else it held, expanded."""
    rest, rows = bytearray(unit.source), set[int]()
    for item in dropped:
        start, stop = item.whole.byte_range
        rest[start:stop] = re.sub(rb"[^\n]", b" ", unit.source[start:stop])
        rows |= set(range(item.whole.start_point[0], item.whole.end_point[0] + 1))
    remains = rest.decode(errors="replace").split("\n")
    lines, continued = _whole_comments(unit.program.lines, rows), False
    for row, line in enumerate(lines):
        directive = continued or line.lstrip().startswith("#")
        continued = directive and line.rstrip().endswith("\\")
        if row in rows and not directive:
            lines[row] = remains[row].rstrip()
    return lines


def _whole_comments(lines: list[str], rows: set[int]) -> list[str]:
    """Remove the comments that dropping these rows would cut in two."""
    source, pieces, done, row = "\n".join(lines), [], 0, 0
    for match in _COMMENTS.finditer(source):
        row += source.count("\n", done, match.start())
        breaks = match[0].count("\n")
        cut = breaks and not rows.isdisjoint(range(row, row + breaks + 1))
        pieces += [source[done : match.start()], "\n" * breaks if cut else match[0]]
        done, row = match.end(), row + breaks
    return "".join([*pieces, source[done:]]).split("\n")
