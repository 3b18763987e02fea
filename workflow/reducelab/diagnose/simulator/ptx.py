"""Reading PTX into functions, variables and instructions, each with its source line."""

import ctypes
import re
import struct
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from reducelab.errors import CompileError

_NAME = r"[%\w$]+"
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_STATEMENT = re.compile(
    rf"""\s*+(?:(?P<brace>[{{}}]) | (?P<label>{_NAME})\s*:(?!:)
    | \.loc\s+(?P<loc>[^\n]*) | \.file\s+(?P<file>\d{{1,9}})\s+"(?P<path>[^\n]*?)"[^\n]*
    | \.(?:version|target|address_size)[^\n]* | \.section[^{{}}]*+\{{[^}}]*+\}}
    | (?:\.\w+\s+)*?\.(?P<sort>entry|func)\b(?P<header>[^{{;]*+)(?P<end>[{{;])
    | (?P<text>[^;]*+); | \Z)""",
    re.VERBOSE,
)
_HEADER = re.compile(rf"\s*+(?:\(([^)]*+)\))?\s*+({_NAME})\s*+(?:\(([^)]*+)\))?(.*)", re.DOTALL)
_DECLARATION = re.compile(r"((?:\.\w+(?:\([^)]*\))?\s*+(?:\d{1,9}\s+)?)++)([^=]*+)(?:=(.*))?", re.S)
_INSTRUCTION = re.compile(rf"(?:@(!?{_NAME})\s+)?([a-z][\w.:]*+)\s*+(.*)", re.DOTALL)
_LOCATION = re.compile(r"(\d{1,9})\s+(\d{1,9})\s+(\d+)")
_TOOLKIT = re.compile(r"/(targets/[^/]+|nvidia/[^/]+|cuda-[\d.]+|local/cuda|usr)/include/|/cccl/")


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@dataclass(frozen=True, eq=False)
class Symbol:
    name: str
    space: str  # reg, label, param, local, shared, global or const
    type: str = ""  # of an element, such as u64, or b8 for a struct
    nbytes: int = 0  # none for dynamic shared memory
    initial: str = ""


@dataclass(eq=False)
class Scope:
    parent: "Scope | None"
    symbols: dict[str, Symbol] = field(default_factory=dict)

    def find(self, name: str) -> Symbol | None:
        scope: Scope | None = self
        family = f"{name.rstrip('0123456789')}<"  # %r<9> declares %r0 to %r8
        while scope and not (name in scope.symbols or family in scope.symbols):
            scope = scope.parent
        return (scope.symbols.get(name) or scope.symbols[family]) if scope else None


class Instruction(NamedTuple):
    guard: str | None
    opcode: str
    operands: str
    scope: Scope
    frames: tuple[tuple[int, int], ...]  # file and line: its own, then those that inlined it


@dataclass(eq=False)
class Function:
    name: str
    results: list[Symbol]
    params: list[Symbol]
    max_threads: int
    body: list[Instruction | Symbol] = field(default_factory=list)  # a symbol is a label
    line: Line = Line("", 0)  # noqa: RUF009

    @property
    def title(self) -> str:
        return demangled(self.name)


