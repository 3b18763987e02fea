"""Finding and choosing devices."""

import subprocess
import sys
from copy import copy
from dataclasses import replace
from subprocess import PIPE
from types import SimpleNamespace

import numpy as np
import pytest

from reducelab.backends import list_devices, machine
from reducelab.backends.opencl import discovery
from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import check_named, select
from reducelab.errors import UserError
from running import environment, reducelab, usable

GPU = DeviceInfo("opencl", "NVIDIA H200", "gpu", ordinal=0, hardware="a")
CPU = DeviceInfo("opencl", "Some CPU", "cpu", ordinal=1, hardware="b")
BROKEN = DeviceInfo("cuda", "NVIDIA GPU", "gpu", "unusable", "Install the driver.")


def test_auto_takes_the_gpus_or_else_the_cpu():
    assert select([GPU, CPU], ["auto"]) == [GPU]
    assert select([BROKEN, CPU], ["auto"]) == [CPU]


@pytest.mark.parametrize("word", ["gpu", "H200", "opencl:0", GPU.id, GPU.id.upper()])
def test_a_device_has_several_names(word):
    assert select([GPU, CPU], [word]) == [GPU]


def test_asking_for_an_unusable_device_gives_its_reason():
    with pytest.raises(UserError, match=r"no usable device is 'gpu'.*Install the driver"):
        check_named([BROKEN, CPU], ["gpu"])


def plug_in(monkeypatch, folder, vendor):
    (folder / "slot").mkdir()
    (folder / "slot" / "vendor").write_text(f"{vendor}\n")
    (folder / "slot" / "class").write_text("0x030200\n")
    monkeypatch.setattr(machine, "PCI", folder)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.skipif(bool(usable("cuda")), reason="this machine's driver works")
def test_an_nvidia_gpu_with_no_driver_is_reported_by_both_backends(monkeypatch, tmp_path):
    plug_in(monkeypatch, tmp_path, "0x10de")
    reasons = [
        d.reason for b in ("cuda", "opencl") for d in list_devices(b) if d.status == "unusable"
    ]
    assert "Install the NVIDIA driver" in reasons[0]
    assert "nvidia.icd" in reasons[1]


def test_a_pocl_that_does_not_know_the_processor_is_named_and_never_chosen(monkeypatch):
    working = discovery._devices()
    old = SimpleNamespace(version="OpenCL 3.0 PoCL HSTR: pthread-x86_64-unknown-linux-gnu-generic")
    monkeypatch.setattr(machine, "gpu_vendors", set)
    expected = list_devices("opencl")
    monkeypatch.setattr(discovery, "_offered", lambda: [old, *working])
    assert select(list_devices("opencl"), ["all"]) == select(expected, ["all"])
    monkeypatch.setattr(discovery, "_offered", lambda: [old])
    (device,) = list_devices("opencl")
    assert device.status == "unusable"
    assert "pocl-opencl-icd" in device.reason


def test_one_gpu_has_one_identity_under_both_backends(cuda_device):
    seen_by_opencl = [info.hardware for info in usable("opencl") if info.kind == "gpu"]
    assert cuda_device.info.hardware in seen_by_opencl


def test_the_command_lists_each_device_once_and_respects_hidden_gpus():
    shown = reducelab("devices").stdout
    assert all(shown.count(info.id) == 1 for b in ("cuda", "opencl", "host") for info in usable(b))
    hidden = reducelab("devices", CUDA_VISIBLE_DEVICES="").stdout
    assert "CUDA_VISIBLE_DEVICES hides every GPU" in hidden
    assert "NVIDIA" not in hidden


def test_a_large_fill_sets_every_byte_and_no_more(opencl_device, monkeypatch):
    monkeypatch.setattr("reducelab.backends.opencl.device.LARGEST_DRIVER_FILL", 1000)
    device = copy(opencl_device)
    device.info = replace(device.info, limits=replace(device.info.limits, cpu=False))
    buffer = device.allocate(200_000)
    device.fill(buffer, 200_000, 1)
    device.fill(buffer, 100_003, 7)
    assert device.read(buffer, np.dtype("u1"), 200_000).tolist() == [7] * 100_003 + [1] * 99_997


def test_a_reader_that_stops_early_causes_no_traceback():
    command = [sys.executable, "-m", "reducelab", "devices"]
    with subprocess.Popen(command, env=environment(), stdout=PIPE, stderr=PIPE) as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 141)
