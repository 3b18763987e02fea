"""A module's __device__ and __constant__ variables, as they are before any launch."""

import re

import numpy as np

from reducelab.diagnose.simulator.launch import Buffer
from reducelab.diagnose.simulator.operations import WIDTHS
from reducelab.diagnose.simulator.ptx import Module, Symbol, demangled, literal, malformed
from reducelab.errors import Unsupported

# A recorded program has its device memory here too, so this is an address that a process can map.
FIRST_ADDRESS = 2**45
GAP = 2**24
MOST_BYTES = 2**32
VARIABLES = ("global", "const")  # their spaces


def following(address: int, nbytes: int) -> int:
    """Where the next buffer may start, far enough on that an overrun does not reach it."""
    return address + (nbytes // GAP + 2) * GAP


def addresses(module: Module) -> dict[Symbol, int]:
    found, address = {}, FIRST_ADDRESS
    for symbol in module.scope.symbols.values():
        if symbol.space in VARIABLES:
            if symbol.nbytes > MOST_BYTES:
                raise Unsupported(f"{demangled(symbol.name)} is too large for the simulator")
            found[symbol], address = address, following(address, symbol.nbytes)
    return found


def variables(module: Module) -> tuple[Buffer, ...]:
    places = addresses(module)
    by_name = {symbol.name: address for symbol, address in places.items()}
    buffers = []
    for symbol, address in places.items():
        data = np.zeros(symbol.nbytes, np.uint8)
        try:
            words = re.findall(r"[^{},]+", "".join(symbol.initial.split()))
            values = np.array([_value(word, symbol.type, by_name) for word in words], np.uint64)
            initial = values.astype(f"u{WIDTHS[symbol.type] // 8}").view(np.uint8)
            data[: initial.size] = initial
        except (ValueError, TypeError, KeyError, OverflowError):
            raise malformed(f"{symbol.name} = {symbol.initial}") from None
        unset = np.zeros(data.size, np.uint8)
        buffers.append(Buffer(demangled(symbol.name), data, unset, address=address))
    return tuple(buffers)


def _value(word: str, type_: str, addresses: dict[str, int]) -> int:
    """A number, an address, or in a packed struct one byte of an address: 0xFF00(x)."""
    if byte := re.fullmatch(r"0xFF((?:00){0,7})\((.*)\)", word):
        return _value(byte[2], type_, addresses) >> 4 * len(byte[1])
    if pointer := re.fullmatch(r"(?:generic\()?([A-Za-z_$][\w$]*)\)?(?:\+(\d+))?", word):
        return addresses.get(pointer[1], 0) + int(pointer[2] or 0)  # calls by pointer are refused
    return literal(word, type_)
