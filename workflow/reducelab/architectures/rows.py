"""The rows of the architecture matrix. None of them needs a GPU."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reducelab.architectures import machine_code
from reducelab.architectures.machine_code import GENERIC, GLOBAL, SHARED, atomic_form
from reducelab.architectures.subjects import Subject
from reducelab.backends import machine
from reducelab.backends.cuda import nvrtc
from reducelab.catalogue.atomics import atomic_kinds
from reducelab.errors import CompileError

Row = dict[str, Any]


def compiled_rows(subjects: Sequence[Subject], arch: str) -> list[Row]:
    toolkit, obstacle = _toolkit(arch)
    rows, kernels = [], []
    for subject in subjects:
        row: Row = {key: getattr(subject, key) for key in ("op", "variant", "dtype", "source_hash")}
        row |= {"backend": "cuda", "toolkit": toolkit, "arch": arch, "basis": "compiled"}
        rows.append(row)
        if obstacle or not subject.builds:
            row |= {"status": "not-testable", "reason": obstacle or "its launch needs a larger GPU"}
            continue
        try:
            code, registers = _compile(subject, arch)
        except CompileError as error:
            row |= {"status": "unsupported", "reason": str(error)}
        else:
            row |= {"status": "ok", "registers": registers}
            kernels.append((row, code))
    listing = (
        machine_code.opcodes([c for _, code in kernels for _, c in code], arch) if kernels else None
    )
    remaining = iter(listing or ())
    for row, code in kernels:
        if listing is None:
            row["global_atomic"] = "unknown"
            row["shared_atomic"] = "unknown" if row["op"] != "atomic" or len(code) > 1 else None
        else:
            row |= _forms(row["op"], [(name, next(remaining)) for name, _ in code])
    return rows


def tools() -> object:
    """What this machine makes the rows with."""
    return _toolkit("")[0], machine.stamps(map(Path, machine_code.disassemblers()))


def _toolkit(arch: str) -> tuple[str, str | None]:
    """The toolkit's name, and why it cannot compile for `arch`, if it cannot."""
    try:
        toolkit = nvrtc.toolkit()
    except (ImportError, RuntimeError):
        return "none", "not testable with no toolkit: install the `cuda12` or `cuda13` extra"
    if arch in nvrtc.architectures():
        return toolkit, None
    return toolkit, f"not testable with this toolkit: {toolkit} does not target {arch}"


def _compile(subject: Subject, arch: str) -> tuple[list[tuple[str, bytes]], int]:
    """Each kernel's name and machine code, and the most registers that any of them uses."""
    code, registers = [], [0]
    for build in subject.builds:
        made = nvrtc.compile_cuda(replace(build, flags=(*build.flags, "--ptxas-options=-v")), arch)
        code += [(name, machine_code.kernel_code(made.code, s)) for name, s in made.symbols.items()]
        registers += map(int, re.findall(r"Used (\d+) registers", made.log))
    return code, max(registers)


def _forms(op: str, kernels: Sequence[tuple[str, set[str]]]) -> Row:
    # An instruction on a generic address may serve either memory; a bare atomic's kernel tells.
    if op == "atomic":
        used = dict(kernels)
        return {
            "global_atomic": atomic_form(used["in_global"], GLOBAL, GENERIC),
            "shared_atomic": atomic_form(used.get("in_shared", set()), SHARED, GENERIC),
        }
    everything = {opcode for _, opcodes in kernels for opcode in opcodes}
    stores_shared = any(opcode.startswith("STS") for opcode in everything)
    in_doubt = "unknown" if stores_shared and atomic_form(everything, GENERIC) else None
    return {
        "global_atomic": atomic_form(everything, GLOBAL + GENERIC),
        "shared_atomic": atomic_form(everything, SHARED) or in_doubt,
    }


def documented_rows() -> Iterator[Row]:
    """Fermi, which no current compiler targets."""
    for kind, details in atomic_kinds().items():
        for dtype in details["dtypes"]:
            yield {
                "backend": "cuda",
                "toolkit": "documentation",
                "op": "atomic",
                "variant": kind,
                "dtype": dtype,
                "arch": "sm_20",
                "basis": "documentation",
                "status": "ok" if dtype in details.get("fermi", []) else "unsupported",
                "reason": "By NVIDIA's CUDA programming guide; no current compiler targets Fermi.",
            }
