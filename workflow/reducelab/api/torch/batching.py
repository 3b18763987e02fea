"""The rule for `torch.vmap`: a batch is one more axis that is kept, or more bins."""

from collections.abc import Sequence
from typing import Any

import torch

from reducelab.api.reduction import Request, bad_index
from reducelab.api.torch.compute import reduction_for
from reducelab.api.torch.schemas import call


def batched(
    size: int,
    dims: Sequence[int | None],
    request: Request,
    tensors: Sequence[Any],
    bins: int | None,
    device: object,
) -> tuple[Any, int]:
    """The result, and which of its axes is the batch."""
    function, axis, keepdims, dtype = request
    first = [
        each.expand(size, *each.shape) if dim is None else each.movedim(dim, 0)
        for each, dim in zip(tensors[:2], dims, strict=False)
    ]
    samples = [each.new_empty(()).expand(each.shape[1:]) for each in first]
    r = reduction_for(request, samples, bins)
    if bins is None:
        shapes = [
            r.shape if axis is None else (1,) * (len(r.shape) - each.dim()) + tuple(each.shape)
            for each in samples
        ]
        factors = [each.reshape(size, *shape) for each, shape in zip(first, shapes, strict=True)]
        return call(
            (function, tuple(k + 1 for k in r.axes), keepdims, dtype), factors, None, device
        ), 0
    row, by_rows = r.out_shape[1:], ("segment_sum", None, False, dtype)
    values = first[0].reshape(size, r.terms, *row)
    if dims[1] is None:
        shared = values.movedim(0, 1), tensors[1].reshape(-1), *tensors[2:]
        return call(request if tensors[2:] else by_rows, shared, bins, device), 1
    index = first[1].reshape(size, r.terms)
    starts = torch.arange(size, device=index.device)[:, None] * bins
    index = torch.where((index >= 0) & (index < bins), index + starts, -1)
    try:
        totals = call(by_rows, (values.flatten(0, 1), index.flatten()), size * bins, device)
    except IndexError:
        raise bad_index(bins) from None  # of one sample, and not of the batch
    return totals.reshape(size, bins, *row), 0
