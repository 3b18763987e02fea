"""A kernel as the engine runs it: steps on numbered registers, with every call inlined."""

from dataclasses import dataclass, field
from enum import IntEnum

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
    opcode: str  # of the instruction that it is a part of
    line: Line
    operation: str  # an opcode that operations.py decodes; if nothing is computed, for its type
    kind: int
    d: int = 0  # the result; nothing reads register 0
    p: int = 0  # whether a shuffle's source was in range
    a: int = ZERO  # operands, of which those below zero are constants
    b: int = ZERO
    c: int = ZERO
    e: int = ZERO  # the members of a collective
    guard: int = 0  # below zero if it is negated
    # Of an atomic: it flushes subnormals. A branch: it can go round a barrier. A fence: 1 release,
    # 2 acquire. A barrier: 1 aligned, 2 arrive and go on.
    mode: int = 0
    offset: int = 0  # from an address; the target of a branch
    window: int = 0  # what makes its address a generic one
    align: int = 1
    strength: int = WEAK
    device_scope: int = 1
    role: int = Role.DATA

    @property
    def verb(self) -> str:
        return self.operation.partition(".")[0]


@dataclass
class Code:
    steps: list[Step] = field(default_factory=list)
    constants: dict[int, int] = field(default_factory=lambda: {0: ZERO})  # the operand of each
    addresses: dict[Symbol, int] = field(default_factory=dict)  # generic ones
    registers: int = 1
