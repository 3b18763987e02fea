"""Writing a checked kernel as a folder that a sweep can take."""

import re
from pathlib import Path
from typing import Any

import yaml

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import load_folder
from reducelab.diagnose.acquire.device_code import helper
from reducelab.diagnose.acquire.types import spell
from reducelab.diagnose.findings import Report
from reducelab.diagnose.plan import Argument, Stage, dtype_of, held_as
from reducelab.diagnose.probes.formula import Formula
from reducelab.diagnose.probes.host_duties import needs_clearing
from reducelab.diagnose.verdict import Evidence
from reducelab.errors import UserError
from reducelab.files import write_text

HEADER = "# Written by `reducelab check --save`.\n"
SCRATCH = "2 * max(n, grid * block) + 4096"


def check_folder(folder: Path) -> None:
    """Refuse to write over anything but an earlier save."""
    manifest = folder / "kernel.yaml"
    free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not free and not (manifest.is_file() and manifest.read_bytes().startswith(HEADER.encode())):
        raise UserError(f"--save {folder}: it exists, and is neither empty nor an earlier save.")


def save(evidence: Evidence, folder: Path, report: Report) -> None:
    plan, formula = evidence.plan, evidence.meant
    structs = any("." in each.name for stage in plan.stages for each in stage.arguments)
    held = all(plan.dtypes[k].lstrip("u") == held_as(plan.dtypes[k]) for k in plan.inputs)
    flat = held and evidence.subject.n == plan.n and not (structs or plan.extents or evidence.stop)
    if not (formula and formula.plain and formula.layout != "rows" and flat):
        report.note("--save", None, "a sweep takes a plain sum, dot or scatter-add of its dtypes")
        return
    manifest, code = _manifest(formula, report)
    text = yaml.safe_dump(manifest, sort_keys=False, default_flow_style=None, width=100)
    try:
        for record in BACKENDS.values():
            (folder / f"kernel{record.suffix}").unlink(missing_ok=True)
        write_text(folder / f"kernel{BACKENDS[plan.backend].suffix}", code)
        write_text(folder / "kernel.yaml", HEADER + text)
    except OSError as error:
        raise UserError(f"--save {folder}: {error.strerror}.") from None
    load_folder(folder)
    report.saved = str(folder)


def _manifest(formula: Formula, report: Report) -> tuple[dict[str, Any], str]:
    """And the source, with any kernels of ours that it names."""
    plan, code = formula.subject.plan, [formula.subject.plan.build.source.text]
    names = {formula.holder: "out"} | formula.roles
    scratch = {name: each.type for name, each in plan.buffers.items() if name not in names}
    names |= {name: f"scratch_{k}" for k, name in enumerate(scratch)}
    stages = [_stage(formula, stage, names) for stage in plan.stages]
    if variables := [name for name in plan.traits.variables if name in plan.written]:
        clearing = " ".join(f"memset((void *)&{k}, 0, sizeof {k});" for k in variables)
        code.append(f"__global__ void rl_reset() {{ {clearing} }}")
        stages.insert(0, {"kernel": "rl_reset", "args": [], "block": 1, "grid": 1})
    copies = {"one": "1", "last": "1", "thread": "grid * block"}.get(formula.layout, "grid")
    if collected := formula.holder in formula.roles or formula.holder not in plan.buffers:
        stages.append(_collector(formula, f"({copies}) * bins" if formula.index else copies, code))
    span = max(plan.n // max(plan.grid, 1), 1)
    rule = {"that": f"n % {span} == 0", "reason": f"needs a multiple of {span:,} elements"}
    if not re.search(r"\bn\b", str(plan.first.grid)):
        rule = {"that": f"n == {plan.n}", "reason": f"is written for n = {plan.n:,}"}
    out = {"clear": "always" if not collected and needs_clearing(formula) else "once"}
    manifest = {
        "about": f"{plan.first.kernel}, from {report.file}."
        + " It had a bug." * bool(report.faults),
        "op": formula.op,
        "dtypes": [held_as(plan.dtypes[formula.factors[0]])],
        "accumulator": held_as(formula.dtype),
        "flags": list(plan.build.flags),
        "block": _sizes(plan.first.block),
        "fixed_block": True,
        "grid": _sizes(plan.first.grid),
        "overwrites_input": report.launch.get("overwrites_input"),
        "out": out if copies == "1" else out | {"partials": copies},
        "buffers": {
            names[k]: {
                "type": each.dtype,
                "count": f"{each.lanes} * ({SCRATCH})",
                "clear": "always",
            }
            for k, each in scratch.items()
        },
        "stages": stages,
        "requires": [rule] * (not plan.first.takes_length),
    }
    return {key: value for key, value in manifest.items() if value}, "\n".join(code)


def _stage(formula: Formula, stage: Stage, names: dict[str, str]) -> dict[str, Any]:
    def entry(each: Argument) -> object:
        value = each.value or "0"
        value = value if stage.length == "n" else re.sub(r"\bn\b", f"({stage.length})", value)
        others = (
            {"local": value} if each.kind == "local" else {"scalar": value, "type": each.type.dtype}
        )
        return names[each.value] if each.kind == "buffer" else others

    plan, args = formula.subject.plan, list(map(entry, stage.arguments))
    if stage.shared not in (None, "0") and plan.backend == "cuda":
        more = f"ceil(bins / {plan.bins})" if formula.index and not plan.stated("shared") else "1"
        args.append({"local": f"{more} * ({stage.shared})"})
    shape = {} if stage is plan.first else {"block": _sizes(stage.block), "grid": 1}
    return {"kernel": stage.cast + stage.kernel, "args": args, **shape}


def _collector(formula: Formula, cells: str, code: list[str]) -> dict[str, Any]:
    """The stage that copies an answer from the input or a variable to where a sweep looks."""
    backend, in_input = formula.subject.plan.backend, formula.holder in formula.roles
    cell = formula.dtype if backend == "cuda" else f"int{8 * dtype_of(formula.dtype).itemsize}"
    macros = {
        "RL_CELL": spell(cell, backend),
        "RL_SOURCE": "from" if in_input else f"&{formula.holder}",
    }
    code.append(helper(f"collect{BACKENDS[backend].suffix}", **macros))
    start = "max(n - 1, 0)" if formula.layout == "last" else "0"
    stride = "block * ceil(n / max(1, grid * block))" if formula.layout == "heads" else "1"
    scalars = [{"scalar": k, "type": "uint64"} for k in (start, stride, "n" if in_input else cells)]
    return {"kernel": "rl_collect", "args": ["x", "out", *scalars], "block": 1, "grid": cells}


def _sizes(sizes: tuple[int, ...] | tuple[str, ...]) -> object:
    listed = [int(size) if str(size).isdigit() else size for size in sizes]
    return listed[0] if len(listed) == 1 else listed
