"""The wall time of tuning one CUDA kernel over 200 settings, beside Kernel Tuner, and the winners.

    pip install kernel_tuner && python benchmarks/tuning.py

Each tuner is a process of its own, with empty caches. Both winners are then timed in turns.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

N = 2**26
SPACE = {
    "BLOCK": [64, 128, 256, 512, 1024],
    "BLOCKS": [128, 256, 512, 1024, 2048],
    "UNROLL": [1, 2, 4, 8],
    "WIDTH": [1, 4],
}
SOURCE = """
struct __align__(4 * WIDTH) Vector { float at[WIDTH]; };

extern "C" __global__ void add_all(const float *x, size_t n, float *total)
{
    const size_t threads = size_t(BLOCKS) * BLOCK, me = size_t(blockIdx.x) * BLOCK + threadIdx.x;
    float mine = 0;
    for (size_t first = me; first < n / WIDTH; first += UNROLL * threads) {
        Vector some[UNROLL] = {};
        for (int k = 0; k < UNROLL; k++)
            if (first + k * threads < n / WIDTH) some[k] = ((const Vector *)x)[first + k * threads];
        for (int k = 0; k < UNROLL * WIDTH; k++) mine += some[k / WIDTH].at[k % WIDTH];
    }
    if (me < n % WIDTH) mine += x[n - 1 - me];
    __shared__ float warps[32];
    for (int apart = 16; apart; apart /= 2) mine += __shfl_down_sync(~0u, mine, apart);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = mine;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    mine = threadIdx.x < BLOCK / 32 ? warps[threadIdx.x] : 0;
    for (int apart = 16; apart; apart /= 2) mine += __shfl_down_sync(~0u, mine, apart);
    if (threadIdx.x == 0) atomicAdd(total, mine);
}
"""
KERNEL_TUNER = """
import json, sys, numpy, kernel_tuner
source, space = open("mine/kernel.cu").read(), json.loads(sys.argv[1])
x = numpy.load("x.npy")
results, _ = kernel_tuner.tune_kernel(
    "add_all", source, "BLOCKS", [x, numpy.uint64(x.size), numpy.zeros(1, "f4")], space,
    grid_div_x=[], block_size_names=["BLOCK"], lang="cupy", quiet=True,
)
best = min(results, key=lambda result: result["time"])
json.dump({name: best[name] for name in space}, open("winner.json", "w"))
"""


def run_in_new_folder(folder: Path, data: Path, command: list[str]) -> float:
    manifest = {
        "op": "sum",
        "dtypes": ["float32"],
        "parameters": SPACE,
        "block": "BLOCK",
        "grid": "BLOCKS",
        "out": {"clear": "always"},
        "stages": [{"kernel": "add_all", "args": ["x", "n", "out"]}],
    }
    experiment = {"name": "tune", "measure": "time", "variants": "mine", "datasets": "x.npy"}
    config = {"kernels": "mine", "backends": "cuda", "architectures": [], "experiments": experiment}
    (folder / "mine").mkdir(parents=True)
    (folder / "mine" / "kernel.cu").write_text(SOURCE)
    (folder / "mine" / "kernel.yaml").write_text(yaml.safe_dump(manifest))
    (folder / "tune.yaml").write_text(yaml.safe_dump(config))
    (folder / "x.npy").symlink_to(data)
    caches = dict.fromkeys(("XDG_CACHE_HOME", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"), str(folder))
    began = time.perf_counter()
    subprocess.run([sys.executable, *command], cwd=folder, env=os.environ | caches, check=True)
    return time.perf_counter() - began


def microseconds(data: Path, settings: list[dict[str, Any]]) -> list[float]:
    import cupy

    x, total = cupy.load(data), cupy.zeros(1, "f4")
    flags = [tuple(f"-D{name}={value}" for name, value in each.items()) for each in settings]
    kernels = [cupy.RawKernel(SOURCE, "add_all", each) for each in flags]
    samples = np.zeros((100, len(settings)))
    for turn, k in np.ndindex(samples.shape):
        launch = ((settings[k]["BLOCKS"],), (settings[k]["BLOCK"],), (x, np.uint64(N), total))
        for _ in range(3):  # the device is still busy with these when the timed one is queued
            kernels[k](*launch)
        start = cupy.cuda.Stream.null.record()
        kernels[k](*launch)
        (stop := cupy.cuda.Stream.null.record()).synchronize()
        samples[turn, k] = 1e3 * cupy.cuda.get_elapsed_time(start, stop)
    return list(np.median(samples, axis=0))


def main(scratch: Path) -> None:
    np.save(data := scratch / "x.npy", np.random.default_rng(0).standard_normal(N, "f4"))
    theirs = ["-c", KERNEL_TUNER, json.dumps(SPACE)]
    seconds = {"Kernel Tuner": run_in_new_folder(scratch / "theirs", data, theirs)}
    winners = [json.loads((scratch / "theirs" / "winner.json").read_text())]
    for cores in ("1", "8"):
        ours = ["-m", "reducelab", "run", "--configfile", "tune.yaml", "--cores", cores]
        seconds[f"reducelab --cores {cores}"] = run_in_new_folder(scratch / cores, data, ours)
        rows = pd.read_parquet(scratch / cores / "results" / "tables" / "timings.parquet")
        rows = rows.query("experiment == 'tune' and variant == 'mine'").sort_values("median_us")
        winners.append(json.loads(rows.parameters.iloc[0]))
    timed = zip(seconds.items(), winners, microseconds(data, winners), strict=True)
    for (name, wall), winner, time_us in timed:
        print(f"{name:<22}{wall:6.1f} s   {time_us:7.2f} us with {winner}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
