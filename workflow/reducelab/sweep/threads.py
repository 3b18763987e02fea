"""How many of Snakemake's cores a measuring job takes, which decides what runs beside it."""

from functools import cache

from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import select
from reducelab.isolation.worker import Worker
from reducelab.measure.supervisor import find_devices
from reducelab.sweep.plan import Job


def for_measuring(job: Job, cores: int) -> int:
    """All of them, if it measures the CPU. A GPU is guarded by its lock, so there one will do, and
    the next jobs start up meanwhile, which takes about as long as measuring."""
    return cores if cores == 1 or _measures_a_cpu(job) else 1


def _measures_a_cpu(job: Job) -> bool:
    if job.backend == "opencl":
        return any(device.kind == "cpu" for device in select(_opencl_devices(), job.target.devices))
    return job.backend == "host"


@cache
def _opencl_devices() -> list[DeviceInfo]:
    with Worker() as worker:
        return find_devices(worker, "opencl")
