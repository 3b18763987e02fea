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
from reducelab.diagnose.plan import Argument, Plan, Stage, dtype_of, held_as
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
        raise UserError(
            f"--save {folder}: it exists, and is not an empty folder or an earlier save."
        )


def save(plan: Plan, evidence: Evidence, clears: bool, folder: Path, report: Report) -> None:
    subject, formula, every = (
        evidence.subject,
        evidence.formula,
        [a for s in plan.stages for a in s.arguments],
    )
    if not (
        subject and formula and evidence.judged and formula.plain and formula.layout != "rows"
        and subject.n == plan.n and not plan.extents and not any("." in a.name for a in every)
        and all(subject.dtypes[k].lstrip("u") == held_as(subject.dtypes[k]) for k in subject.inputs)
    ):  # fmt: skip
        why = "a sweep takes a plain sum, dot product or scatter-add of one of its dtypes"
        report.note("--save", None, why)
        return
    result, code = subject.dtypes[formula.holder], [plan.build.source.text]
    names = dict(zip(formula.factors, "xy", strict=False))
    names |= {formula.index: "index"} if formula.index else {}
    collected = formula.holder in names or formula.holder not in plan.buffers
    names = {formula.holder: "out"} | names
    copies = {"one": "1", "last": "1", "thread": "grid * block"}.get(formula.layout, "grid")
    buffers: dict[str, Any] = {}

    def entry(stage: Stage, each: Argument) -> object:
        value = (
            re.sub(r"\bn\b", f"({stage.length})", each.value) if stage.length != "n" else each.value
        )
        if each.kind != "buffer":
            return (
                {"local": value}
                if each.kind == "local"
                else {"scalar": value, "type": each.type.dtype}
            )
        if each.value not in names:
            names[each.value] = name = f"scratch_{len(buffers)}"
            buffers[name] = {
                "type": each.type.dtype,
                "count": f"{each.type.lanes} * ({SCRATCH})",
                "clear": "always",
            }
        return names[each.value]

    more = f"ceil(bins / {plan.bins})" if formula.index and not plan.stated("shared") else "1"
    stages: list[dict[str, Any]] = []
    if written := [name for name in plan.variables if name in plan.roles]:
        clearing = " ".join(f"memset((void *)&{k}, 0, sizeof {k});" for k in written)
        code.append(f"__global__ void rl_reset() {{ {clearing} }}")
        stages.append({"kernel": "rl_reset", "args": [], "block": 1, "grid": 1})
    for stage in plan.stages:
        shared = (
            [{"local": f"{more} * ({stage.shared})"}]
            if stage.shared and plan.backend == "cuda"
            else []
        )
        shape = {} if stage is plan.first else {"block": _sizes(stage.block), "grid": 1}
        stages.append(
            {
                "kernel": stage.cast + stage.kernel,
                "args": [*(entry(stage, a) for a in stage.arguments), *shared],
                **shape,
            }
        )
    if collected:
        cell = result if plan.backend == "cuda" else f"int{8 * dtype_of(result).itemsize}"
        source = "from" if formula.holder in plan.buffers else f"&{formula.holder}"
        code.append(
            helper(
                f"collect{BACKENDS[plan.backend].suffix}",
                RL_CELL=spell(cell, plan.backend),
                RL_SOURCE=source,
            )
        )
        start = "max(n - 1, 0)" if formula.layout == "last" else "0"
        stride = "block * ceil(n / max(1, grid * block))" if formula.layout == "heads" else "1"
        cells = f"({copies}) * bins" if formula.index else copies
        scalars = [
            {"scalar": k, "type": "uint64"}
            for k in (start, stride, "n" if source == "from" else cells)
        ]
        stages.append(
            {"kernel": "rl_collect", "args": ["x", "out", *scalars], "block": 1, "grid": cells}
        )
    span = max(plan.n // max(plan.grid, 1), 1)
    rule = {"that": f"n % {span} == 0", "reason": f"needs a multiple of {span:,} elements"}
    if not re.search(r"\bn\b", str(plan.first.grid)):
        rule = {"that": f"n == {plan.n}", "reason": f"is written for n = {plan.n:,}"}
    out = {"clear": "always" if clears and not collected else "once"}
    manifest = {
        "about": f"{plan.first.kernel}, from {report.file}.",
        "op": formula.op,
        "dtypes": [held_as(subject.dtypes[formula.factors[0]])],
        "accumulator": held_as(result),
        "flags": list(plan.build.flags),
        "block": _sizes(plan.first.block),
        "fixed_block": True,
        "grid": _sizes(plan.first.grid),
        "overwrites_input": report.launch.get("overwrites_input"),
        "out": out if copies == "1" else out | {"partials": copies},
        "buffers": buffers,
        "stages": stages,
        "requires": [rule] * (not plan.first.takes_length),
        **({"role": "faulty", "cure": report.cure} if report.faults else {}),
    }
    manifest = {key: value for key, value in manifest.items() if value}
    text = yaml.safe_dump(manifest, sort_keys=False, default_flow_style=None, width=100)
    try:
        for backend, record in BACKENDS.items():
            if backend != plan.backend:
                (folder / f"kernel{record.suffix}").unlink(missing_ok=True)
        write_text(folder / f"kernel{BACKENDS[plan.backend].suffix}", "\n".join(code))
        write_text(folder / "kernel.yaml", HEADER + text)
    except OSError as error:
        raise UserError(f"--save {folder}: {error.strerror}.") from None
    load_folder(folder)
    report.saved = str(folder)


def _sizes(sizes: tuple[int, ...] | tuple[str, ...]) -> object:
    listed = [int(size) if str(size).isdigit() else size for size in sizes]
    return listed[0] if len(listed) == 1 else listed
