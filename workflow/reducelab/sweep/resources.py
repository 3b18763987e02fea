"""What a job asks of Slurm: its place in the queue, and memory and time to suit its work.

The estimates are generous bounds. One that falls short costs only the experiment under way.
"""

import math
import shlex
from collections.abc import Iterable, Sequence

from reducelab.backends import BACKENDS
from reducelab.ops.inputs import Input
from reducelab.sweep.plan import Job, Step
from reducelab.sweep.targets import Queue

# By Snakemake's names. One that is None is not passed on.
Resources = dict[str, int | str | None]

MEGABYTE = 2**20
BASE_MB = 3072  # the interpreters, a driver, a compiler, and a few chunks of input
BASE_MINUTES = 10
BYTES_PER_BIN = 128  # for its exact answer, and for the results that are held against it
ORACLE_BYTES = 2**29  # the most that the long integers of many bins take at once
INPUT_BYTES_PER_SECOND = 2e7
SLOWEST_ELEMENTS_PER_SECOND = 1e6
COMPILE_SECONDS = 3
MARGIN = 2


def request(queue: Queue, *, minutes: int, memory_mb: int, cpus: int, gpus: int = 0) -> Resources:
    """The figures that the config gives override those worked out."""
    extra, model = list(queue.sbatch), queue.gpu_model if gpus else None
    if model and "-" in model:
        # The plugin's gpu_model takes no hyphen, though Slurm's names often have one.
        extra += [f"--gpus-per-node={model}:{gpus}"]
        model, gpus = None, 0
    return {
        "slurm_partition": queue.partition,
        "slurm_account": queue.account,
        "qos": queue.qos,
        "constraint": queue.constraint,
        "gpu": gpus or None,
        "gpu_model": model,
        "nodes": 1,
        "cpus_per_task": queue.cpus or cpus,
        "runtime": queue.minutes or minutes,
        "mem_mb": queue.memory_mb or memory_mb,
        "slurm_extra": shlex.join(extra) or None,
    }


def for_measuring(job: Job) -> Resources:
    queue, gpus = job.target.queue, job.gpus
    # A CPU holds the whole input, and a library on it may make copies.
    held = (
        _bins_bytes(data) + (3 * data.nbytes if _reaches_cpu(step, data) else _file_bytes(data))
        for step in job.steps
        for data in step.experiment.inputs
    )
    seconds = sum(map(_measuring_seconds, job.steps)) * max(gpus, 1)
    return request(queue, minutes=_minutes(seconds), memory_mb=_memory(held), cpus=2, gpus=gpus)


def for_answers(queue: Queue, inputs: Sequence[Input]) -> Resources:
    seconds = sum(data.nbytes for data in inputs) / INPUT_BYTES_PER_SECOND
    held = (_bins_bytes(data) + _file_bytes(data) for data in inputs)
    return request(queue, minutes=_minutes(seconds), memory_mb=_memory(held), cpus=1)


def for_other_work(queue: Queue) -> Resources:
    return request(queue, minutes=3 * BASE_MINUTES, memory_mb=4096, cpus=1)


NAMES = tuple(for_other_work(Queue()))


def _minutes(seconds: float) -> int:
    return BASE_MINUTES + math.ceil(MARGIN * seconds / 60)


def _memory(held: Iterable[int]) -> int:
    return BASE_MB + math.ceil(max(held, default=0) / MEGABYTE)


def _reaches_cpu(step: Step, data: Input) -> bool:
    return data.n <= step.experiment.settings.cpu_max_n


def _bins_bytes(data: Input) -> int:
    return BYTES_PER_BIN * data.problem.cells + min(ORACLE_BYTES, 1024 * data.problem.cells)


def _file_bytes(data: Input) -> int:
    """A compressed or text file may be read whole. Generated data comes in chunks."""
    return 2 * sum(data.problem.input_bytes()[role] for role in data.files)


def _measuring_seconds(step: Step) -> float:
    """As if every cell spent its whole budget."""
    experiment, variants = step.experiment, step.experiment.variants[step.backend]
    settings, measures = experiment.settings, experiment.measures
    # A budget for each cache, and for each of three launch shapes.
    budgets = [settings.cell_seconds] * len(settings.caches) * ("time" in measures)
    budgets += [settings.repeat_seconds] * 3 * ("determinism" in measures)
    runs = 4 + 3 * len(budgets) + 6 * settings.steps * ("simulation" in measures)
    spaces = experiment.spaces.get(step.backend, {}).values()
    tried = sum(min(space.size, settings.max_settings) for space in spaces)
    seconds = float(COMPILE_SECONDS * (sum(map(len, variants.values())) + tried * len(variants)))
    for data in experiment.inputs:
        run = min(settings.run_seconds, data.n / SLOWEST_ELEMENTS_PER_SECOND)
        seconds += data.nbytes / INPUT_BYTES_PER_SECOND
        seconds += (len(variants.get(data.dtype, ())) + tried) * (runs * run + sum(budgets))
    return seconds * (1 + len(settings.build_for) * BACKENDS[step.backend].older_targets)
