"""Whether a row of the result keeps its bits alone, in a larger batch, and at another position.

A launch that is fitted to the batch can add a row's terms in another order for each size of batch.
Such a variant repeats from run to run, and still gives a row an answer that depends on its company.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from reducelab.backends.protocol import Buffer
from reducelab.data.span import Chunk
from reducelab.errors import NotMeasured, OverBudget, Unsupported, UserError
from reducelab.isolation.worker import announce
from reducelab.measure.cell import Cell, Row
from reducelab.measure.group import Group
from reducelab.measure.memory import GuardedMemory
from reducelab.numerics.answer import Answer
from reducelab.numerics.dtypes import Array
from reducelab.ops import OPS

SPREAD, LARGEST = 12, 4  # how many rows are tried alone: evenly spread ones, and the largest
MOST_BYTES = 1 << 29  # of an input, which the host holds three times over

Batch = Sequence[range]  # of the input's own rows


def batch_rows(
    cells: Sequence[Cell], answer: Answer, group: Group, memory: GuardedMemory
) -> Iterator[Row]:
    """For each cell, a row of `determinism` for each way of placing the input's rows."""
    data, op = group.data, OPS[group.data.op]
    if not (cells and op.batched and group.other_shapes):
        return
    placings = _placings(op.result_rows(data.problem, answer.rounded("float64")))
    if data.nbytes > MOST_BYTES:
        error = OverBudget(f"other batches are tried on inputs of up to {MOST_BYTES >> 20} MiB")
        yield from (_refused(cell, name, error) for cell in cells for name in placings)
        return
    announce()
    arrays = data.arrays()
    usual = {cell: op.result_rows(data.problem, cell.run()) for cell in cells}
    # A bin alone has its own number of terms, which would cost these a compilation each.
    costly = {c for c in cells if op.indices and c.request.variant.manifest.get("each_size")}
    for name, batches in placings.items():
        differing: Counter[Cell] = Counter()
        refusals: dict[Cell, NotMeasured] = {}
        compared: Counter[Cell] = Counter()
        for k, batch in enumerate(batches):
            tried = {cell: rows for cell, rows in usual.items() if not (k and cell in costly)}
            compared.update(dict.fromkeys(tried, sum(map(len, batch))))
            with memory.checked():
                for cell, outcome in _differences(batch, tried, arrays, memory) if tried else ():
                    if isinstance(outcome, NotMeasured):
                        refusals[cell] = outcome
                    else:
                        differing[cell] += outcome
        for cell in cells:
            figures = {"distinct_results": 1 + bool(differing[cell]), "runs": compared[cell]}
            row = cell.row(shape="default", batch=name, varying_cells=differing[cell], **figures)
            yield _refused(cell, name, refusals[cell]) if cell in refusals else row


def _placings(exact: Array) -> dict[str, list[Batch]]:
    """An empty bin cannot differ, and under a skew few bins are crowded. So sizes choose too."""
    count, sizes = len(exact), np.nan_to_num(np.abs(exact).max(axis=1))
    filled = np.flatnonzero(sizes) if sizes.any() else np.arange(count)
    spread = filled[np.linspace(0, filled.size - 1, SPREAD).astype(int)]
    largest = filled[np.argsort(sizes[filled], kind="stable")[-LARGEST:]]
    cut = (count - 1) // 2 | 1  # odd, so that a row's alignment and its lane change
    placings: dict[str, list[Batch]] = {
        "alone": [[range(k, k + 1)] for k in np.union1d(spread, largest).tolist()],
        "larger": [[range(count), range(count), range(1)]],
        "moved": [[range(cut, count), range(cut)]],
    }
    return placings if count > 1 else {"larger": placings["larger"]}


def _differences(
    batch: Batch, usual: Mapping[Cell, Array], arrays: Chunk, memory: GuardedMemory
) -> Iterator[tuple[Cell, int | NotMeasured]]:
    """How many of the batch's rows each cell gives other bits than it did in the input itself."""
    announce()
    own = next(iter(usual)).request.problem
    op, members = OPS[own.op], np.concatenate(batch)
    problem, placed = op.rebatched(own, arrays, batch)
    inputs: dict[str, Buffer] = {}
    for cell, before in usual.items():
        try:
            for role in placed.keys() - inputs.keys():
                inputs[role] = memory.allocate(role, placed[role].nbytes)
                memory.device.write(inputs[role], placed[role])
            with memory.checked():
                request = replace(cell.request, problem=problem, inputs=inputs)
                other = replace(cell, request=request).reshaped(request.shape)
                after = op.result_rows(problem, other.run())
        except (NotMeasured, UserError) as error:
            yield cell, error if isinstance(error, NotMeasured) else Unsupported(str(error))
        else:
            yield cell, int((_bytes(after) != _bytes(before[members])).any(axis=1).sum())


def _bytes(rows: Array) -> Array:
    return np.ascontiguousarray(rows).view(np.uint8)


def _refused(cell: Cell, batch: str, error: NotMeasured) -> Row:
    why = {"status": error.status, "reason": str(error)}
    return {**cell.labels, "shape": "default", "batch": batch, **why}
