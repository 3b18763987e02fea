"""What each PTX instruction means, in the engine's steps.

A rule's pattern covers the whole opcode, so a modifier that it does not know is never ignored.
Most float instructions go through float64, which holds enough bits to round each result once.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

from reducelab.diagnose.simulator.ptx import literal
from reducelab.diagnose.simulator.steps import STRONG, VOLATILE, WEAK, WINDOWS, ZERO, Kind, width

if TYPE_CHECKING:
    from reducelab.diagnose.simulator.lowering import Lowering

To: TypeAlias = "Lowering"
Match = re.Match[str]
Rule = Callable[..., object]

INTEGER = r"\.(?P<type>[bsu](?:8|16|32|64)|pred)"
FLOAT = r"\.(?P<type>f32|f64|b?f16(?:x2)?)"
ANY = r"\.(?P<type>[bsuf](?:8|16|32|64)|b?f16(?:x2)?|pred)"
SPACE = r"global|shared(?:::cta)?|local|const|param(?:::\w+)?"
ORDER = r"weak|volatile|relaxed|acquire|release|acq_rel|sc|cta|gpu|sys"
HINT = r"ca|cg|cs|lu|cv|wb|wt|nc|L[12]::\w+"
ROUNDINGS = ("rn", "rz", "rm", "rp")
# The outcomes that satisfy each comparison: 1 less, 2 equal, 4 greater, 8 unordered.
TESTS = {"lt": 1, "eq": 2, "le": 3, "gt": 4, "ne": 5, "ge": 6}
TESTS |= {f"{name}u": mode + 8 for name, mode in TESTS.items()}
TESTS |= {"lo": 1, "ls": 3, "hi": 4, "hs": 6, "num": 7, "nan": 8}
ONE = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F800000, "f64": 0x3FF << 52}

_RULES: list[tuple[re.Pattern[str], Rule]] = []


def rule(*patterns: str) -> Callable[[Rule], None]:
    return lambda function: _RULES.extend((re.compile(each), function) for each in patterns)


@cache
def rule_for(opcode: str) -> tuple[Rule, Match]:
    for pattern, function in _RULES:
        if match := pattern.fullmatch(opcode):
            return function, match
    raise LookupError(opcode)


def typed(type_: str) -> dict[str, int]:
    return {"bits": width(type_), "is_signed": type_[0] == "s"}


def items(operand: str) -> list[str]:
    return [each for each in operand.strip("{}()").split(",") if each]


def has(m: Match, *words: str) -> bool:
    return not set(words).isdisjoint(m[0].split("."))


def rounding(m: Match) -> int:
    return next((k for k, name in enumerate(ROUNDINGS) if has(m, name, f"{name}i")), 0)


def flushed(to: To, m: Match, x: int, type_: str) -> int:
    applies = has(m, "ftz") and (type_ == "f32" or not m[0].startswith("cvt"))
    return to.op(f"flush.{type_}", x) if applies and type_ != "bf16" else x


def widened(to: To, m: Match, x: int, type_: str) -> int:
    x = flushed(to, m, x, type_)
    return x if type_ == "f64" else to.op(f"widen.{type_}", x)


def narrowed(to: To, m: Match, x: int, type_: str) -> int:
    if has(m, "sat", "relu"):
        x = to.op("max.f64", x, ZERO, mode=has(m, "relu"))
    if has(m, "sat"):
        x = to.op("min.f64", x, to.number(ONE["f64"]))
    x = x if type_ == "f64" else to.op(f"narrow.{type_}", x, rounding=rounding(m))
    return flushed(to, m, x, type_)


def elements(to: To, type_: str, operands: tuple[str, ...]) -> list[list[int]]:
    """The operands, or for a packed type their low halves and then their high halves."""
    whole = [to.value(each, type_) for each in operands]
    high = [[to.op("shr.u", x, to.number(16)) for x in whole]] if type_.endswith("x2") else []
    return [whole, *high]


def pack(to: To, d: str, parts: list[int], bits: int = 16) -> None:
    whole = parts[-1]
    for part in reversed(parts[:-1]):
        whole = to.op("join", part, whole, bits=bits)
    to.assign(d, whole)


@rule(rf"mov{ANY}")
def _move(to: To, m: Match, d: str, a: str) -> None:
    targets, sources = items(d), [to.value(each, m["type"]) for each in items(a)]
    bits = width(m["type"]) // len(targets)
    if len(targets) == 1:
        return pack(to, targets[0], sources, bits // len(sources))
    whole = to.op("mov", sources[0])
    for k, target in enumerate(targets):
        to.op("shr.u", whole, to.number(k * bits), d=to.target(target))
    return None


@rule(
    rf"(add|sub|neg|abs|min|max|div|rem|and|or|xor|not|shl|shr|popc|clz|brev|bfe|prmt|fns){INTEGER}",
    rf"(selp){ANY}",
)
def _plain(to: To, m: Match, d: str, *operands: str) -> None:
    name = f"shr.{m['type'][0].replace('b', 'u')}" if m[1] == "shr" else m[1]
    values = (to.value(each, m["type"]) for each in operands)
    to.op(name, *values, d=to.target(d), **typed(m["type"]))


@rule(rf"(mul|mad)(24)?\.(lo|wide|hi){INTEGER}")
def _multiply(to: To, m: Match, d: str, *operands: str) -> None:
    a, b, c = [*map(to.value, operands), ZERO][:3]
    if m[2] and m[3] == "hi":
        raise LookupError
    fields = typed(m["type"]) | ({"bits": 24} if m[2] else {})
    to.op("mad.hi" if m[3] == "hi" else "mad", a, b, c, d=to.target(d), **fields)


@rule(rf"(add|sub|mad)(c?)(\.lo|\.hi)?(\.cc)?{INTEGER}")
def _with_carry(to: To, m: Match, d: str, *operands: str) -> None:
    fields, (*factors, b) = typed(m["type"]), map(to.value, operands)
    a = to.op(f"mad{m[3]}".removesuffix(".lo"), *factors, **fields) if m[3] else factors[0]
    carry = to.carry if m[2] else ZERO
    flip = to.number(m[1] == "sub")  # a - b - borrow is a + ~b + (1 - borrow)
    b, carry = to.op("not", b) if m[1] == "sub" else b, to.op("xor", carry, flip)
    total = to.op("add", to.op("add", a, b), carry)
    if m[4]:
        to.op("xor", to.op("carry", a, b, carry, **fields), flip, d=to.carry)
    to.assign(d, total)


@rule(r"bfi\.b(32|64)")
def _insert(to: To, m: Match, d: str, *operands: str) -> None:
    a, b, start, length = map(to.value, operands)
    start = to.op("and", start, to.number(255))
    mask = to.op("shl", to.op("ones", length), start)
    new, old = to.op("and", to.op("shl", a, start), mask), to.op("and", b, to.op("not", mask))
    to.op("or", new, old, d=to.target(d))


@rule(r"bfind(\.shiftamt)?\.(?P<type>u32|u64)")
def _highest_bit(to: To, m: Match, d: str, a: str) -> None:
    x, fields = to.value(a), typed(m["type"])
    zeros = to.op("clz", x, **fields)
    place = zeros if m[1] else to.op("sub", to.number(fields["bits"] - 1), zeros)
    found = to.op("compare", x, ZERO, mode=TESTS["ne"], **fields)
    to.op("selp", place, to.number(-1), found, d=to.target(d))


@rule(r"(shf\.[lr]|bmsk)\.(wrap|clamp)\.b32")
def _funnel(to: To, m: Match, d: str, *operands: str) -> None:
    def bounded(x: int) -> int:
        wraps = m[2] == "wrap"
        return to.op("and" if wraps else "min", x, to.number(32 - wraps), bits=32)

    a, b, *count = map(to.value, operands)
    if m[1] == "bmsk":
        to.op("shl", to.op("ones", bounded(b)), bounded(a), d=to.target(d))
    else:
        by = bounded(*count) if m[1] == "shf.r" else to.op("sub", to.number(32), bounded(*count))
        to.op("shr.u", to.op("join", a, b, bits=32), by, d=to.target(d))


@rule(r"dp4a\.([su])32\.([su])32")
def _dot_of_bytes(to: To, m: Match, d: str, a: str, b: str, c: str) -> None:
    total = to.value(c)
    for k in range(0, 32, 8):
        x, y = (
            to.op("bfe", to.value(each), to.number(k), to.number(8), **typed(f"{sign}32"))
            for each, sign in ((a, m[1]), (b, m[2]))
        )
        total = to.op("mad", x, y, total)
    to.assign(d, total)


@rule(
    r"(add|sub|mul|fma|mad|div|rcp|sqrt|rsqrt|ex2|lg2|sin|cos|tanh|min|max)"
    rf"(?:\.(?:r[nzmp]|ftz|sat|relu|approx|full|NaN))*{FLOAT}"
)
def _float(to: To, m: Match, d: str, *operands: str) -> None:
    name, type_, results = m[1].replace("mad", "fma"), m["type"].removesuffix("x2"), []
    fields = {"rounding": rounding(m), "mode": has(m, "NaN")}
    if name in ("min", "max") and len(operands) != 2:
        raise LookupError
    for values in elements(to, m["type"], operands):
        if type_ == "f32" and name in ("add", "sub", "mul", "fma"):
            x = to.op(f"{name}.f32", *(flushed(to, m, x, type_) for x in values), **fields)
            x = narrowed(to, m, widened(to, m, x, type_), type_) if has(m, "sat", "ftz") else x
        else:
            x = to.op(f"{name}.f64", *(widened(to, m, x, type_) for x in values), **fields)
            x = narrowed(to, m, x, type_)
        results.append(x)
    pack(to, d, results)


@rule(rf"(abs|neg|copysign)(?:\.ftz)?{FLOAT}")
def _sign(to: To, m: Match, d: str, *operands: str) -> None:
    type_, results = m["type"].removesuffix("x2"), []
    sign = 1 << width(type_) - 1
    for *giver, x in elements(to, m["type"], operands):
        x = flushed(to, m, x, type_)
        x = to.op("xor", x, to.number(sign)) if m[1] == "neg" else to.op("and", x, to.number(~sign))
        results.append(to.op("or", x, to.op("and", giver[0], to.number(sign))) if giver else x)
    pack(to, d, results)


@rule(r"testp\.(finite|infinite|number|notanumber)\.(f32|f64)")
def _classify(to: To, m: Match, d: str, a: str) -> None:
    size = to.op("and", widened(to, m, to.value(a, m[2]), m[2]), to.number(2**63 - 1))
    mode = {"finite": 1, "infinite": 2, "number": 3, "notanumber": 8}[m[1]]
    to.op("compare.f64", size, to.number(0x7FF << 52), d=to.target(d), mode=mode)


@rule(rf"setp?\.(\w+)(?:\.(and|or|xor))?(?:\.ftz)?(?:\.([su]32|f32|b?f16(?:x2)?))?{ANY}")
def _compare(to: To, m: Match, d: str, a: str, b: str, c: str = "") -> None:
    type_, mode = m["type"].removesuffix("x2"), TESTS[m[1]]
    results = [
        to.op("compare.f64", *(widened(to, m, x, type_) for x in values), mode=mode)
        if type_ in ONE
        else to.op("compare", *values, mode=mode, **typed(type_))
        for values in elements(to, m["type"], (a, b))
    ]
    if "|" in d and len(results) == 1:
        results.append(to.op("not", results[0]))
    results = [to.op(m[2], x, to.value(c), bits=1) if c else x for x in results]
    if m[3]:
        true = to.number(ONE.get(m[3].removesuffix("x2"), -1))
        pack(to, d, [to.op("selp", true, ZERO, x) for x in results])
    for target, x in zip(d.split("|"), results, strict=True) if not m[3] else ():
        to.assign(target, x)


@rule(rf"cvt(?:\.(?:r[nzmp]i?|ftz|sat|relu))*\.(\w+){ANY}")
def _convert(to: To, m: Match, d: str, *operands: str) -> None:
    into, source, results = m[1].removesuffix("x2"), m["type"], []
    for x in (to.value(each, source) for each in reversed(operands)):
        if source not in ONE and into not in ONE:
            x = to.op("extend", x, **typed(source))
            x = to.op("saturate", x, mode=source[0] == "s", **typed(into)) if has(m, "sat") else x
            x = to.op("extend", x, **typed(into)) if width(into) < width(source) else x
        elif source not in ONE:
            via = "f32" if into == "f32" else "f64"
            x = to.op(f"from_integer.{via}", x, rounding=rounding(m), **typed(source))
            x = narrowed(to, m, widened(to, m, x, via), into)
        else:
            x = widened(to, m, x, source)
            if has(m, "rni", "rzi", "rmi", "rpi"):
                x = to.op("round.f64", x, rounding=rounding(m))
            nan = to.number((source == "f64" or width(into) == 64) << width(into) - 1)
            x = (
                narrowed(to, m, x, into)
                if into in ONE
                else to.op("to_integer", x, nan, **typed(into))
            )
        results.append(x)
    pack(to, d, results)


@rule(rf"cvta(\.to)?\.({SPACE})\.u64")
def _generic_address(to: To, m: Match, d: str, a: str) -> None:
    x, window = to.value(a), WINDOWS.get(m[2].partition(":")[0])
    x = to.op("join", x, to.number(0 if m[1] else window >> 32), bits=32) if window else x
    to.assign(d, x)


@rule(r"isspacep\.(global|shared|local)")
def _in_space(to: To, m: Match, d: str, a: str) -> None:
    top, window = to.op("shr.u", to.value(a), to.number(56)), WINDOWS.get(m[1], 0)
    to.op("compare", top, to.number(window >> 56), d=to.target(d), mode=TESTS["eq"])


def place(to: To, text: str, space: str) -> dict[str, int]:
    base, _, offset = text.strip("[]").partition("+")
    fields = {"a": to.value(base), "offset": literal(offset or "0")}
    return fields | {"window": WINDOWS.get(space.partition(":")[0], 0)}


@rule(
    rf"(ldu?|st)(?:\.(?:(?P<space>{SPACE})|{ORDER}|{HINT}|v[248]))*{ANY}",
    rf"(atom|red)(?:\.(?:(?P<space>{SPACE})|{ORDER}|{HINT}|v[248]|noftz"
    rf"|(?P<op>add|min|max|and|or|xor|inc|dec|exch|cas)))*{ANY}",
)
def _memory(to: To, m: Match, *operands: str) -> None:
    kind = {"ld": Kind.LOAD, "st": Kind.STORE}.get(m[1][:2], Kind.ATOMIC)
    d, address, *given = ("", *operands) if m[1] in ("st", "red") else operands
    type_, name = m["type"], m["op"] if kind == Kind.ATOMIC else "mov"
    if kind == Kind.ATOMIC and "f" in type_ and name != "exch":
        name = {"f32": "add.f32", "f64": "add.f64"}.get(
            type_, f"atom.add.{type_.removesuffix('x2')}"
        )
        if m["op"] != "add":
            raise LookupError
    strong = kind == Kind.ATOMIC or has(m, "relaxed", "acquire", "release")
    scope = {"device_scope": not has(m, "cta")}
    fields = place(to, address, m["space"] or "") | typed(type_) | scope
    fields["strength"] = STRONG if strong else VOLATILE if has(m, "volatile", "cv", "cg") else WEAK
    flushes = name == "add.f32" and not has(m, "noftz")
    fields["mode"] = type_[0] != "f" if kind == Kind.LOAD else flushes
    targets = [to.target(each) for each in items(d)]
    sources = [to.value(each, type_) for each in items(given[0])] if kind != Kind.LOAD else []
    fields["c"] = to.value(given[1]) if name == "cas" else ZERO
    count, size = max(len(targets), len(sources)), width(type_) // 8
    if not size:
        raise LookupError
    if count > 1:  # one of the targets may be the address
        fields["a"] = to.op("mov", fields["a"])
    if has(m, "release", "acq_rel"):
        to.emit(Kind.FENCE, mode=1, **scope)
    for k in range(count):
        step = to.emit(kind, name, align=size if k else size * count, **fields)
        step.offset += k * size
        step.d, step.b = targets[k] if targets else 0, sources[k] if sources else ZERO
    if has(m, "acquire", "acq_rel"):
        to.emit(Kind.FENCE, mode=2, **scope)


@rule(rf"cp\.async\.c[ag]\.shared(?:::cta)?\.global(?:\.(?:{HINT}))*")
def _copy(to: To, m: Match, target: str, source: str, size: str, taken: str = "") -> None:
    """At once, which is one of the moments that it may happen at."""
    if taken not in ("", size) or size not in ("4", "8", "16"):
        raise LookupError
    for k in range(0, int(size), 4):
        load = to.emit(Kind.LOAD, d=to.code.register(), bits=32, **place(to, source, "global"))
        store = to.emit(Kind.STORE, b=load.d, bits=32, **place(to, target, "shared"))
        load.offset, store.offset = load.offset + k, store.offset + k


@rule(r"membar\.(cta|gl|sys)", r"fence(?:\.(?:sc|acq_rel|acquire|release|cta|gpu|sys))+")
def _fence(to: To, m: Match) -> None:
    mode = 1 if has(m, "release") else 2 if has(m, "acquire") else 3
    to.emit(Kind.FENCE, mode=mode, device_scope=not has(m, "cta"))


@rule(
    r"(bar|barrier)(?:\.cta)?(?:\.(sync|arrive|red\.(?:popc|and|or)))?(\.aligned)?(\.u32|\.pred)?"
)
def _barrier(to: To, m: Match, *operands: str) -> None:
    fields = {"mode": (m[1] == "bar" or bool(m[3])) + 2 * (m[2] == "arrive")}
    names = operands[1:-1] if m[4] else operands
    fields |= dict(zip("ab", map(to.value, names), strict=False))
    if not m[4]:
        to.emit(Kind.BARRIER, **fields)
        return
    vote = to.op("xor", to.value(operands[-1]), to.number(has(m, "and")))
    count = to.emit(Kind.BARRIER, c=vote, d=to.code.register(), **fields).d
    mode = TESTS["eq" if has(m, "and") else "ne"]
    to.assign(operands[0], count if has(m, "popc") else to.op("compare", count, ZERO, mode=mode))


def collective(to: To, kind: int, members: str, name: str = "mov", /, **fields: int) -> int:
    return to.emit(kind, name, d=to.code.register(), e=to.value(members), **fields).d


def ballot(to: To, truth: int, members: str) -> int:
    bit = to.op("shl", to.op("and", truth, to.number(1)), to.value("%laneid"))
    return collective(to, Kind.REDUCE, members, "or", a=bit)


@rule(r"shfl(?:\.sync)?\.(up|down|bfly|idx)\.b32")
def _shuffle(
    to: To, m: Match, d: str, a: str, b: str, c: str, members: str = "%activemask"
) -> None:
    d, _, p = d.partition("|")
    fields = {"a": to.value(a), "b": to.value(b), "c": to.value(c), "p": to.target(p or "_")}
    mode = ("up", "down", "bfly", "idx").index(m[1])
    to.assign(d, collective(to, Kind.SHUFFLE, members, mode=mode, bits=32, **fields))


@rule(r"vote(?:\.sync)?\.(ballot|any|all|uni)(?:\.sync)?\.(?:b32|pred)")
def _vote(to: To, m: Match, d: str, a: str, members: str = "%activemask") -> None:
    x = ballot(to, to.op("xor", to.value(a), to.number(m[1] == "all")), members)
    if m[1] == "uni":  # whether some are true and some are false
        x = to.op("mad", x, ballot(to, to.op("not", to.value(a)), members))
    mode = TESTS["ne" if m[1] == "any" else "eq"]
    to.assign(d, x if m[1] == "ballot" else to.op("compare", x, ZERO, mode=mode))


@rule(rf"match\.(any|all)\.sync{INTEGER}")
def _match(to: To, m: Match, d: str, a: str, members: str) -> None:
    d, _, p = d.partition("|")
    peers = collective(to, Kind.MATCH, members, a=to.value(a), **typed(m["type"]))
    if m[1] == "all":
        same = to.op("compare", peers, ballot(to, to.number(1), members), mode=TESTS["eq"])
        peers = to.op("selp", peers, ZERO, same)
        to.assign(p or "_", same)
    to.assign(d, peers)


@rule(rf"redux\.sync\.(add|min|max|and|or|xor){INTEGER}")
def _reduce(to: To, m: Match, d: str, a: str, members: str) -> None:
    to.assign(d, collective(to, Kind.REDUCE, members, m[1], a=to.value(a), **typed(m["type"])))


@rule(r"call(?:\.uni)?")
def _call(to: To, m: Match, *operands: str) -> None:
    results, name, arguments, *_ = [""] * (operands[0][0] != "(") + [*operands, ""]
    if name == "__assertfail":
        to.emit(Kind.TRAP)
    elif name == "vprintf":  # nothing is printed
        to.emit(Kind.STORE, bits=32, **place(to, items(results)[0], ""))
    else:
        to.call(name, items(results), items(arguments))


rule(r"bar\.warp\.sync")(lambda to, m, members: collective(to, Kind.REDUCE, members))
rule(r"activemask\.b32")(lambda to, m, d: to.assign(d, to.value("%activemask")))
rule(r"bra(?:\.uni)?")(lambda to, m, label: to.jump(label))
rule(r"ret(?:\.uni)?")(lambda to, m: to.jump(None))
rule(r"exit")(lambda to, m: to.emit(Kind.EXIT))
rule(r"trap|brkpt")(lambda to, m: to.emit(Kind.TRAP))
# These bear on time alone.
rule(
    r"nanosleep\.u32|prefetchu?\..*|griddepcontrol\..*|cp\.async\.(commit_group|wait_group|wait_all)"
)(lambda *_: None)
