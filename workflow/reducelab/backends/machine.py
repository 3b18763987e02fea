"""What the operating system says about this machine, with no driver loaded."""

import os
import platform
import re
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from reducelab.hashing import digest

GPU_VENDORS = {0x10DE: "NVIDIA", 0x1002: "AMD", 0x8086: "Intel"}
HIDE_GPUS = "REDUCELAB_HIDE_GPUS"
PCI = Path("/sys/bus/pci/devices")
NVIDIA_NODES = (Path("/dev/nvidiactl"), Path("/proc/driver/nvidia/version"))


def gpu_vendors() -> set[str]:
    """The makers of the GPUs that are plugged in, whether or not a driver serves them."""
    found = {"NVIDIA"} if any(node.exists() for node in NVIDIA_NODES) else set()
    for slot in PCI.glob("*"):
        vendor = int((slot / "vendor").read_text(), 16)
        if (slot / "class").read_text().startswith("0x03") and vendor in GPU_VENDORS:
            found.add(GPU_VENDORS[vendor])
    return found


def hide_gpus() -> None:
    """Keep this process and its children off every GPU. Call it before any driver is loaded."""
    # OpenCL has no such setting that all vendors obey, so its discovery reads one of ours.
    os.environ.update({"CUDA_VISIBLE_DEVICES": "", HIDE_GPUS: "1"})


def gpus_hidden(vendor: str | None) -> bool:
    by_cuda = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    return HIDE_GPUS in os.environ or (vendor == "NVIDIA" and by_cuda)


def executables(name: str) -> list[Path]:
    """Every program of this name on the PATH, in its order."""
    found = (shutil.which(name, path=folder) for folder in os.get_exec_path())
    return [Path(each) for each in dict.fromkeys(found) if each]


def stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """What tells one installed program from another, without running it."""
    real = dict.fromkeys(file.resolve() for file in files if file.is_file())
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in real]


@cache
def cpu_name() -> str:
    model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def cpu_hardware() -> str:
    return digest(platform.node(), cpu_name(), os.cpu_count())


def cpu_cache_bytes() -> int:
    """The largest cache, times the number of copies that the cores have between them."""
    caches = {
        (
            int(size.read_text().strip().removesuffix("K")),
            (size.parent / "shared_cpu_list").read_text(),
        )
        for size in Path("/sys/devices/system/cpu").glob("cpu*/cache/index*/size")
    }
    sizes = [kib for kib, _ in caches]
    return 1024 * max(sizes) * sizes.count(max(sizes)) if sizes else 0


def cores() -> int:
    return len(os.sched_getaffinity(0))
