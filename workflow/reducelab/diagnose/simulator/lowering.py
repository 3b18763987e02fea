"""Turning a kernel's instructions into steps: names, operands, labels and calls.

An instruction that has no rule, or an operand that cannot be resolved, becomes a step that stops
the launch and names it.
"""

import re
from dataclasses import dataclass, field

from reducelab.diagnose.simulator import engine
from reducelab.diagnose.simulator.instructions import rule_for
from reducelab.diagnose.simulator.ptx import Function, Instruction, Line, Module, Symbol, literal
from reducelab.diagnose.simulator.steps import (
    APART,
    DYNAMIC_SHARED,
    PARAMETERS,
    RESERVED_SHARED,
    WINDOWS,
    Code,
    Kind,
    Statement,
    Step,
)
from reducelab.errors import Unsupported

MOST_STEPS = 500_000
MOST_DEPTH = 32

_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,]+")
_SPECIAL = ["%tid.x", "%tid.y", "%tid.z", "%laneid", "%ctaid.x", "%ctaid.y", "%ctaid.z"]
_SPECIAL += ["%warpid", "%activemask", "%clock"]
_ALIASES = {"%clock64": "%clock", "%globaltimer": "%clock", "%smid": "0", "%nsmid": "1"}
_ALIASES |= {"WARP_SZ": "32", "%reserved_smem_offset_1": str(RESERVED_SHARED)}
_OF_THE_LAUNCH = re.compile(r"%(n(tid|ctaid)\.[xyz]|envreg[12]|dynamic_smem_size)")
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
    frame: _Frame
    guard = 0

    def __init__(self, module: Module, kernel: Function) -> None:
        self.module, self.code = module, Code()
        self.carry = self.code.register()
        self._named: set[int] = set()  # the registers that are not temporaries
        self._places = 2  # the reserved and the dynamic shared memory
        self._bound: dict[Symbol, Symbol] = {}  # a callee's parameters, to its caller's
        self.code.addresses = {p: PARAMETERS + k * APART for k, p in enumerate(kernel.params, 1)}
        self._inline((kernel,), None)
        self.code.statements.append(Statement("exit", kernel.line))
        self.code.steps.append(Step(Kind.EXIT, statement=len(self.code.statements) - 1))

    def _inline(self, callers: tuple[Function, ...], caller: Line | None) -> None:
        frame, code = _Frame(callers), self.code
        for item in callers[-1].body:
            if isinstance(item, Symbol):
                frame.labels[item] = len(code.steps)
                continue
            if len(code.steps) + len(code.statements) > MOST_STEPS:
                raise Unsupported(f"{callers[0].title} is too long for the simulator")
            self.instruction, self.frame, self.guard = item, frame, 0
            code.statements.append(Statement(item.opcode, self.module.line(item, caller)))
            operands = _OPERAND.findall("".join(item.operands.split()))
            try:
                if item.guard:
                    guard = self.target(item.guard.lstrip("!"))
                    self.guard = -guard if item.guard[0] == "!" else guard
                rule, match = rule_for(item.opcode)
                rule(self, match, *operands)
            except (ValueError, TypeError, LookupError, OverflowError) as error:
                what = f" with {error}" if isinstance(error, _Unknown) else ""
                code.statements[-1] = code.statements[-1]._replace(opcode=item.opcode + what)
                self.emit(Kind.LACK)
        frame.labels[None] = len(code.steps)
        for step, label in frame.jumps:
            step.offset = frame.labels[label]

    def emit(self, kind: int, arithmetic: str = "mov", /, **fields: int) -> Step:
        if arithmetic not in engine.arithmetic():
            raise LookupError(arithmetic)
        step = Step(kind, arithmetic, guard=self.guard, statement=len(self.code.statements) - 1)
        for name, value in fields.items():
            setattr(step, name, value)
        self.code.steps.append(step)
        return step

    def op(self, name: str, *operands: int, **fields: int) -> int:
        """The register that gets the result: `d`, or a new one."""
        fields |= dict(zip("abc"[: len(operands)], operands, strict=True))
        fields["d"] = fields["d"] if "d" in fields else self.code.register()
        return self.emit(Kind.COMPUTE, name, **fields).d

    def assign(self, name: str, operand: int) -> None:
        steps, target = self.code.steps, self.target(name)
        if steps and operand == steps[-1].d and operand not in self._named:
            steps[-1].d = target  # which saves a step in most instructions
        else:
            self.op("mov", operand, d=target)

    def number(self, value: int) -> int:
        return self.code.constant(value)

    def target(self, name: str) -> int:
        if name == "_":
            return 0
        symbol = self.instruction.scope.find(name)
        if not symbol or symbol.space != "reg":
            raise _Unknown(name)
        if (symbol, name) not in self.frame.registers:
            self.frame.registers[symbol, name] = self.code.register()
            self._named.add(self.frame.registers[symbol, name])
        return self.frame.registers[symbol, name]

    def value(self, text: str, type_: str = "") -> int:
        text = _ALIASES.get(text, text)
        if text[0] == "!":
            return self.op("not", self.value(text[1:]))
        if text[0] in "-0123456789":
            return self.number(literal(text, type_))
        if text in _SPECIAL:
            return self.emit(Kind.SPECIAL, d=self.code.register(), mode=_SPECIAL.index(text)).d
        if _OF_THE_LAUNCH.fullmatch(text):
            return self.code.constant(text)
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
        symbol, addresses = self._bound.get(symbol, symbol), self.code.addresses
        if symbol.space in ("global", "const"):
            if self.module.scope.symbols.get(symbol.name) is not symbol:
                raise _Unknown(symbol.name)
            return self.code.constant(symbol)
        if symbol.space == "shared" and not symbol.nbytes:
            addresses[symbol] = WINDOWS["shared"] + DYNAMIC_SHARED
        elif symbol not in addresses:
            self._places += 1
            if symbol.nbytes > APART // 2 or self._places * APART >= 2**32:
                raise _Unknown(symbol.name)
            addresses[symbol] = WINDOWS.get(symbol.space, WINDOWS["local"]) + self._places * APART
        return self.number(addresses[symbol])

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
        skip = self.emit(Kind.BRANCH, guard=-self.guard) if self.guard else Step(Kind.BRANCH)
        self._inline((*callers, callee), self.code.statements[-1].line)
        skip.offset = len(self.code.steps)


class _Unknown(LookupError):
    """An operand, which the message names."""
