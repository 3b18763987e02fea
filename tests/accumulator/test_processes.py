"""Real processes on this machine, with uneven shards: gloo, NCCL, MPI and a Dask cluster."""

import os
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import reducelab
from accumulator import ranks
from api.arrays import needs_gpu, needs_torch, run_script
from running import environment

EXAMPLE = Path(__file__).parents[2] / "examples" / "one_total.py"
MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
needs_mpi = pytest.mark.skipif(not (MPIEXEC and find_spec("mpi4py")), reason="needs mpi4py")
needs_dask = pytest.mark.skipif(not find_spec("distributed"), reason="needs dask[distributed]")
LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "UCX_TLS": "self,sm",
    "OMP_NUM_THREADS": "1",
    # Open MPI, in a container with few cores.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def run(*command):
    words, env = list(map(str, command)), environment(**LOOPBACK)
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@needs_torch
@pytest.mark.parametrize(
    ("world", "backend", "kind"),
    [
        (5, "gloo", "cpu"),
        pytest.param(3, "gloo", "cuda", marks=needs_gpu),
        pytest.param(1, "nccl", "cuda", marks=needs_gpu),
    ],
)
def test_all_reduce_and_dtensors_over_torch(world, backend, kind, tmp_path):
    run(sys.executable, ranks.__file__, "torch", world, backend, kind, tmp_path / "store")


@pytest.mark.slow
@needs_mpi
def test_all_reduce_over_mpi():
    run(MPIEXEC, "-n", 5, sys.executable, "-m", "mpi4py", ranks.__file__, "mpi")


def test_all_reduce_with_no_engine_is_refused():
    script = """if 1:
        import pytest, reducelab, sys
        with pytest.raises(RuntimeError, match="init_process_group"):
            reducelab.Accumulator("float32").all_reduce()
        print({"torch", "mpi4py", "dask", "cupy", "pyopencl"} & set(sys.modules))"""
    assert run_script(script) == "set()"


@pytest.mark.slow
@needs_dask
def test_a_dask_cluster_gives_the_same_bits_as_it_grows():
    import dask.array as da
    from distributed import Client, LocalCluster

    x = ranks.terms("float32")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        for size in ranks.SIZES:
            cluster.scale(size)
            client.wait_for_workers(size, timeout=60)
            shards = np.split(x, ranks.CUTS[1:size])
            workers = client.nthreads()
            held = [client.scatter(s, w, hash=False) for s, w in zip(shards, workers, strict=True)]
            blocks = [
                da.from_delayed(f, s.shape, x.dtype) for f, s in zip(held, shards, strict=True)
            ]
            for function in (reducelab.sum, reducelab.mean):
                ranks.same(function(da.concatenate(blocks), 0).compute(), function(x, 0))


@needs_dask
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2), -1, ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_a_dask_array_stays_lazy_and_has_the_bits_of_the_whole(axis, keepdims):
    import dask.array as da

    x = ranks.terms("float32")[:, :2].reshape(77, 13, 2)
    for function in (reducelab.sum, reducelab.mean):
        lazy = function(da.from_array(x, (9, (5, 0, 8), 2)), axis, keepdims=keepdims, dtype=float)
        wanted = function(x, axis, keepdims=keepdims, dtype=float)
        assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, wanted.shape, wanted.dtype)
        ranks.same(lazy.compute(scheduler="sync"), wanted)


@needs_dask
def test_a_dask_array_of_unknown_length_has_a_mean():
    import dask.array as da

    x = ranks.terms("float64")[:, 0]
    lazy = da.from_array(x, 100)
    ranks.same(reducelab.mean(lazy[lazy > 0]).compute(), reducelab.mean(x[x > 0]))


@needs_dask
def test_what_a_dask_array_cannot_do_is_refused_and_not_gathered():
    import dask.array as da

    x = da.ones(4, chunks=2)
    for mistake, message in [
        (lambda: reducelab.dot(x, x), "only sum and mean"),
        (lambda: reducelab.sum(x > 0), "not bool"),
        (lambda: reducelab.Segments(x.astype(int), 2), "one piece"),
        (lambda: reducelab.Accumulator(x.dtype).add(x), "no single chunk"),
    ]:
        with pytest.raises(TypeError, match=message):
            mistake()
    with pytest.raises(ValueError, match="no device="):
        reducelab.sum(x, device="host")


def example_total():
    shards = [np.random.default_rng(k).standard_normal(1000, np.float32) for k in range(30)]
    return f"exact: {float(reducelab.sum(np.stack(shards))):.9g}\n"


@pytest.mark.slow
@needs_mpi
def test_the_example_under_mpi():
    assert run(MPIEXEC, "-n", 3, sys.executable, EXAMPLE, 1000).endswith(example_total())


@pytest.mark.slow
@needs_torch
def test_the_example_under_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as free:
        where = "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *where
    assert run(*torchrun, EXAMPLE, 1000).endswith(example_total())
