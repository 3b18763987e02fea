"""Turning a kernel's instructions into steps: names, operands, labels and calls.

An instruction that has no rule, or an operand that cannot be resolved, becomes a step that stops
the launch and names it.
"""

import re
from dataclasses import dataclass, field

from reducelab.diagnose.simulator.instructions import rule_for
from reducelab.diagnose.simulator.operations import decode
from reducelab.diagnose.simulator.ptx import Function, Instruction, Line, Module, Symbol, literal
from reducelab.diagnose.simulator.steps import (
    APART,
    DYNAMIC_SHARED,
    PARAMETERS,
    RESERVED_SHARED,
    WINDOWS,
    Code,
    Kind,
    Step,
)
from reducelab.diagnose.simulator.variables import VARIABLES, addresses
from reducelab.errors import Unsupported

MOST_STEPS = 500_000
MOST_DEPTH = 32

_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,]+")
_SPECIAL = [f"%{name}.{axis}" for name in ("tid", "ctaid", "nctaid", "ntid") for axis in "xyz"]
_SPECIAL += ["%laneid", "%warpid", "%activemask", "%clock", "%dynamic_smem_size", "%envreg1"]
_ALIASES = {"%clock64": "%clock", "%globaltimer": "%clock", "%smid": "0", "%nsmid": "1"}
_ALIASES |= {"WARP_SZ": "32", "%envreg2": "0", "%reserved_smem_offset_1": str(RESERVED_SHARED)}
_LANE_MASKS = {"eq": (1, 0), "ge": (-1, 0), "gt": (-2, 0), "lt": (-1, -1), "le": (-2, -1)}


@dataclass
class _Frame:
    """One inlined call, or the kernel itself."""

    callers: tuple[Function, ...]
    registers: dict[tuple[Symbol, str], int] = field(default_factory=dict)
    labels: dict[Symbol | None, int] = field(default_factory=dict)  # None is its end
    jumps: list[tuple[Step, Symbol | None]] = field(default_factory=list)


