"""The arguments of a call's launches in one piece of C memory, which a call fills at one stroke."""

import ctypes
import struct
from collections.abc import Sequence
from functools import partial

import numpy as np

from reducelab.api.prepared_launches import SIZES, PreparedLaunches, size_arguments
from reducelab.catalogue.exact.layout import Layout

LAYOUT_FIELDS = len(size_arguments(Layout())) - 2


def names_of(prepared: PreparedLaunches) -> tuple[str, ...]:
    """In the order that a frame is filled."""
    return "out", *prepared.roles, *prepared.scratch.parts, *prepared.grouping.parts, *SIZES


class Frame:
    """A 64-bit word for each name, except that a last "layout" has its fields. For one thread."""

    def __init__(self, names: Sequence[str], word: str = "i8") -> None:
        layout = f"{LAYOUT_FIELDS}{'i' if word == 'i4' else 'q'}" * ("layout" in names)
        packer = struct.Struct(f"{len(names) - bool(layout)}Q{layout}")
        self._names, self._memory = names, [ctypes.create_string_buffer(packer.size)]
        self.fill = partial(packer.pack_into, self._memory[0], 0)

    def address(self, arg: str | np.generic) -> int:
        """Of a named argument, or of a copy of a constant one."""
        if isinstance(arg, str):
            return ctypes.addressof(self._memory[0]) + 8 * self._names.index(arg)
        self._memory.append(ctypes.create_string_buffer(arg.tobytes(), max(8, arg.nbytes)))
        return ctypes.addressof(self._memory[-1])

    def word(self, arg: str | np.generic) -> ctypes.c_void_p:
        """To pass by value whatever the frame holds at the time."""
        return ctypes.c_void_p.from_address(self.address(arg))
