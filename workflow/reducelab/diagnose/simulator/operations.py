"""Decoding an opcode into one of the operations in machine/arithmetic.h, with its types."""

from functools import cache

from reducelab.diagnose.simulator import engine

WIDTHS = {f"{kind}{bits}": bits for kind in "bsu" for bits in (8, 16, 32, 64)}
WIDTHS |= {"pred": 1, "f16": 16, "bf16": 16, "f16x2": 32, "bf16x2": 32, "f32": 32, "f64": 64}
FRACTIONS = {"f16": 10, "bf16": 7, "f16x2": 10, "bf16x2": 7, "f32": 23, "f64": 52}  # stored bits

# The flags that each word sets, as `Flag` in arithmetic.h.
TESTS = {"lt": 1, "eq": 2, "le": 3, "gt": 4, "ne": 5, "ge": 6}
TESTS |= {f"{name}u": outcomes + 8 for name, outcomes in TESTS.items()}
TESTS |= {"lo": 1, "ls": 3, "hi": 4, "hs": 6, "num": 7, "nan": 8}
ROUNDINGS = {"rn": 0, "rz": 256, "rm": 512, "rp": 768}
MODIFIERS = {"ftz": 0, "approx": 0, "full": 0, "sat": 16, "relu": 32, "NaN": 64}
MODIFIERS |= {f"{name}i": flags + 128 for name, flags in ROUNDINGS.items()}


@cache
def decode(opcode: str) -> tuple[int, ...]:
    """As `Operation` in arithmetic.h. Raises LookupError.

    A word that is not known stays in the name that is looked up, so it is never ignored.
    """
    verb, *words = opcode.split(".")
    types = [word for word in words if word in WIDTHS] or ["b64"]
    if len(types) != (2 if verb in ("cvt", "dp4a") else 1):
        raise LookupError(opcode)
    floats = not FRACTIONS.keys().isdisjoint(types)
    known = (ROUNDINGS | MODIFIERS if floats else {}) | (TESTS if verb == "setp" else {})
    name = ".".join([verb, *(word for word in words if word not in known | WIDTHS)])
    # An entry for these very types comes first, then one for their kind, then one for any bits.
    names = [".".join([name, *types])] if MODIFIERS.keys().isdisjoint(words) else []
    names.append(f"{name}.{'f' if floats else types[0][0]}")
    numbers = engine.arithmetic()
    number = numbers[next((each for each in names if each in numbers), name)]

    def layout(type_: str) -> tuple[int, ...]:
        bits = WIDTHS[type_]
        flushes = "ftz" in words and (type_ == "f32" or (verb != "cvt" and type_[0] == "f"))
        return bits, 2**bits - 1, (type_[0] == "s") << bits - 1, FRACTIONS.get(type_, 0), flushes

    return *layout(types[-1]), *layout(types[0]), sum(known.get(w, 0) for w in words), number