class Module:
    """Raises CompileError for text that is not PTX."""

    def __init__(self, ptx: str) -> None:
        self.kernels: dict[str, Function] = {}
        self.functions: dict[str, Function] = {}
        self.scope = Scope(None)
        self._files: dict[int, str] = {}
        self._read(text := _COMMENT.sub(lambda match: match[1] or " ", ptx.rstrip("\0")))
        # The toolkit's headers declare hundreds of constants that nothing uses.
        for name, mentions in Counter(re.findall(r"\b_ZN\w+", text)).items():
            if mentions == 1 and re.search("4cuda|18cooperative_groups", name):
                self.scope.symbols.pop(name, None)
        for kernel in self.kernels.values():
            first = (self.line(each) for each in kernel.body if isinstance(each, Instruction))
            kernel.line = next(first, kernel.line)

    def line(self, instruction: Instruction, caller: Line | None = None) -> Line:
        """The innermost line that is not in one of the toolkit's headers."""
        line = Line("", 0)
        for file, number in instruction.frames:
            line = Line(self._files.get(file, ""), number)
            if not _TOOLKIT.search(line.file):
                return line
        return caller or line

    def _read(self, text: str) -> None:
        scope, function, position = self.scope, None, 0
        frames: tuple[tuple[int, int], ...] = ()
        inlined: dict[tuple[str, ...], tuple[tuple[int, int], ...]] = {}
        while position < len(text):
            if not (found := _STATEMENT.match(text, position)):
                raise malformed(text[position:])
            position, inside = found.end(), function if scope.parent else None
            if found["file"]:
                self._files[int(found["file"])] = found["path"]
            elif found["loc"] and (places := _LOCATION.findall(found["loc"])):
                own = ((int(places[0][0]), int(places[0][1])),)
                inlined[places[0]] = own + (inlined.get(places[-1], ())[:64] if places[1:] else ())
                frames = inlined[places[0]] if own[0][1] else frames  # line 0 stands for several
            elif found["end"] == "{" and not inside:
                scope, frames = Scope(scope), ()
                function = _function(found["header"], scope)
                table = self.kernels if found["sort"] == "entry" else self.functions
                table[function.name] = function
            elif found["brace"] and inside and scope.parent:
                scope = Scope(scope) if found["brace"] == "{" else scope.parent
            elif found["label"] and inside:
                scope.symbols[found["label"]] = Symbol(found["label"], "label")
                inside.body.append(scope.symbols[found["label"]])
            elif (statement := (found["text"] or "").strip()).startswith("."):
                _declare(statement, scope)
            elif inside and (parts := _INSTRUCTION.fullmatch(statement)):
                inside.body.append(Instruction(parts[1], parts[2], parts[3], scope, frames))
            elif statement or found["brace"] or found["label"] or found["end"] == "{":
                raise malformed(found[0])
        if scope.parent:
            raise malformed("the end of the text")


def malformed(text: str) -> CompileError:
    return CompileError(f"cannot read the PTX at: {' '.join(text[:200].split())}")


@cache
def literal(text: str, type_: str = "") -> int:
    """The bits of a number, as an operand of that type. Raises ValueError."""
    if text[:2] in ("0f", "0F") or (text[:2] in ("0d", "0D") and type_ != "f32"):
        return int(text[2:], 16) % 2**64
    if text[:2] in ("0d", "0D"):
        text = repr(struct.unpack(">d", int(text[2:], 16).to_bytes(8))[0])
    elif not (type_ in ("f32", "f64") and "." in text):
        return int(re.sub(r"^(-?)0(?=\d)", r"\g<1>0o", text.removesuffix("U")), 0) % 2**64
    return int.from_bytes(struct.pack(">f" if type_ == "f32" else ">d", float(text)))


@cache
def demangled(name: str) -> str:
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    plain = demangle(name.encode(), None, None, None) if name.startswith("_Z") else None
    return str(plain.decode()) if plain else name


def _function(header: str, scope: Scope) -> Function:
    if not (parts := _HEADER.fullmatch(header)):
        raise malformed(header)
    results, params = (
        [s for each in (text or "").split(",") if each.strip() for s in _declare(each, scope)]
        for text in (parts[1], parts[3])
    )
    bound = re.search(r"\.maxntid\s+(\d{1,4})(?:,\s*(\d{1,4}),\s*(\d{1,4}))?", parts[4])
    x, y, z = map(int, bound.groups("1")) if bound else (1024, 1, 1)
    return Function(parts[2], results, params, x * y * z)


def _declare(text: str, scope: Scope) -> list[Symbol]:
    parts = _DECLARATION.fullmatch(text.strip())
    space = parts and re.search(r"\.(reg|param|local|shared|global|const)\b", parts[1])
    type_ = parts and re.search(r"\.(pred|(?:bf|[bsuf])(8|16|32|64|128)(x2)?)\b", parts[1])
    if not (parts and space and type_):
        return []  # a pragma, a texture or the like; a use of its name is refused
    vector = re.search(r"\.v([248])\b", parts[1])
    each = int(type_[2] or 8) // 8 * (2 if type_[3] else 1) * (int(vector[1]) if vector else 1)
    symbols = []
    for declarator in parts[2].split(","):
        if not (name := re.match(rf"\s*({_NAME}<?)", declarator)):
            raise malformed(text)
        nbytes = each
        for count in re.findall(r"\[\s*(\d{0,12})\s*\]", declarator):
            nbytes *= int(count or 0)
        symbols.append(Symbol(name[1], space[1], type_[1], nbytes, parts[3] or ""))
        scope.symbols[name[1]] = symbols[-1]
    return symbols
