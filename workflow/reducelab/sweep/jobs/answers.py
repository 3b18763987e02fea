"""The oracle's job: every exact answer, for all devices, so that no GPU waits for one."""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from reducelab.backends import machine
from reducelab.measure.answers import stored_answer
from reducelab.ops.inputs import Input
from reducelab.sweep import store
from reducelab.sweep.console import progress
from reducelab.sweep.jobs import Spec, write_receipt
from reducelab.sweep.plan import Plan

MOST_THREADS, MOST_CELLS = 4, 2**17


def run(spec: Spec, args: Namespace) -> None:
    files = {data: store.answer_file(data) for data in Plan(spec["config"]).answered_inputs}
    missing = [data for data, file in files.items() if not file.exists()]
    missing.sort(key=lambda data: -data.nbytes)

    def solve(data: Input) -> None:
        stored_answer(data, files[data])

    # Many bins take much memory, which a second thread would double.
    few_bins = all(data.problem.cells <= MOST_CELLS for data in missing)
    with ThreadPoolExecutor(min(machine.cores(), MOST_THREADS) if few_bins else 1) as pool:
        list(progress("Exact answers", pool.map(solve, missing), len(missing)))
    write_receipt(args, files.values())
