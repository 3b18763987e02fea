"""Single instructions on awkward operands: against Python's exact arithmetic, and against a GPU."""

import math
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from reducelab.diagnose.simulator import Buffer, Launch, Module, simulate
from reducelab.errors import Unsupported

COUNT = 2048
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
ROUNDINGS = ("rn", "rz", "rm", "rp")


def bits(type_):
    return 32 if type_.endswith("x2") else int(re.sub(r"\D", "", type_))


def operands(type_, seed):
    """Raw bits: edge cases, small numbers, and anything at all. `lane` and `count` are small."""
    random = np.random.default_rng(seed)
    if type_ in ("lane", "count"):
        return random.integers(0, 32 if type_ == "lane" else 70, COUNT, np.uint64)
    size = bits(type_)
    choices = [random.integers(0, 2**size, COUNT, np.uint64)]
    if type_ in FLOATS:
        info = ml_dtypes.finfo(FLOATS[type_])
        edges = [0, 0.5, 1, 2.5, info.max, info.tiny, info.smallest_subnormal, np.inf, np.nan]
        signed = random.choice(np.array(edges, float), COUNT) * random.choice([-1, 1], COUNT)
        for values in (signed, random.normal(0, 100, COUNT)):
            choices.append(values.astype(FLOATS[type_]).view(f"u{size // 8}").astype(np.uint64))
    else:
        edges = [0, 1, 2, 2 ** (size - 1) - 1, 2 ** (size - 1), 2**size - 1]
        choices.append(random.choice(np.array(edges, np.uint64), COUNT))
    return np.choose(random.integers(0, len(choices), COUNT), choices)


def program(text, types):
    """A kernel that loads a, b, c and e, runs `text`, and stores d. types[0] is that of d."""
    sizes = [32 if each in ("lane", "count") else max(bits(each), 16) for each in types]
    lines = [f".reg .b{size} {name};" for size, name in zip(sizes, "dabce", strict=False)]
    for k in range(1, len(types)):
        lines.append(f"ld.global.b{sizes[k]} {'dabce'[k]}, [at+{8 * COUNT * k}];")
    if " " not in text:
        text += " " + ", ".join("dabce"[: len(types)])
    ptx = f""".version 7.8\n.target sm_80\n.address_size 64
    .visible .entry k(.param .u64 cells) {{
        .reg .b64 at; .reg .b32 i, j; .reg .pred p, q;
        ld.param.u64 at, [cells]; mov.u32 i, %ctaid.x; mov.u32 j, %tid.x;
        mad.lo.u32 i, i, 64, j; mad.wide.u32 at, i, 8, at;
        {" ".join(lines)} {text}; st.global.b{sizes[0]} [at], d; ret;
    }}"""
    cells = [np.zeros(COUNT, np.uint64), *(operands(t, k) for k, t in enumerate(types[1:]))]
    return ptx, np.stack(cells)


