"""Adding arrays of int64 across processes, with the engine that the program already runs."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

# It may overwrite its array, which is NumPy's, CuPy's or torch's. It gives that kind or NumPy's.
Collective = Callable[[Any], Any]


def collective_of(group: Any) -> Collective:
    dist, mpi = sys.modules.get("torch.distributed"), sys.modules.get("mpi4py.MPI")
    in_torch = bool(dist and dist.is_available() and dist.is_initialized())
    if group is None and not (in_torch or mpi):
        raise RuntimeError(
            "all_reduce found no other processes: call torch.distributed.init_process_group, "
            "or pass an mpi4py communicator"
        )
    if dist and in_torch and (group is None or isinstance(group, dist.ProcessGroup)):
        return partial(_over_torch, dist, group)
    if mpi and (group is None or isinstance(group, mpi.Intracomm)):
        return partial(_over_mpi, mpi, mpi.COMM_WORLD if group is None else group)
    raise TypeError(
        "group must be a torch.distributed group that this process is in, or an mpi4py "
        f"intracommunicator, not {group!r}"
    )


def _over_torch(dist: Any, group: Any, array: Any) -> Any:
    import torch

    tensor = array if isinstance(array, torch.Tensor) else torch.from_dlpack(array)
    kinds = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    sent = tensor if tensor.device.type in kinds else tensor.to(kinds[0])
    dist.all_reduce(sent, dist.ReduceOp.SUM, group)
    if sent is not tensor or tensor.is_cpu:
        return sent.cpu().numpy()
    return tensor if tensor is array else sys.modules["cupy"].from_dlpack(tensor)


def _over_mpi(mpi: Any, communicator: Any, array: Any) -> Any:
    """Through the host, as not every MPI can read a GPU's memory."""
    if not isinstance(array, np.ndarray):
        array = array.cpu().numpy() if hasattr(array, "cpu") else array.get()
    communicator.Allreduce(mpi.IN_PLACE, [array, mpi.INT64_T], mpi.SUM)
    return array
