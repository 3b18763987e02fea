"""A kernel as the engine runs it: steps on numbered registers, with every call inlined."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from reducelab.diagnose.simulator.ptx import Line, Symbol

# As in machine/state.h.
Kind = IntEnum(
    "Kind",
    "COMPUTE LOAD STORE ATOMIC BRANCH EXIT BARRIER FENCE SPECIAL SHUFFLE MATCH REDUCE TRAP LACK",
    start=0,
)
# What an access is for: see flow.py. A PEEK only steers; CLEAR, ACCUMULATE and BOUND (a minimum or
# maximum) are strong writes whose old value nobody reads.
Role = IntEnum("Role", "DATA SIGNAL PEEK CLEAR ACCUMULATE BOUND LOCK", start=0)
WEAK, VOLATILE, STRONG = range(3)

# Where generic addresses meet each space. Variables lie far apart, so that an overrun is seen.
WINDOWS = {"shared": 2**56, "local": 2**57}
APART = 2**20
RESERVED_SHARED, DYNAMIC_SHARED = APART, 2 * APART
PARAMETERS = 2**47
ZERO = -1  # the first constant


@dataclass(slots=True)
class Step:
    kind: int
    arithmetic: str = "mov"
    d: int = 0  # the result; nothing reads register 0
    p: int = 0  # whether a shuffle's source was in range
    a: int = ZERO  # operands, of which those below zero are constants
    b: int = ZERO
    c: int = ZERO
    e: int = ZERO  # the members of a collective
    guard: int = 0  # below zero if it is negated
    bits: int = 64
    is_signed: int = 0
    # Of a load: part of its word may be padding. An atomic: it flushes subnormals. A branch: it can
    # go round a barrier. A fence: 1 release, 2 acquire. A barrier: 1 aligned, 2 arrive and go on.
    mode: int = 0
    rounding: int = 0  # to nearest, to zero, down, up
    offset: int = 0  # from an address; the target of a branch
    window: int = 0  # what makes its address a generic one
    align: int = 1
    strength: int = WEAK
    device_scope: int = 1
    role: int = Role.DATA
    statement: int = 0


class Statement(NamedTuple):
    opcode: str
    line: Line


@dataclass
class Code:
    steps: list[Step] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    # Each constant's operand. Names and variables get their values from the launch.
    constants: dict[int | str | Symbol, int] = field(default_factory=lambda: {0: ZERO})
    addresses: dict[Symbol, int] = field(default_factory=dict)  # generic, of all but global ones
    registers: int = 1

    def constant(self, value: int | str | Symbol) -> int:
        key = value % 2**64 if isinstance(value, int) else value
        return self.constants.setdefault(key, -1 - len(self.constants))

    def register(self) -> int:
        self.registers += 1
        return self.registers - 1


def width(type_: str) -> int:
    """In bits. Raises ValueError for a type that no register here holds."""
    if type_ == "pred":
        return 1
    if not (found := re.fullmatch(r"(?:bf|[bsuf])(8|16|32|64)|b?f16x2", type_)):
        raise ValueError(type_)
    return int(found[1] or 32)
