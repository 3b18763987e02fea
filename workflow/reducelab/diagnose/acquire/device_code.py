"""A whole CUDA program cut down to what NVRTC can compile, with every line in its place."""

import re
from pathlib import Path

from reducelab.catalogue.launch import Build
from reducelab.catalogue.sources import Source
from reducelab.diagnose.acquire.source import INCLUDE
from reducelab.diagnose.acquire.syntax import Item, Unit, text, words
from reducelab.diagnose.options import Options

HELPERS = Path(__file__).parents[1] / "kernels"

DEVICE_HEADERS = re.compile(
    r"cuda_(fp16|bf16|fp8|pipeline)\.h|cooperative_groups|cub/(block|warp|thread|util_)|cuda/"
    r"|nv/|mma\.h|cuComplex\.h|math_constants\.h"
)
DEVICE_NAMESPACES = {"cooperative_groups", "cub", "cuda", "nvcuda"}
# NVRTC lacks the host's headers. Their stand-ins are slow to compile, so each waits for its use.
STAND_INS = {
    r"\b__half|\bhalf2?\s*[*&\w]": "#include <cuda_fp16.h>",
    r"\b__nv_bfloat16": "#include <cuda_bf16.h>",
    r"\b(U?INT|U?L?LONG)_M(AX|IN)\b": "#include <cuda/std/climits>",
    r"\b(FLT|DBL)_": "#include <cuda/std/cfloat>",
    r"thrust::plus": "#include <cuda/std/functional>\nnamespace thrust { using cuda::std::plus; }",
    r"\bcub\b": "#include <cub/block/block_load.cuh>\n#include <cub/block/block_reduce.cuh>",
    r"\bstd::": "#include <cuda/std/cstddef>\nnamespace std { using namespace cuda::std; }",
    r"\bstd::u?int": "#include <cuda/std/cstdint>",
    r"\bstd::(?!\w+_t\b)": "#include <cuda/std/cmath>\n#include <cuda/std/type_traits>",
    r"\bnumeric_limits": "#include <cuda/std/limits>",
}
_COMMENTS = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)


def helper(name: str, **defines: str) -> str:
    """One of our own pieces of device code, with the macros that it is written in."""
    lines = [f"#define {macro} {value}" for macro, value in defines.items()]
    return "\n".join([*lines, f'#line 1 "{name}"', (HELPERS / name).read_text(encoding="utf-8")])


def build_of(unit: Unit, kernels: list[Item], names: list[str], options: Options) -> Build:
    """`names` have their template arguments, which may bring in more of the file."""
    code, flags = "\n".join(unit.program.lines), options.flags
    if unit.backend == "cuda":
        code = _device_code(unit, kernels, " ".join(names))
        # nvcc lets device code use constexpr functions and constants that are not marked for it.
        flags = ("--device-as-default-execution-space", *flags)
    return Build(Source(code, ((options.file.name, code),)), tuple(names), flags=flags)


def _device_code(unit: Unit, kernels: list[Item], names: str) -> str:
    """It keeps its macros, so that `__CUDA_ARCH__` still decides."""
    roots = [*kernels, *(item for item in unit.items if _always_kept(unit, item))]
    kept = unit.reachable(roots, re.findall(r"\w+", names))
    used = "\n".join([names, *(text(item.whole) for item in kept)])
    lines = _without(unit, [item for item in unit.items if item not in kept])
    headers = [header for use, header in STAND_INS.items() if re.search(use, used)]
    headers = [each for each in headers if not ("fp16" in each and unit.named["half"])]
    return "\n".join([*headers, helper("prelude.cuh"), *(_header(line, used) for line in lines)])


def _always_kept(unit: Unit, item: Item) -> bool:
    spelt = words(item.whole)
    if item.node.type == "using_declaration" and "namespace" in spelt:
        own = {name for each in unit.items for name in each.scope}
        return bool(spelt & (DEVICE_NAMESPACES | own))
    if item.node.type == "ERROR":  # for the compiler to explain
        return bool(spelt & {"__global__", "__device__"})
    return "__device__" in item.heading and item.is_function


def _header(line: str, used: str) -> str:
    if not (match := INCLUDE.match(line)):
        return line
    library = re.split(r"[/.]", match[1])[0]
    needless = library in ("cub", "cooperative_groups") and library not in used  # and slow
    return f"#include <{match[1]}>" if DEVICE_HEADERS.match(match[1]) and not needless else ""


def _without(unit: Unit, dropped: list[Item]) -> list[str]:
    """A line that held dropped code is left with what else it held, expanded."""
    rest, rows = bytearray(unit.source), set[int]()
    for item in dropped:
        start, stop = item.whole.byte_range
        rest[start:stop] = re.sub(rb"[^\n]", b" ", unit.source[start:stop])
        rows |= set(range(item.whole.start_point[0], item.whole.end_point[0] + 1))
    remains = rest.decode(errors="replace").split("\n")
    # A comment of several lines is removed, or dropping one of them might cut it in two.
    whole = _COMMENTS.sub(lambda m: "\n" * m[0].count("\n") or m[0], "\n".join(unit.program.lines))
    lines, continued = whole.split("\n"), False
    for row, line in enumerate(lines):
        directive = continued or line.lstrip().startswith("#")
        continued = directive and line.rstrip().endswith("\\")
        if row in rows and not directive:
            lines[row] = remains[row].rstrip()
    return lines
