"""One total from any number of processes. The float total changes with their number.

python examples/one_total.py
mpiexec -n 3 python examples/one_total.py
torchrun --nproc-per-node 3 examples/one_total.py
"""

import os
import sys

import numpy as np

import reducelab

SHARDS = 30
TERMS = int(sys.argv[1]) if len(sys.argv) > 1 else 10**6  # in each shard


def shard(number: int) -> np.ndarray:
    return np.random.default_rng(number).standard_normal(TERMS, np.float32)


if "RANK" in os.environ:  # under torchrun; the shards go to a GPU if there is one
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank, size, gpus = dist.get_rank(), dist.get_world_size(), torch.cuda.device_count()
    device = f"cuda:{rank % gpus}" if gpus else "cpu"
    mine = [torch.from_numpy(shard(k)).to(device) for k in range(rank, SHARDS, size)]
    plain = sum((x.sum() for x in mine), torch.zeros((), device=device))
    dist.all_reduce(plain)
else:
    from mpi4py.MPI import COMM_WORLD

    rank, size = COMM_WORLD.rank, COMM_WORLD.size
    mine = [shard(k) for k in range(rank, SHARDS, size)]
    plain = COMM_WORLD.allreduce(sum(x.sum() for x in mine))

total = reducelab.Accumulator("float32")
for x in mine:
    total.add(x)
total.all_reduce()

if rank == 0:
    print(f"processes: {size}  float: {float(plain):.9g}  exact: {float(total.result()):.9g}")
if "RANK" in os.environ:
    dist.destroy_process_group()
