"""The program that a checker watches. It runs one trial, on buffers of their exact size."""

import contextlib
import sys
from pathlib import Path

from reducelab.isolation.worker import Worker, WorkerLost


def run_watched(job: Path) -> None:
    """Leaves `right` or `wrong` in a file beside the job, if the kernel finishes."""
    import pickle

    import numpy as np

    from reducelab.backends import list_devices, open_device
    from reducelab.diagnose.rig import RUNNING, Rig, Trial
    from reducelab.diagnose.samples import make_arrays, true_cells
    from reducelab.isolation.worker import announce

    trial: Trial = pickle.loads(job.read_bytes())
    info = trial.device
    if info.backend == "opencl":
        info = next(each for each in list_devices("opencl") if "Oclgrind" in each.platform)
    device = open_device(info)
    if info.backend == "cuda":
        from reducelab.backends.cuda.device import bypass_pool

        bypass_pool()
    rig = Rig(device, trial.setup, trial.variant, padded=False)
    arrays = make_arrays(trial.setup, trial.data, trial.sample)
    rig.load(arrays)
    rig.clear()
    announce(RUNNING, trial.seconds)
    rig.launch()
    result = rig.finished(rig.fetch(), probing=True).astype(np.float64)
    right = not arrays or np.array_equal(result, true_cells(trial.setup, arrays))
    job.with_suffix(".end").write_text("right" if right else "wrong")


def main(job: Path) -> None:
    from reducelab.diagnose.checkers import watched  # the worker finds functions by their module

    with Worker() as worker:
        try:
            worker.call(watched.run_watched, job)
        except Exception as error:
            job.with_suffix(".why").write_text(str(error))
        else:
            with contextlib.suppress(WorkerLost):
                worker.call(sys.exit)  # a checker finishes its log when its subject exits


if __name__ == "__main__":
    main(Path(sys.argv[1]))
