"""A sum in Triton: each program adds every so-manyth tile, and one more adds their totals."""

import torch
import triton
import triton.language as tl

MOST_PROGRAMS = 1024


@triton.jit  # type: ignore[untyped-decorator]
def add_tiles(x: tl.tensor, n: tl.tensor, totals: tl.tensor, BLOCK: tl.constexpr) -> None:
    total = tl.zeros([BLOCK], totals.dtype.element_ty)
    for start in range(tl.program_id(0).to(tl.int64) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = start + tl.arange(0, BLOCK)
        total += tl.load(x + at, mask=at < n, other=0.0).to(total.dtype)
    tl.store(totals + tl.program_id(0), tl.sum(total))


def reduce(x: torch.Tensor, BLOCK: int, num_warps: int) -> torch.Tensor:
    programs = max(1, min(triton.cdiv(len(x), BLOCK), MOST_PROGRAMS))
    totals = x.new_empty(programs, dtype=torch.promote_types(x.dtype, torch.float32))
    add_tiles[(programs,)](x, len(x), totals, BLOCK, num_warps=num_warps)
    return totals if programs == 1 else reduce(totals, MOST_PROGRAMS, num_warps)
