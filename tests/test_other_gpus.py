"""Discovery on machines that we do not have. Their OpenCL devices are stand-ins."""

import os
import platform
from types import SimpleNamespace

import pytest

from reducelab.backends import list_devices, machine
from reducelab.backends.cuda import discovery as cuda
from reducelab.backends.opencl import discovery
from reducelab.backends.selection import select
from reducelab.hashing import digest
from reducelab.sweep.jobs.measure import _keep_to_allocation

VENDOR_IDS = {name: number for number, name in machine.GPU_VENDORS.items()}
RANDOM = bytes(range(1, 17))


def at_bus(bus):
    """As Mesa makes a UUID: the PCI domain, bus, device and function, in 32 bits each."""
    return bytes([0, 0, 0, 0, bus]).ljust(16, b"\0")


def card(vendor, uuid=RANDOM, name="Card", kind=discovery.cl.device_type.GPU):
    nvidia = " cl_nv_device_attribute_query" if vendor == "NVIDIA" else ""
    return SimpleNamespace(
        name=f"{vendor} {name}",
        vendor_id=VENDOR_IDS.get(vendor, 0),
        uuid=uuid,
        type=kind,
        extensions=("cl_khr_device_uuid" if uuid else "") + nvidia,
        **dict.fromkeys(("version", "driver_version", "opencl_c_version"), "1.2"),
        **dict.fromkeys(("compute_capability_major_nv", "compute_capability_minor_nv"), 7),
        **dict.fromkeys(("max_compute_units", "max_work_group_size", "local_mem_size"), 64),
        **dict.fromkeys(("global_mem_size", "global_mem_cache_size"), 2**20),
    )


@pytest.fixture
def listed(monkeypatch):
    monkeypatch.setattr(os, "environ", {**os.environ, "CUDA_VISIBLE_DEVICES": "0"})
    monkeypatch.setattr(discovery, "_uuid", lambda device: device.uuid)

    def listed(*platforms, node="one", plugged_in=()):
        drivers = []
        for cards in platforms:
            driver = SimpleNamespace(name="Driver", version="1.2", get_devices=cards.copy)
            driver._get_cl_version = lambda: (1, 2)
            drivers.append(driver)
            for each in cards:
                each.platform = driver
        monkeypatch.setattr(discovery.cl, "get_platforms", lambda: drivers)
        monkeypatch.setattr(platform, "node", lambda: node)
        monkeypatch.setattr(machine, "gpu_vendors", lambda: set(plugged_in))
        return list_devices("opencl")

    return listed


@pytest.mark.parametrize(
    ("vendor", "uuids"),
    [
        ("AMD", [at_bus(3), at_bus(4)]),
        ("Intel", [b"\x86\x80\xa0\x56\x08\0\0\0" + at_bus(bus)[4:12] for bus in (3, 4)]),
        ("Intel", [bytes(16)] * 2),
        ("AMD", [None] * 2),
    ],
)
def test_identical_cards_have_their_own_ids_within_and_between_machines(listed, vendor, uuids):
    cards = [card(vendor, uuid) for uuid in uuids]
    here, there = listed(cards), listed(cards, node="two")
    assert len({info.id for info in here + there}) == 4
    assert select(here, [here[1].id]) == [here[1]]
    assert listed(cards) == here


def test_an_nvidia_card_keeps_its_stored_id_in_any_machine(listed):
    for uuid, stored in ((RANDOM, RANDOM), (RANDOM[:9] + bytes(7), RANDOM[:9])):
        for node in ("one", "two"):
            (info,) = listed([card("NVIDIA", uuid)], node=node)
            assert info.hardware == cuda.nvidia_hardware(uuid) == digest(stored.hex())


def test_nvidia_cards_whose_uuids_begin_with_zero_are_told_apart(listed):
    one, other = listed([card("NVIDIA", b"\0" + RANDOM[k : k + 15]) for k in (0, 1)])
    assert one.id != other.id


def test_the_drivers_uuid_is_the_one_that_cupy_cuts_short(cuda_device):
    import cupy

    ordinal = cuda_device.info.ordinal
    seen = cupy.cuda.runtime.getDeviceProperties(ordinal)["uuid"]
    assert cuda._uuid(ordinal).partition(b"\0")[0] == seen[:16].partition(b"\0")[0]


def test_a_platform_listed_twice_counts_once_but_its_namesake_counts_too(listed):
    arc, iris = card("Intel", at_bus(3), "Arc"), card("Intel", at_bus(1), "Iris")
    assert [info.name for info in listed([arc], [arc], [iris])] == ["Intel Arc", "Intel Iris"]


@pytest.mark.parametrize(("vendor", "driver"), [("AMD", "radeonsi"), ("Intel", "iris")])
def test_the_advice_on_rusticl_says_how_to_enable_it(listed, vendor, driver):
    (info,) = listed([], plugged_in=[vendor])
    assert info.status == "unusable"
    assert f"RUSTICL_ENABLE={driver}" in info.reason


def test_a_cpu_job_sees_no_gpu_of_any_vendor_and_misses_none(listed):
    cpu = card("Some", name="CPU", kind=discovery.cl.device_type.CPU)
    devices = [*map(card, ("NVIDIA", "AMD", "Intel", "Other")), cpu]
    target = SimpleNamespace(queue=SimpleNamespace(cpus=2))
    _keep_to_allocation(SimpleNamespace(gpus=1, target=target))
    assert len(listed(devices)) == 5
    _keep_to_allocation(SimpleNamespace(gpus=0, target=target))
    assert [(d.kind, d.ordinal) for d in listed(devices, plugged_in=VENDOR_IDS)] == [("cpu", 0)]
    assert [info.status for info in list_devices("cuda")] == ["absent"]


def test_cudas_own_setting_hides_only_nvidias_cards(listed):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    found = listed([card("NVIDIA"), card("AMD")], plugged_in=["NVIDIA", "AMD"])
    assert [info.name for info in found] == ["AMD Card"]
