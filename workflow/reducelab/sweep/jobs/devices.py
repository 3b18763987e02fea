"""Print a hash of this machine's devices and drivers, and refuse a name that fits none of them."""

from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from reducelab.backends import list_devices
from reducelab.backends.selection import check_named
from reducelab.hashing import digest
from reducelab.sweep.jobs import Spec
from reducelab.sweep.keys import machine_key
from reducelab.sweep.targets import plan_targets


def run(spec: Spec, _: Namespace) -> None:
    targets = plan_targets(spec["config"]).values()
    backends = sorted({backend for target in targets for backend in target.backends})
    with ProcessPoolExecutor(
        max(1, len(backends)), get_context("fork")
    ) as drivers:  # each is slow to start
        found = dict(zip(backends, drivers.map(list_devices, backends), strict=True))
    for target in targets:
        if any(word.lower() not in ("auto", "all") for word in target.devices):
            check_named([d for backend in target.backends for d in found[backend]], target.devices)
    print(digest([machine_key(*each, any_card=False) for each in found.items()]))
