"""Fixtures that run a test on every device present, and skip it for a backend that has none."""

import pytest

from reducelab.backends import BACKENDS, list_devices
from reducelab.catalogue.variants import builtin
from running import opened, usable

# The general fixtures leave out a backend that has only a few special kernels.
GENERAL = list(builtin("sum", "exact"))
DEVICE_FIXTURES = {
    "device": [name for name in GENERAL if not BACKENDS[name].on_host],
    "any_device": GENERAL,
    **{f"{name}_device": [name] for name in BACKENDS},
}


def pytest_generate_tests(metafunc):
    for fixture, backends in DEVICE_FIXTURES.items():
        if fixture in metafunc.fixturenames:
            if "opencl" in backends and not usable("opencl"):
                pytest.fail(f"The tests need an OpenCL device. {list_devices('opencl')[-1].reason}")
            found = [
                pytest.param((backend, position), id=f"{backend}-{info.kind}")
                for backend in backends
                for position, info in enumerate(usable(backend))
            ]
            if not found:
                skip = pytest.mark.skip(f"{backends[0]}: {list_devices(backends[0])[-1].reason}")
                found = [pytest.param(None, id=backends[0], marks=skip)]
            metafunc.parametrize(fixture, found, indirect=True)


def _open(request):
    return opened(*request.param)


globals().update({name: pytest.fixture(_open, name=name) for name in DEVICE_FIXTURES})
