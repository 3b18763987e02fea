"""Running a variant on arrays, and running the real commands."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import yaml

from reducelab.backends import list_devices, open_device
from reducelab.backends.operation import Request, make_operation
from reducelab.catalogue.launch import Shape
from reducelab.catalogue.variants import builtin
from reducelab.layout import PACKAGE, ROOT
from reducelab.measure.results import finish_partials
from reducelab.ops.problem import Problem


@cache
def usable(backend):
    return [info for info in list_devices(backend) if info.status == "ok"]


opened = cache(lambda backend, position: open_device(usable(backend)[position]))


def prepare(device, op, name, arrays, bins=None, shape=None, result_dtype=None):
    """A shipped variant (or a Variant), ready to run on `arrays`, which are by role."""
    variant = builtin(op, name)[device.info.backend] if isinstance(name, str) else name
    buffers = {}
    for role, array in arrays.items():
        buffers[role] = device.allocate(array.nbytes)
        device.write(buffers[role], array)
    index_dtype = arrays["index"].dtype.name if "index" in arrays else None
    problem = Problem(op, arrays["x"].dtype.name, arrays["x"].size, bins, index_dtype, result_dtype)
    operation = make_operation(Request(device, variant, problem, buffers, shape or Shape()))
    if variant.finished_on_host:
        partials = operation.fetch
        return replace(operation, fetch=lambda: finish_partials(partials(), problem.cells))
    return operation


def numpy_result(problem, arrays):
    """A sum along an axis or of rows into bins, flat, by NumPy in the dtype of x."""
    x = arrays["x"].reshape(problem.array_shape("x"))
    if "index" not in arrays:
        return x.sum(problem.axis).reshape(-1)
    totals = np.zeros(problem.shape, x.dtype)
    np.add.at(totals, arrays["index"], x)
    return totals.reshape(-1)


def total(device, name, values, dtype="float32"):
    return prepare(device, "sum", name, {"x": np.array(values, dtype)}).run()[0]


def environment(first=PACKAGE.parent, /, **variables):
    """With a folder at the front of Python's path."""
    path = [str(first), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(path), **variables}


def reducelab(*words, cwd=None, **variables):
    command = [sys.executable, "-m", "reducelab", *map(str, words)]
    env = environment(**variables)
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def snakemake_command(folder, config, *words, root=ROOT, cores=1):
    (folder / "mine.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "snakemake", *words, "-s", root / "Snakefile"]
    return [*command, "--configfile", "mine.yaml", "--cores", str(cores)]


def snakemake(folder, config, *words, root=ROOT, cores=1, **variables):
    """Real Snakemake on a checkout that is not installed. Its two streams are joined."""
    return subprocess.run(
        snakemake_command(folder, config, *words, root=root, cores=cores),
        cwd=folder,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def table(folder, name):
    return pd.read_parquet(folder / "results" / "tables" / f"{name}.parquet")
