"""Which atomics and which variants each architecture has."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from reducelab.report import words
from reducelab.report.blocks import BAD, BLANK, FAINT, GOOD, MIXED, Content, Entry, Line, Table
from reducelab.report.findings import Findings
from reducelab.report.frames import DTYPES, OPS, group, place

Row = dict[str, Any]


def view(found: Findings) -> Content:
    rows = _best(found.architectures)
    # Every sweep notes what its OpenCL devices have, whether it asked the question or not.
    asked = any(row["basis"] == "compiled" for row in rows) or (found.cells.question == 5).any()
    if not (rows and asked):
        return {}
    anchors = {(each.op, each.variant): each.anchor for each in found.sources}
    for row in rows:
        anchor, name = anchors.get((row["op"], row["variant"])), f"`{row['variant']}`"
        row["name"] = words.link(name, anchor) if anchor else name
    cuda = [row for row in rows if row["backend"] == "cuda"]
    bare = [row for row in cuda if row["op"] == "atomic"]
    compiled = [row["toolkit"] for row in cuda if row["basis"] == "compiled"]
    explained = (row for row in rows if row["reason"])
    usual = max(sorted(set(compiled)), key=compiled.count, default="")
    return {
        "toolkit": usual if any(map(_was_compiled, cuda)) else "",
        "findings": list(_findings(bare)),
        "system_scope": _system_scope(bare),
        "atomics": _matrix(bare, usual),
        "opencl": _matrix([row for row in rows if row["backend"] != "cuda"], ""),
        "variants": _matrix([row for row in cuda if row["op"] != "atomic"], usual),
        "messages": list(
            group(explained, lambda r: (r["toolkit"], words.gist(r["reason"]))).items()
        ),
    }


def _was_compiled(row: Row) -> bool:
    return bool(row["basis"] == "compiled" and row["status"] != "not-testable")


def _number(arch: str) -> int:
    found = re.fullmatch(r"sm_(\d+)\w?", arch)
    return int(found[1]) if found else 10**6


def _subject(row: Row) -> tuple[str, str, str]:
    return row["op"], row["variant"], row["dtype"]


def _best(rows: Sequence[Row]) -> list[Row]:
    """One row a cell: a test before a manual, and known machine code before unknown.

    Among equals the toolkit that tested most wins, so that a matrix comes from one where it can.
    """
    tested = group((row for row in rows if row["status"] != "not-testable"), lambda r: r["toolkit"])

    def merit(row: Row) -> tuple[object, ...]:
        known = "unknown" not in (row["global_atomic"], row["shared_atomic"])
        reach = len(tested.get(row["toolkit"], ()))
        return row["status"] != "not-testable", row["basis"] != "documentation", known, reach

    cells = group(rows, lambda row: (row["backend"], *_subject(row), row["arch"]))
    return sorted(
        (max(same, key=merit) for same in cells.values()),
        key=lambda row: (
            place(row["op"], ("atomic", *OPS)),
            row["variant"],
            place(row["dtype"], DTYPES),
            _number(row["arch"]),
            row["arch"],
        ),
    )


def _entry(row: Row, usual: str) -> Entry:
    notes = []
    if row["basis"] == "documentation":
        notes.append("documentation")
    elif usual and row["toolkit"] != usual:
        notes.append(row["toolkit"])
    if row["status"] == "not-testable":
        return Entry("not testable", tone=FAINT, note=", ".join(["with this toolkit", *notes]))
    if row["status"] != "ok":
        return Entry("✗ no", tone=BAD, note=", ".join(notes) or None)
    overall, shared = row["global_atomic"], row["shared_atomic"]
    if shared and shared != overall:
        notes.insert(0, f"shared: {shared}")
    if row["registers"] and row["op"] != "atomic":
        notes.append(f"{row['registers']} reg.")
    text = {"native": "✓ native", "loop": "↻ loop"}.get(overall, "✓ yes")
    return Entry(text, tone=MIXED if overall == "loop" else GOOD, note=", ".join(notes) or None)


def _matrix(rows: Sequence[Row], usual: str) -> Table:
    archs = sorted({row["arch"] for row in rows}, key=lambda arch: (_number(arch), arch))
    body: list[Line] = []
    for (op, _, dtype), same in group(rows, _subject).items():
        cells = {row["arch"]: _entry(row, usual) for row in same}
        name = Entry(same[0]["name"], note=dtype if op == "atomic" else f"{op}, {dtype}")
        body.append([name, *(cells.get(arch, BLANK) for arch in archs)])
    return Table(["Variant", *archs], body)


def _since(rows: Sequence[Row]) -> str:
    """Where support begins among `rows`, which are one atomic's, oldest first."""
    first = next((row for row in rows if row["status"] == "ok"), None)
    if first is None:
        refused = any(map(_was_compiled, rows))
        return "is on none of the targets tested" if refused else "was not compiled here"
    if first["basis"] == "documentation":
        return f"exists from {first['arch']} (by the documentation)"
    before = rows[: rows.index(first)]
    if before and before[-1]["status"] == "unsupported":
        return f"compiles from {first['arch']}"
    return f"compiles for {first['arch']}, the oldest target tested"


def _findings(bare: Sequence[Row]) -> Iterator[str]:
    for (_, variant, dtype), rows in group(bare, _subject).items():
        if variant == "atomic_add" and "float" in dtype:
            loops = [row["arch"] for row in rows if row["global_atomic"] == "loop"]
            native = [row["arch"] for row in rows if row["global_atomic"] == "native"]
            text = f"`atomicAdd` on {dtype} {_since(rows)}."
            if loops:
                text += f" In global memory it is a retry loop on {words.listing(loops)}"
                text += f", and native on {words.listing(native)}." if native else "."
            elif native:
                text += " In global memory it is native wherever the machine code was read."
            yield text


def _system_scope(bare: Sequence[Row]) -> str | None:
    rows = [row for row in bare if _subject(row) == ("atomic", "atomic_system", "float32")]
    if not rows:
        return None
    text = f"Here `atomicAdd_system` on float32 {_since(rows)}."
    refused = [r for r in rows if r["status"] == "unsupported" and r["basis"] == "compiled"]
    if refused and (reason := refused[-1]["reason"]):
        text += f" For {refused[-1]['arch']} the compiler says: `{words.gist(reason)}`"
    return text
