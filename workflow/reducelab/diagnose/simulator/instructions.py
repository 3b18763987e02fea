"""What each PTX instruction means, in the engine's steps.

A rule's pattern covers the whole opcode, so a modifier that it does not know is never ignored.
An instruction that only computes needs no rule: it is an entry in machine/arithmetic.h.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

from reducelab.diagnose.simulator.operations import WIDTHS, decode
from reducelab.diagnose.simulator.ptx import literal
from reducelab.diagnose.simulator.steps import STRONG, VOLATILE, WEAK, WINDOWS, ZERO, Kind

if TYPE_CHECKING:
    from reducelab.diagnose.simulator.lowering import Lowering

To: TypeAlias = "Lowering"
Match = re.Match[str]
Rule = Callable[..., object]

INTEGER = r"\.(?P<type>[bsu](?:8|16|32|64)|pred)"
ANY = r"\.(?P<type>[bsuf](?:8|16|32|64)|b?f16(?:x2)?|pred)"
SPACE = r"global|shared(?:::cta)?|local|const|param(?:::\w+)?"
ORDER = r"weak|volatile|relaxed|acquire|release|acq_rel|sc|cta|gpu|sys"
HINT = r"ca|cg|cs|lu|cv|wb|wt|nc|L[12]::\w+"
ONE = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F800000}

_RULES: list[tuple[re.Pattern[str], Rule]] = []


def rule(*patterns: str) -> Callable[[Rule], None]:
    return lambda function: _RULES.extend((re.compile(each), function) for each in patterns)


@cache
def rule_for(opcode: str) -> tuple[Rule, Match]:
    return next((function, m) for pattern, function in _RULES if (m := pattern.fullmatch(opcode)))


def items(operand: str) -> list[str]:
    return [each for each in operand.strip("{}()").split(",") if each]


def has(m: Match, *words: str) -> bool:
    return not set(words).isdisjoint(m[0].split("."))


def pack(to: To, d: str, parts: list[int], bits: int = 16) -> None:
    whole = parts[-1]
    for part in reversed(parts[:-1]):
        whole = to.op(f"join.b{bits}", part, whole)
    to.assign(d, whole)


@rule(rf"mov{ANY}")
def _move(to: To, m: Match, d: str, a: str) -> None:
    targets, sources = items(d), [to.value(each, m["type"]) for each in items(a)]
    bits = WIDTHS[m["type"]] // len(targets)
    if len(targets) == 1:
        return pack(to, targets[0], sources, bits // len(sources))
    whole = to.op("mov", sources[0])
    for k, target in enumerate(targets):
        to.op("shr", whole, to.number(k * bits), d=to.target(target))
    return None


@rule(rf"(add|sub|mad)(?=c|.*\.cc)(c?)(\.lo|\.hi)?(\.cc)?{INTEGER}")
def _with_carry(to: To, m: Match, d: str, *operands: str) -> None:
    *factors, b = map(to.value, operands)
    a = to.op(f"mul{m[3]}.{m['type']}", *factors) if m[3] else factors[0]
    carry = to.carry if m[2] else ZERO
    flip = to.number(m[1] == "sub")  # a - b - borrow is a + ~b + (1 - borrow)
    b, carry = to.op("not", b) if m[1] == "sub" else b, to.op("xor", carry, flip)
    total = to.op("add", to.op("add", a, b), carry)
    if m[4]:
        to.op("xor", to.op(f"carry.{m['type']}", a, b, carry), flip, d=to.carry)
    to.assign(d, total)


@rule(r"bfi\.b(32|64)")
def _insert(to: To, m: Match, d: str, *operands: str) -> None:
    a, b, start, length = map(to.value, operands)
    to.op("insert", a, b, to.op("join.b8", start, length), d=to.target(d))


@rule(rf"setp?\.(\w+)(?:\.(and|or|xor))?(\.ftz)?(?:\.([su]32|f32|b?f16(?:x2)?))?{ANY}")
def _compare(to: To, m: Match, d: str, a: str, b: str, c: str = "") -> None:
    type_ = m["type"]
    results = [to.op(f"setp.{m[1]}{m[3] or ''}.{type_}", to.value(a, type_), to.value(b, type_))]
    if type_.endswith("x2"):
        results.append(to.op("shr", results[0], to.number(16)))
    elif "|" in d:
        results.append(to.op("not", results[0]))
    results = [to.op(f"{m[2]}.pred", x, to.value(c)) if c else x for x in results]
    if m[4]:
        true = to.number(ONE.get(m[4].removesuffix("x2"), -1))
        pack(to, d, [to.op("selp", true, ZERO, x) for x in results])
    else:
        for target, x in zip(d.split("|"), results, strict=True):
            to.assign(target, x)


@rule(r"cvt\..*f16x2\.f32")
def _convert_two(to: To, m: Match, d: str, high: str, low: str) -> None:
    pack(to, d, [to.op(m[0], to.value(each, "f32")) for each in (low, high)])


@rule(rf"cvta(\.to)?\.({SPACE})\.u64")
def _generic_address(to: To, m: Match, d: str, a: str) -> None:
    x, window = to.value(a), WINDOWS.get(m[2].partition(":")[0])
    x = to.op("join.b32", x, to.number(0 if m[1] else window >> 32)) if window else x
    to.assign(d, x)


@rule(r"isspacep\.(global|shared|local)")
def _in_space(to: To, m: Match, d: str, a: str) -> None:
    top, window = to.op("shr", to.value(a), to.number(56)), WINDOWS.get(m[1], 0)
    to.op("setp.eq", top, to.number(window >> 56), d=to.target(d))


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
    strong = kind == Kind.ATOMIC or has(m, "relaxed", "acquire", "release")
    scope = {"device_scope": not has(m, "cta")}
    fields = place(to, address, m["space"] or "") | scope
    fields["strength"] = STRONG if strong else VOLATILE if has(m, "volatile", "cv", "cg") else WEAK
    fields["mode"] = (name, type_) == ("add", "f32") and not has(m, "noftz")
    targets = [to.target(each) for each in items(d)]
    sources = [to.value(each, type_) for each in items(given[0])] if kind != Kind.LOAD else []
    fields["c"] = to.value(given[1]) if name == "cas" else ZERO
    count, size = max(len(targets), len(sources)), WIDTHS[type_] // 8
    if not size:
        raise LookupError
    if count > 1:  # one of the targets may be the address
        fields["a"] = to.op("mov", fields["a"])
    if has(m, "release", "acq_rel"):
        to.emit(Kind.FENCE, mode=1, **scope)
    for k in range(count):
        step = to.emit(kind, f"{name}.{type_}", align=size if k else size * count, **fields)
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
        load = to.emit(Kind.LOAD, "mov.b32", d=to.register(), **place(to, source, "global"))
        store = to.emit(Kind.STORE, "mov.b32", b=load.d, **place(to, target, "shared"))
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
    count = to.result(Kind.BARRIER, c=vote, **fields)
    test = "setp.eq" if has(m, "and") else "setp.ne"
    to.assign(operands[0], count if has(m, "popc") else to.op(test, count, ZERO))


def ballot(to: To, truth: int, members: str) -> int:
    bit = to.op("shl", to.op("and", truth, to.number(1)), to.value("%laneid"))
    return to.result(Kind.REDUCE, "or", a=bit, e=to.value(members))


@rule(r"shfl(?:\.sync)?\.(up|down|bfly|idx)\.b32")
def _shuffle(
    to: To, m: Match, d: str, a: str, b: str, c: str, members: str = "%activemask"
) -> None:
    d, _, p = d.partition("|")
    fields = {"a": to.value(a), "b": to.value(b), "c": to.value(c), "p": to.target(p or "_")}
    mode = ("up", "down", "bfly", "idx").index(m[1])
    to.emit(Kind.SHUFFLE, "mov.b32", d=to.target(d), e=to.value(members), mode=mode, **fields)


@rule(r"vote(?:\.sync)?\.(ballot|any|all|uni)(?:\.sync)?\.(?:b32|pred)")
def _vote(to: To, m: Match, d: str, a: str, members: str = "%activemask") -> None:
    x = ballot(to, to.op("xor", to.value(a), to.number(m[1] == "all")), members)
    if m[1] == "uni":  # whether some are true and some are false
        x = to.op("mul.lo", x, ballot(to, to.op("not", to.value(a)), members))
    test = "setp.ne" if m[1] == "any" else "setp.eq"
    to.assign(d, x if m[1] == "ballot" else to.op(test, x, ZERO))


@rule(rf"match\.(any|all)\.sync{INTEGER}")
def _match(to: To, m: Match, d: str, a: str, members: str) -> None:
    d, _, p = d.partition("|")
    peers = to.result(Kind.MATCH, f"mov.{m['type']}", a=to.value(a), e=to.value(members))
    if m[1] == "all":
        same = to.op("setp.eq", peers, ballot(to, to.number(1), members))
        peers = to.op("selp", peers, ZERO, same)
        to.assign(p or "_", same)
    to.assign(d, peers)


@rule(rf"redux\.sync\.((?:add|min|max|and|or|xor){INTEGER})")
def _reduce(to: To, m: Match, d: str, a: str, members: str) -> None:
    to.emit(Kind.REDUCE, m[1], d=to.target(d), a=to.value(a), e=to.value(members))


@rule(r"call(?:\.uni)?")
def _call(to: To, m: Match, *operands: str) -> None:
    results, name, arguments, *_ = [""] * (operands[0][0] != "(") + [*operands, ""]
    if name == "__assertfail":
        to.emit(Kind.TRAP)
    elif name == "vprintf":  # nothing is printed
        to.emit(Kind.STORE, "mov.b32", **place(to, items(results)[0], ""))
    else:
        to.call(name, items(results), items(arguments))


rule(r"bar\.warp\.sync")(lambda to, m, members: to.emit(Kind.REDUCE, e=to.value(members)))
rule(r"activemask\.b32")(lambda to, m, d: to.assign(d, to.value("%activemask")))
rule(r"bra(?:\.uni)?")(lambda to, m, label: to.jump(label))
rule(r"ret(?:\.uni)?")(lambda to, m: to.jump(None))
rule(r"exit")(lambda to, m: to.emit(Kind.EXIT))
rule(r"trap|brkpt")(lambda to, m: to.emit(Kind.TRAP))
# These bear on time alone.
rule(
    r"nanosleep\.u32|prefetchu?\..*|griddepcontrol\..*|cp\.async\.(commit_group|wait_group|wait_all)"
)(lambda *_: None)


@rule(r"(?:.*\.)?(?P<type>[^.]*)")  # which matches all, and so comes last
def _compute(to: To, m: Match, d: str, *operands: str) -> None:
    decode(m[0])  # so that an unknown opcode is blamed, and not its operands
    if m[0][:3] in ("min", "max") and len(operands) != 2:
        raise LookupError
    to.op(m[0], *(to.value(each, m["type"]) for each in operands), d=to.target(d))