def run(ptx, cells):
    buffer = Buffer.of("cells", cells)
    assert simulate(Launch(Module(ptx), "k", (COUNT // 64,), (64,), (buffer,))).faults == ()
    return buffer.data.view(np.uint64)[:COUNT]


def numbers(raw, type_):
    if type_ in ("lane", "count"):
        return raw.tolist()
    plain = raw.astype(f"u{bits(type_) // 8}")
    if type_ in FLOATS:
        with np.errstate(invalid="ignore"):
            return plain.view(FLOATS[type_]).astype(float).tolist()
    return plain.view(f"{'i' if type_[0] == 's' else 'u'}{bits(type_) // 8}").tolist()


def whole(x, mode):
    return {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](x)


def rounded(x, type_, mode):
    info = ml_dtypes.finfo(FLOATS[type_])
    exponent = x.numerator.bit_length() - x.denominator.bit_length()
    exponent -= abs(x) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    result, sign = whole(x / step, mode) * step, 1 if x > 0 else -1
    if abs(result) <= Fraction(float(info.max)):
        return float(result)
    return sign * (math.inf if mode in ("rn", "rp" if x > 0 else "rm") else float(info.max))


EXACT = {"add": lambda a, b: a + b, "mul": lambda a, b: a * b, "fma": lambda a, b, c: a * b + c}
EXACT |= {"sub": lambda a, b: a - b, "div": lambda a, b: a / b if b else None}
ROUNDED = [
    (f"{name}.{mode}.{type_}", [type_] * (1 + exact.__code__.co_argcount), exact)
    for name, exact in EXACT.items()
    for type_ in FLOATS
    for mode in (ROUNDINGS if bits(type_) > 16 else ["rn"])
    if bits(type_) > 16 or name == "fma" or (type_ == "f16" and name != "div")
] + [
    (f"cvt.{mode}.{into}.{source}", [into, source], lambda a: a)
    for into, source in map(
        str.split, ["f32 f64", "f16 f32", "f16 f64", "f32 s64", "f64 u64", "f16 s32", "bf16 f32"]
    )
    for mode in (ROUNDINGS[:2] if into == "bf16" else ROUNDINGS)
]


def quotient(a, b):
    return math.trunc(Fraction(a, b)) if b else None


def signed(x, size):
    return (x + 2 ** (size - 1)) % 2**size - 2 ** (size - 1)


def clamped(x, size):
    return max(-(2 ** (size - 1)), min(x, 2 ** (size - 1) - 1))


def chain(first, second):
    """A 64-bit sum or difference from two halves and a carry."""
    return (
        "{ .reg .b32 l, h, m, n; mov.b64 {l, h}, a; mov.b64 {m, n}, b;"
        f" {first}.cc.u32 l, l, m; {second}.u32 h, h, n; mov.b64 d, {{l, h}}; }} mov.b64 d, d"
    )


WHOLE = [
    ("mul.hi.s64", "s64 s64 s64", lambda a, b: a * b >> 64),
    ("mul.hi.u64", "u64 u64 u64", lambda a, b: a * b >> 64),
    ("mad.hi.s32", "s32 s32 s32 s32", lambda a, b, c: (a * b >> 32) + c),
    ("mad.wide.s32", "s64 s32 s32 s64", lambda a, b, c: a * b + c),
    ("mul.wide.u16", "u32 u16 u16", lambda a, b: a * b),
    ("div.s64", "s64 s64 s64", quotient),
    ("div.u32", "u32 u32 u32", quotient),
    ("rem.s32", "s32 s32 s32", lambda a, b: a - b * quotient(a, b) if b else None),
    ("min.s16", "s16 s16 s16", min),
    ("max.u64", "u64 u64 u64", max),
    ("abs.s32", "s32 s32", abs),
    ("shr.s32", "s32 s32 count", lambda a, b: a >> b),
    ("shr.u64", "u64 u64 count", lambda a, b: a >> b),
    ("shl.b64", "u64 u64 count", lambda a, b: a << b),
    ("popc.b64", "u32 u64", int.bit_count),
    ("clz.b32", "u32 u32", lambda a: 32 - a.bit_length()),
    ("bfind.u64", "s32 u64", lambda a: a.bit_length() - 1),
    ("bfind.shiftamt.u32", "s32 u32", lambda a: 32 - a.bit_length() if a else -1),
    ("bmsk.clamp.b32", "u32 count count", lambda a, b: 2**b - 1 << a),
    ("mul24.lo.s32", "s32 s32 s32", lambda a, b: signed(a, 24) * signed(b, 24)),
    (
        "dp4a.s32.u32",
        "s32 s32 u32 s32",
        lambda a, b, c: c + sum(signed(a >> k, 8) * (b >> k & 255) for k in (0, 8, 16, 24)),
    ),
    ("brev.b32", "u32 u32", lambda a: int(f"{a:032b}"[::-1], 2)),
    ("bfe.u32", "u32 u32 count count", lambda a, b, c: a >> b & 2**c - 1),
    (
        "bfi.b64",
        "u64 u64 u64 count count",
        lambda a, b, c, e: b & ~(2**e - 1 << c) | (a & 2**e - 1) << c,
    ),
    ("shf.l.wrap.b32", "u32 u32 u32 count", lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
    ("shf.r.clamp.b32", "u32 u32 u32 count", lambda a, b, c: (b << 32 | a) >> min(c, 32)),
    ("cvt.s64.s16", "s64 s16", int),
    ("cvt.s32.s8", "s32 s8", int),
    ("cvt.s8.u8", "s16 u8", lambda a: signed(a, 8)),
    ("cvt.u8.s8", "s16 s8", lambda a: a % 256),
    ("cvt.sat.s16.s64", "s16 s64", lambda a: clamped(a, 16)),
    ("cvt.rzi.s32.f32", "s32 f32", lambda a: clamped(int(a), 32)),
    ("cvt.rni.s64.f64", "s64 f64", lambda a: clamped(round(a), 64)),
    ("set.ltu.u32.f32", "s32 f32 f32", lambda a, b: -(a < b)),
    ("set.ge.u32.s64", "s32 s64 s64", lambda a, b: -(a >= b)),
    (chain("add", "addc"), "u64 u64 u64", lambda a, b: a + b),
    (chain("sub", "subc"), "u64 u64 u64", lambda a, b: a - b),
]


def finite_rows(cells, types):
    columns = [numbers(raw, type_) for raw, type_ in zip(cells, types, strict=True)]
    return [(d, *rest) for d, *rest in zip(*columns, strict=True) if all(map(math.isfinite, rest))]


@pytest.mark.parametrize(("text", "types", "exact"), ROUNDED, ids=[case[0] for case in ROUNDED])
def test_a_float_result_is_rounded_once(text, types, exact):
    ptx, cells = program(text, types)
    cells[0] = run(ptx, cells)
    for got, *given in finite_rows(cells[:, : COUNT if bits(types[0]) == 16 else 512], types):
        if (x := exact(*map(Fraction, given))) is not None:
            assert got == rounded(x, types[0], text.split(".")[1]), given


def test_a_long_integer_just_past_a_tie_is_rounded_once():
    ptx, cells = program("cvt.rn.bf16.s64", ["bf16", "s64"])
    cells[1] = 2**60 + 2**52 + 1
    assert numbers(run(ptx, cells), "bf16")[0] == 2**60 + 2**53


@pytest.mark.parametrize(("text", "types", "exact"), WHOLE, ids=[case[0][:16] for case in WHOLE])
def test_an_integer_result_is_exact(text, types, exact):
    ptx, cells = program(text, types := types.split())
    cells[0] = run(ptx, cells)
    for got, *given in finite_rows(cells, types):
        if (x := exact(*given)) is not None:
            assert (got - x) % 2 ** bits(types[0]) == 0, given


@pytest.mark.parametrize(
    "text",
    ["add.sat.s32", "mul24.hi.s32", "add.rs.f32", "add.f32.f16", "min.f32 d, a, b, b", "add.f32x2"],
)
def test_a_form_that_is_not_known_is_refused_and_not_taken_for_another(text):
    with pytest.raises(Unsupported, match=f"lacks the instruction {text.split()[0]},"):
        run(*program(text, ["u32"] * 3))


def voted(instruction):
    return f"setp.lt.u32 p, a, 30; {instruction}; selp.u32 d, 1, 0, q"


def atomic(opcode, size, rest="b"):
    return (
        f"st.global.b{size} [at], a; atom.global.{opcode} d, [at], {rest};"
        f" ld.global.b{size} d, [at]"
    )


OTHERS = [
    *(
        (f"{name}.f32", "f32 f32 f32")
        for name in ("min", "max", "max.NaN", "add.ftz", "add.sat", "copysign")
    ),
    *((name, "f64 f64 f64") for name in ("min.f64", "max.f64")),
    *(
        (name, "f32 f32")
        for name in (
            "sqrt.rp.f32",
            "rcp.rn.f32",
            "cvt.rni.f32.f32",
            "cvt.sat.f32.f32",
            "abs.ftz.f32",
        )
    ),
    *(
        (name, "f16x2 f16x2 f16x2")
        for name in ("add.f16x2", "mul.rn.ftz.f16x2", "max.f16x2", "set.gt.f16x2.f16x2")
    ),
    ("fma.rn.relu.bf16x2", "bf16x2 bf16x2 bf16x2 bf16x2"),
    ("cvt.rn.f16x2.f32", "f16x2 f32 f32"),
    ("cvt.f32.f16", "f32 f16"),
    ("cvt.f64.f32", "f64 f32"),
    ("cvt.rpi.u64.f32", "u64 f32"),
    ("cvt.rmi.s32.f64", "s32 f64"),
    ("cvt.rzi.u16.f16", "u16 f16"),
    ("bfe.s32", "s32 s32 count count"),
    ("bfe.s64", "s64 s64 count count"),
    ("prmt.b32", "u32 u32 u32 u32"),
    ("fns.b32", "u32 u32 lane lane"),
    *(
        (f"shfl.sync.{how}.b32 d|p, a, b, {c}, -1; @p not.b32 d, d", "u32 u32 lane")
        for how, c in (
            ("up", 0),
            ("up", 0x1800),
            ("down", 31),
            ("down", 0x101F),
            ("bfly", 0x181F),
            ("idx", 0x101F),
        )
    ),
    *((voted(f"vote.sync.{how}.pred q, p, -1"), "u32 lane") for how in ("any", "all", "uni")),
    ("setp.lt.u32 p, a, 9; vote.sync.ballot.b32 d, !p, -1", "u32 lane"),
    (voted("bar.red.and.pred q, 0, p"), "u32 lane"),
    ("setp.lt.u32 p, a, 9; bar.red.popc.u32 d, 0, p", "u32 lane"),
    ("match.any.sync.b64 d, a, -1", "u32 u64"),
    ("shr.u32 a, i, 5; match.all.sync.b32 d|p, a, -1", "u32 u32"),
    *((f"redux.sync.{how} d, a, -1", "u32 u32") for how in ("add.u32", "min.s32", "xor.b32")),
    *((f"mov.u32 d, %lanemask_{which}", "u32") for which in ("eq", "lt", "le", "gt", "ge")),
    *(
        (atomic(f"{name}.{t}", bits(t)), f"{t} {t} {t}")
        for name, t in map(
            str.split,
            (
                "add f32",
                "add f64",
                "add.noftz f16",
                "add.noftz f16x2",
                "inc u32",
                "dec u32",
                "min s64",
            ),
        )
    ),
    (atomic("cas.b64", 64, "b, c"), "u64 u64 u64 u64"),
]


def test_a_gpu_gives_the_same_bits_for_each_instruction(cuda_device):
    import cupy

    differences = []
    for text, types, *_ in ROUNDED + WHOLE + OTHERS:
        types = types.split() if isinstance(types, str) else types
        ptx, cells = program(text, types)
        module = cupy.cuda.function.Module()
        module.load(ptx.encode())
        there = cupy.asarray(cells)
        module.get_function("k")((COUNT // 64,), (64,), (there,))
        real, ours = there.get()[0], run(ptx, cells)
        wrong = real != ours
        if types[0] in FLOATS:  # which NaN it is, PTX leaves open
            wrong &= ~(np.isnan(numbers(real, types[0])) & np.isnan(numbers(ours, types[0])))
        if re.match(r"(div|rem)\.[su]", text):  # as it does a division by zero
            wrong &= cells[2] != 0
        for k in np.flatnonzero(wrong)[:3]:
            differences.append(f"{text}: {[hex(x) for x in (real[k], ours[k], *cells[1:, k])]}")
    assert not differences, "\n".join(differences)
