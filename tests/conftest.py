"""Fixtures that run a test on every device present."""

import pytest

from reducelab.backends import BACKENDS, list_devices
from running import opened, usable

DEVICE_FIXTURES = {
    "device": [name for name, backend in BACKENDS.items() if not backend.on_host],
    "any_device": list(BACKENDS),
    "cuda_device": ("cuda",),
    "opencl_device": ("opencl",),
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
            metafunc.parametrize(fixture, found, indirect=True)


def _open(request):
    return opened(*request.param)


device = pytest.fixture(_open, name="device")
any_device = pytest.fixture(_open, name="any_device")
cuda_device = pytest.fixture(_open, name="cuda_device")
opencl_device = pytest.fixture(_open, name="opencl_device")