class Lowering:
    instruction: Instruction
    line: Line
    frame: _Frame
    guard = 0

    def __init__(self, module: Module, kernel: Function) -> None:
        self.module, self.code = module, Code(addresses=addresses(module))
        self.carry = self.register()
        self._temporary = 0  # the latest register that has no name
        self._places = 2  # the reserved and the dynamic shared memory
        self._lowered = 0  # instructions
        self._bound: dict[Symbol, Symbol] = {}  # a callee's parameters, to its caller's
        self.code.addresses |= {p: PARAMETERS + k * APART for k, p in enumerate(kernel.params, 1)}
        self._inline((kernel,), None)
        self.code.steps.append(Step("exit", kernel.line, "mov", Kind.EXIT))

    def _inline(self, callers: tuple[Function, ...], caller: Line | None) -> None:
        frame, steps = _Frame(callers), self.code.steps
        for item in callers[-1].body:
            if isinstance(item, Symbol):
                frame.labels[item] = len(steps)
                continue
            self._lowered += 1
            if len(steps) + self._lowered > MOST_STEPS:
                raise Unsupported(f"{callers[0].title} is too long for the simulator")
            self.instruction, self.line = item, self.module.line(item, caller)
            self.frame, self.guard = frame, 0
            try:
                if item.guard:
                    guard = self.target(item.guard.lstrip("!"))
                    self.guard = -guard if item.guard[0] == "!" else guard
                rule, match = rule_for(item.opcode)
                rule(self, match, *_OPERAND.findall("".join(item.operands.split())))
            except (ValueError, TypeError, LookupError, OverflowError) as error:
                self.emit(Kind.LACK).opcode += f" with {error}" * isinstance(error, _Unknown)
        frame.labels[None] = len(steps)
        for step, label in frame.jumps:
            step.offset = frame.labels[label]

    def emit(self, kind: int, operation: str = "mov", /, **fields: int) -> Step:
        decode(operation)  # which raises LookupError if the engine lacks it
        fields.setdefault("guard", self.guard)
        self.code.steps.append(Step(self.instruction.opcode, self.line, operation, kind, **fields))
        return self.code.steps[-1]

    def result(self, kind: int, operation: str = "mov", /, **fields: int) -> int:
        """The register that a new step sets: `d`, or a new one."""
        if "d" in fields:
            return self.emit(kind, operation, **fields).d
        self._temporary = self.emit(kind, operation, d=self.register(), **fields).d
        return self._temporary

    def op(self, operation: str, *operands: int, **fields: int) -> int:
        fields |= dict(zip("abc"[: len(operands)], operands, strict=True))
        return self.result(Kind.COMPUTE, operation, **fields)

    def register(self) -> int:
        self.code.registers += 1
        return self.code.registers - 1

    def assign(self, name: str, operand: int) -> None:
        steps, target = self.code.steps, self.target(name)
        if operand == self._temporary and steps[-1].d == operand:
            steps[-1].d = target  # which saves a step in most instructions
        else:
            self.op("mov", operand, d=target)

    def number(self, value: int) -> int:
        return self.code.constants.setdefault(value % 2**64, -1 - len(self.code.constants))

    def target(self, name: str) -> int:
        if name == "_":
            return 0
        symbol = self.instruction.scope.find(name)
        if not symbol or symbol.space != "reg":
            raise _Unknown(name)
        if (symbol, name) not in self.frame.registers:
            self.frame.registers[symbol, name] = self.register()
        return self.frame.registers[symbol, name]

    def value(self, text: str, type_: str = "") -> int:
        text = _ALIASES.get(text, text)
        if text[0] == "!":
            return self.op("not", self.value(text[1:]))
        if text[0] in "-0123456789":
            return self.number(literal(text, type_))
        if text in _SPECIAL:
            return self.result(Kind.SPECIAL, mode=_SPECIAL.index(text))
        if text.startswith("%lanemask_"):
            first, flip = map(self.number, _LANE_MASKS[text[-2:]])
            return self.op("xor", self.op("shl", first, self.value("%laneid")), flip)
        name, _, offset = text.partition("+")
        symbol = self.instruction.scope.find(name)
        if not symbol or symbol.space in ("reg", "label"):
            return self.target(text)
        address = self._address(symbol)
        return self.op("add", address, self.number(literal(offset))) if offset else address

    def _address(self, symbol: Symbol) -> int:
        """A generic one, whose low half is also the address in a window."""
        symbol, known = self._bound.get(symbol, symbol), self.code.addresses
        if symbol.space == "shared" and not symbol.nbytes:
            known[symbol] = WINDOWS["shared"] + DYNAMIC_SHARED
        elif symbol not in known:
            self._places += 1
            too_large = symbol.nbytes > APART // 2 or self._places * APART >= 2**32
            if too_large or symbol.space in VARIABLES:  # those are the module's alone
                raise _Unknown(symbol.name)
            known[symbol] = WINDOWS.get(symbol.space, WINDOWS["local"]) + self._places * APART
        return self.number(known[symbol])

    def jump(self, label: str | None) -> None:
        """To a label, or out of the function."""
        symbol = self.instruction.scope.find(label) if label else None
        if label and not (symbol and symbol.space == "label"):
            raise _Unknown(label)
        if label or len(self.frame.callers) > 1:
            self.frame.jumps.append((self.emit(Kind.BRANCH), symbol))
        else:
            self.emit(Kind.EXIT)

    def call(self, name: str, results: list[str], arguments: list[str]) -> None:
        callee, callers = self.module.functions.get(name), self.frame.callers
        if not callee or callee in callers or len(callers) > MOST_DEPTH:
            raise _Unknown(f"recursion in {callee.title}" if callee else name)
        for own, given in zip(callee.results + callee.params, results + arguments, strict=True):
            if not (symbol := self.instruction.scope.find(given)) or symbol.space != "param":
                raise _Unknown(given)
            self._bound[own] = self._bound.get(symbol, symbol)
        skip = self.emit(Kind.BRANCH, guard=-self.guard) if self.guard else None
        self._inline((*callers, callee), self.line)
        if skip:
            skip.offset = len(self.code.steps)


class _Unknown(LookupError):
    """An operand, which the message names."""
