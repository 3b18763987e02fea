"""From a type as it is spelt, through typedefs and template arguments, to a dtype."""

import re
from collections.abc import Mapping
from dataclasses import replace

from reducelab.diagnose.acquire.syntax import Unit, declared, part, text
from reducelab.diagnose.plan import Type

SPELLINGS = {
    "float16": ("half", "__half", "half_t"),
    "bfloat16": ("__nv_bfloat16", "nv_bfloat16"),
    "float32": ("float", "atomic_float"),
    "float64": ("double", "atomic_double"),
    "int8": ("char", "int8_t"),
    "uint8": ("uchar", "uint8_t", "bool"),
    "int16": ("short", "int16_t"),
    "uint16": ("ushort", "uint16_t"),
    "int32": ("int", "int32_t", "atomic_int"),
    "uint32": ("uint", "uint32_t", "atomic_uint"),
    "int64": ("long", "longlong", "int64_t", "ptrdiff_t", "ssize_t", "intptr_t", "atomic_long"),
    "uint64": ("ulong", "ulonglong", "uint64_t", "size_t", "uintptr_t", "atomic_ulong"),
}
_DTYPES = {spelling: dtype for dtype, spellings in SPELLINGS.items() for spelling in spellings}
_QUALIFIERS = {
    "const",
    "volatile",
    "typename",
    "struct",
    "__shared__",
    "__restrict__",
    "__restrict",
}
_INTEGER_WORDS = {"signed", "unsigned", "char", "short", "int", "long"}
MAX_DEPTH = 32


def spell(dtype: str, backend: str) -> str:
    """A spelling that needs no header but the one for 16-bit floats."""
    if backend == "cuda" and "int" in dtype:
        signed = SPELLINGS[dtype.removeprefix("u")][0].replace("long", "long long")
        return f"unsigned {signed}" if dtype.startswith("u") else signed
    return "__half" if (dtype, backend) == ("float16", "cuda") else SPELLINGS[dtype][0]


def resolve(unit: Unit, spelling: str, bindings: Mapping[str, str], depth: int = 0) -> Type | None:
    """None for anything but a number, a vector of numbers or a pointer to those."""
    if depth > MAX_DEPTH or "<" in spelling:
        return None
    names = re.findall(r"\w+", re.sub(r"\w*\s*::", "", spelling))
    names = [name for name in names if name not in _QUALIFIERS]
    base = _named(unit, names, bindings, depth) if names else None
    return base and replace(base, pointers=base.pointers + spelling.count("*"))


def _named(unit: Unit, names: list[str], bindings: Mapping[str, str], depth: int) -> Type | None:
    if set(names) <= _INTEGER_WORDS:
        size = next((word for word in ("char", "short", "long") if word in names), "int")
        return Type(("u" if "unsigned" in names else "") + _DTYPES[size])
    name = names[-1]
    if name in bindings:
        return resolve(unit, bindings[name], {}, depth + 1)
    if name in _DTYPES:
        return Type(_DTYPES[name])
    if (vector := re.fullmatch(r"(.+?)(2|3|4|8|16)", name)) and vector[1] in _DTYPES:
        return Type(_DTYPES[vector[1]], int(vector[2]))
    for item in unit.named[name]:
        if item.node.type in ("type_definition", "alias_declaration"):
            stars = sum(d.pointers + len(d.sizes) for d in declared(item.node) if d.name == name)
            return resolve(unit, text(part(item.node, "type")) + "*" * stars, bindings, depth + 1)
    return None
