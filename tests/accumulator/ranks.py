"""What each process of test_processes.py does. The first 1, 2, 3 and 5 each make a group."""

import itertools
import multiprocessing
import sys
from datetime import timedelta

import numpy as np
import pytest

import reducelab
from reducelab import Accumulator

SIZES = (1, 2, 3, 5)
CUTS = [0, 1, 1, 700, 731]  # the second shard is empty


def terms(dtype):
    """Columns that cancel, and that hold an infinity, both infinities far apart, and a NaN."""
    rng = np.random.default_rng(0)
    x = np.ldexp(rng.normal(size=(1001, 7)), rng.integers(-60, 60, (1001, 7))).astype(dtype)
    x[501:, 1] = -x[:500, 1]
    x[0, 2], x[720, 3], x[900, 5] = np.inf, -np.inf, np.nan
    x[0, 4], x[-1, 4] = np.inf, -np.inf
    return x


def same(got, wanted):
    got, wanted = (a.detach().cpu().numpy() if hasattr(a, "cpu") else a for a in (got, wanted))
    got = got.get() if hasattr(got, "get") else got
    assert (got.dtype, got.shape, got.tobytes()) == (wanted.dtype, wanted.shape, wanted.tobytes())


def check_group(group, rank, size, send):
    for dtype, columns in itertools.product(("float32", "float64"), (slice(None), 0)):
        x = terms(dtype)[:, columns]
        total, mine = Accumulator(dtype, x.shape[1:]), np.split(x, CUTS[1:size])[rank]
        if mine.size:
            total.add(send(mine.copy()))
        total.all_reduce(group)
        same(total.result(), reducelab.sum(x, 0))
        same(total.mean(), reducelab.mean(x, 0))
    if size == 1:
        return
    for odd in (Accumulator("bfloat16"), Accumulator("float32", 3)):
        with pytest.raises(ValueError, match="the accumulators differ"):
            (Accumulator("float32") if rank else odd).all_reduce(group)
    full = Accumulator("float32").add(1)
    for _ in range(62):
        full += full
    with pytest.raises(OverflowError):
        full.all_reduce(group)
    assert full.result() == 2.0**62


def check_dtensor(mesh, placements):
    import torch
    from torch.distributed.tensor import distribute_tensor

    whole = torch.from_numpy(terms("float32")).to(mesh.device_type)
    x = distribute_tensor(whole, mesh, placements, src_data_rank=None).requires_grad_()
    for function, axis, keepdims in [
        (reducelab.sum, 0, False),
        (reducelab.mean, 0, True),
        (reducelab.sum, -1, True),
        (reducelab.mean, None, False),
    ]:
        plain = whole.clone().requires_grad_()
        wanted = function(plain, axis, keepdims=keepdims, dtype=torch.float64)
        got = function(x, axis, keepdims=keepdims, dtype=torch.float64).full_tensor()
        same(got, wanted)
        weights = torch.arange(1.0, got.numel() + 1).reshape(got.shape).to(got)
        (gradient,) = torch.autograd.grad(got, x, weights)
        same(gradient.full_tensor(), *torch.autograd.grad(wanted, plain, weights))
    # The derivative of the gradient, with respect to the weights, is the sum once more.
    totals = reducelab.sum(x, 0)
    weights = torch.ones_like(totals).requires_grad_()
    (gradient,) = torch.autograd.grad(totals, x, weights, create_graph=True)
    (again,) = torch.autograd.grad(gradient, weights, x.detach())
    same(again.full_tensor(), reducelab.sum(whole, 0))


def torch_rank(rank, world, backend, device, store):
    import torch
    import torch.distributed as dist
    from torch.distributed.tensor import DeviceMesh, DTensor, Partial, Replicate, Shard

    def send(x):
        return torch.from_numpy(x).to(device)

    torch.set_num_threads(1)
    dist.init_process_group(backend, f"file://{store}", timedelta(seconds=60), world, rank)
    check_group(None, rank, world, send)
    if device == "cuda":
        import cupy

        check_group(None, rank, world, cupy.asarray)
        check_group(None, rank, world, send if rank else np.asarray)
    # gloo cannot gather a GPU's tensors, as full_tensor must.
    meshed = (backend, device) != ("gloo", "cuda")
    for size in (size for size in SIZES if size <= world):
        group = dist.new_group(list(range(size)))
        if rank < size:
            check_group(group, rank, size, send)
        for placement in (Shard(0), Shard(1), Replicate()) if rank < size and meshed else ():
            check_dtensor(DeviceMesh.from_group(group, device), [placement])
    if world >= 4 and meshed:
        mesh = DeviceMesh(device, [[0, 1], [2, 3]])
        if rank < 4:
            check_dtensor(mesh, [Shard(0), Shard(1)])
            check_dtensor(mesh, [Shard(0), Shard(0)])
            partial = DTensor.from_local(torch.ones(3), mesh, [Partial(), Shard(0)])
            assert reducelab.sum(partial).full_tensor() == 12
    dist.barrier()
    dist.destroy_process_group()


def over_torch(world, backend, device, store):
    import torch.distributed.tensor  # noqa: F401  # once, and not in each process

    for dtype in ("float32", "float64"):  # compiled once, too
        Accumulator(dtype).add(1).mean(), reducelab.sum(np.ones(1, dtype))
    fork = multiprocessing.get_context("fork")
    ranks = [
        fork.Process(target=torch_rank, args=(rank, int(world), backend, device, store))
        for rank in range(int(world))
    ]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    assert not any(process.exitcode for process in ranks)


def over_mpi():
    from mpi4py.MPI import COMM_WORLD, UNDEFINED

    rank = COMM_WORLD.rank
    assert COMM_WORLD.size == 5
    for size in SIZES:
        group = COMM_WORLD.Split(0 if rank < size else UNDEFINED) if size < 5 else None
        if rank < size:
            check_group(group, rank, size, np.asarray)


if __name__ == "__main__":
    {"torch": over_torch, "mpi": over_mpi}[sys.argv[1]](*sys.argv[2:])
