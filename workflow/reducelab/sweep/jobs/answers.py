"""The oracle's job: every exact answer, for all devices, so that no GPU waits for one."""

from argparse import Namespace

from reducelab.measure.answers import stored_answer
from reducelab.sweep import store
from reducelab.sweep.console import progress
from reducelab.sweep.jobs import Spec, write_receipt
from reducelab.sweep.plan import Plan


def run(spec: Spec, args: Namespace) -> None:
    files = {data: store.answer_file(data) for data in Plan(spec["config"]).answered_inputs}
    missing = [data for data, file in files.items() if not file.exists()]
    for data in progress("Exact answers", missing):
        stored_answer(data, files[data])
    write_receipt(args, files.values())
