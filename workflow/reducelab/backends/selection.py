"""Choosing devices by the words in a config or on the command line."""

from collections.abc import Sequence

from reducelab.backends.protocol import DeviceInfo
from reducelab.catalogue.validation import unknown
from reducelab.errors import UserError

KEYWORDS = ("auto", "all", "gpu", "cpu")


def matches(device: DeviceInfo, word: str) -> bool:
    """A word is a kind, a backend, an id, `backend:number`, or a part of the model's name."""
    word = word.strip().lower()
    names = ("all", device.kind, device.backend, device.id, f"{device.backend}:{device.ordinal}")
    return word in names or (word not in KEYWORDS and word in device.name.lower())


def select(devices: Sequence[DeviceInfo], words: Sequence[str]) -> list[DeviceInfo]:
    """The usable devices of one backend that a word names. `auto` is its GPUs, or else its CPUs."""
    usable = [device for device in devices if device.status == "ok"]
    auto = "gpu" if any(device.kind == "gpu" for device in usable) else "cpu"
    words = [auto if word.lower() == "auto" else word for word in words]
    return [device for device in usable if any(matches(device, word) for word in words)]


def check_named(devices: Sequence[DeviceInfo], words: Sequence[str]) -> None:
    """Refuse a word that names no usable device."""
    usable = [device for device in devices if device.status == "ok"]
    for word in words:
        if word.lower() != "auto" and not any(matches(device, word) for device in usable):
            whys = dict.fromkeys(f" {d.reason}" for d in devices if d.reason and matches(d, word))
            names = [name for d in usable for name in (d.id, f"{d.backend}:{d.ordinal}")]
            if word.lower() in KEYWORDS or any(matches(d, word) for d in devices):
                raise UserError(f"no usable device is '{word}'.{''.join(whys)}")
            raise UserError(unknown("device", word, names))
