"""Running one launch, and putting what the engine saw into words."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from reducelab.diagnose.simulator import engine, flow
from reducelab.diagnose.simulator.launch import UNSET, Buffer, Fault, Launch, Observation, Site, Use
from reducelab.diagnose.simulator.lowering import Lowering
from reducelab.diagnose.simulator.ptx import Line, Module, Symbol, demangled
from reducelab.diagnose.simulator.steps import (
    DYNAMIC_SHARED,
    PARAMETERS,
    RESERVED_SHARED,
    WINDOWS,
    Code,
    Kind,
)
from reducelab.diagnose.simulator.variables import addresses, variables
from reducelab.errors import Unsupported
from reducelab.numerics.dtypes import Array

MOST_SHARED = 227 * 1024
UNSTATED_ROOM = 2**28  # how far a buffer of unstated length can grow
SPACES = ("global", "shared", "local", "private")
ACTIONS = {Kind.LOAD: "read", Kind.STORE: "write", Kind.ATOMIC: "atomic"}
ENDINGS = ("hang", "timeout", "trap")
REFUSALS = {
    "lack": "the simulator lacks the instruction {opcode}, at {line}",
    "too-far": "{line} writes over 256 MiB past the end of {buffer}, whose length is not known",
    "too-big": "the simulator has too little memory for the blocks that must run at once",
}


@dataclass(frozen=True)
class _Region:
    name: str
    address: int
    size: int
    space: str
    buffer: Buffer | None = None  # none for memory that each block has its own copy of


def simulate(
    launch: Launch, *, watch: bool = True, seconds: float = 10, backwards: bool = False
) -> Observation:
    """Without `watch`, every fault but a race is seen. `backwards` is a second order of running.

    Raises Unsupported for a launch that `refusal` refuses, or that reaches an unknown instruction.
    """
    if reason := refusal(launch):
        raise Unsupported(reason)
    code, steps = _prepare(launch.module, launch.kernel)
    regions = sorted(_regions(launch, code), key=lambda region: region.address)
    table = np.array([_row(region) for region in regions], engine.REGION)
    sizes = (code.registers, *_three(launch.grid), *_three(launch.block), watch, backwards)
    reports, counts = engine.execute(steps, _constants(launch, code), table, sizes, seconds)

    faults: dict[object, Fault] = {}
    touched = defaultdict(set)
    for kind, (*sites, number, offset, count) in reports:
        name, space = (regions[number].name, regions[number].space) if number >= 0 else (None, None)
        site, other = _site(launch, code, *sites[:3]), _site(launch, code, *sites[3:])
        statement = code.statements[code.steps[sites[0]].statement]
        if kind in REFUSALS:
            raise Unsupported(REFUSALS[kind].format(**statement._asdict(), buffer=name))
        if kind == "touch":
            touched[number].add(statement)
        elif kind != "sampled":
            site = site or Site(launch.module.kernels[launch.kernel].line, "", (0, 0, 0), (0, 0, 0))
            key = (kind, name, frozenset((s.line, s.action) for s in (site, other) if s))
            first = faults.get(key, Fault(kind, site, other, space, name, offset, 0))
            faults[key] = replace(first, count=first.count + count)

    uses, shared_bytes = {}, 0
    buffers = {each.address: each for each in _buffers(launch)}
    for number, instructions in touched.items():
        region, (*_, read_from, read_to, written_from, written_to) = (
            regions[number],
            table[number].item(),
        )
        if region.address == WINDOWS["shared"] + DYNAMIC_SHARED:
            shared_bytes = max(read_to, written_to)
        if region.space == "global":
            read, written = (
                range(min(read_from, read_to), read_to),
                range(min(written_from, written_to), written_to),
            )
            uses[region.name] = Use(read, written, frozenset(instructions))
        if region.buffer and not region.buffer.stated and written_to:
            own = buffers[region.address]
            end = max(own.data.size, written_to)
            own.data, own.unset = region.buffer.data[:end].copy(), region.buffer.unset[:end].copy()
    runs = {step.statement: n for step, n in zip(code.steps, counts.tolist(), strict=True) if n}
    executed: Counter[tuple[str, Line]] = Counter()
    for number, count in runs.items():
        executed[code.statements[number]] += count
    kinds = {kind for kind, _ in reports}
    finished, sampled = kinds.isdisjoint(ENDINGS), "sampled" in kinds
    return Observation(tuple(faults.values()), uses, executed, shared_bytes, finished, sampled)


def refusal(launch: Launch) -> str | None:
    """Why no GPU would start this launch."""
    kernel, grid, block = launch.module.kernels[launch.kernel], launch.grid, launch.block
    most = min(kernel.max_threads, 1024)
    if min(block) < 1 or math.prod(block) > most or _three(block)[2] > 64:
        return f"a block of {' x '.join(map(str, block))} threads, where 1 to {most} are allowed"
    if min(grid) < 1 or grid[0] >= 2**31 or max(_three(grid)[1:]) >= 2**16:
        return f"a grid of {' x '.join(map(str, grid))} blocks, which no GPU takes"
    if not 0 <= (launch.shared_bytes or 0) <= MOST_SHARED:
        return f"{launch.shared_bytes:,} bytes of shared memory, where {MOST_SHARED:,} are allowed"
    given, wanted = [len(_bytes(arg)) for arg in launch.args], [p.nbytes for p in kernel.params]
    if given != wanted:
        return f"arguments of {given} bytes for {kernel.title}, which takes {wanted}"
    return None


@lru_cache(maxsize=64)
def _prepare(module: Module, kernel: str) -> tuple[Code, Array]:
    code = Lowering(module, module.kernels[kernel]).code
    flow.assign_roles(code)
    flow.mark_detours(code.steps)
    return code, engine.encode(code.steps)


def _three(sizes: tuple[int, ...]) -> tuple[int, ...]:
    return (*map(int, sizes), 1, 1)[:3]


def _bytes(arg: Buffer | np.generic | bytes) -> bytes:
    if isinstance(arg, Buffer):
        return arg.address.to_bytes(8, "little")
    return arg.tobytes() if isinstance(arg, np.generic) else arg


def _buffers(launch: Launch) -> list[Buffer]:
    return [*launch.buffers, *(arg for arg in launch.args if isinstance(arg, Buffer))]


def _regions(launch: Launch, code: Code) -> list[_Region]:
    buffers = {each.address: each for each in _buffers(launch)}
    if not buffers.keys() >= set(addresses(launch.module).values()):
        buffers = {each.address: each for each in variables(launch.module)} | buffers
    regions = []
    for buffer in buffers.values():
        if not buffer.stated:  # pages of zeros cost nothing until they are touched
            data, unset = np.zeros((2, buffer.data.size + UNSTATED_ROOM), np.uint8)
            data[: buffer.data.size], unset[: buffer.data.size] = buffer.data, buffer.unset
            buffer = replace(buffer, data=data, unset=unset)
        regions.append(_Region(buffer.name, buffer.address, buffer.data.size, "global", buffer))
    params = launch.module.kernels[launch.kernel].params
    private = {code.addresses[p]: _bytes(arg) for p, arg in zip(params, launch.args, strict=True)}
    for address, content in (private | {PARAMETERS: bytes(8)}).items():  # the last: grid.sync()'s
        buffer = Buffer.of("an argument", np.frombuffer(content, np.uint8))
        regions.append(_Region(buffer.name, address, len(content), "private", buffer))
    dynamic = MOST_SHARED if launch.shared_bytes is None else launch.shared_bytes
    own = {WINDOWS["shared"] + RESERVED_SHARED: ("reserved shared memory", 1024)}
    for symbol, address in code.addresses.items():
        name = demangled(symbol.name).rpartition("::")[2]
        own[address] = ("a local array" if "depot" in name else name, symbol.nbytes or dynamic)
    for address in own.keys() - private.keys():
        space = "shared" if address < WINDOWS["local"] else "local"
        regions.append(_Region(own[address][0], address, own[address][1], space))
    return regions


def _row(region: _Region) -> tuple[int, ...]:
    if buffer := region.buffer:
        if buffer.data.shape != buffer.unset.shape or not buffer.data.flags.carray:
            raise ValueError(f"{buffer.name} is not a plain array of bytes, each with its mark")
        memory = (buffer.stated, buffer.data.ctypes.data, buffer.unset.ctypes.data)
    else:
        memory = (True, 0, 0 if region.address == WINDOWS["shared"] + RESERVED_SHARED else UNSET)
    return (region.address, region.size, SPACES.index(region.space), *memory, 2**63, 0, 2**63, 0)


def _constants(launch: Launch, code: Code) -> Array:
    values: dict[str | Symbol, int] = {"%dynamic_smem_size": launch.shared_bytes or 0}
    values |= {"%envreg1": launch.cooperative * PARAMETERS >> 32, "%envreg2": 0}
    for name, sizes in (("ntid", launch.block), ("nctaid", launch.grid)):
        values |= {f"%{name}.{axis}": n for axis, n in zip("xyz", _three(sizes), strict=True)}
    values.update(addresses(launch.module).items())
    return np.array([c if isinstance(c, int) else values[c] for c in code.constants], np.uint64)


def _site(launch: Launch, code: Code, step: int, block: int, thread: int) -> Site | None:
    def place(index: int, sizes: tuple[int, ...]) -> tuple[int, int, int]:
        x, y, _ = _three(sizes)
        return index % x, index // x % y, index // x // y

    if step < 0:
        return None
    opcode, line = code.statements[code.steps[step].statement]
    action = ACTIONS.get(Kind(code.steps[step].kind), opcode)
    return Site(line, action, place(block, launch.grid), place(thread, launch.block))
