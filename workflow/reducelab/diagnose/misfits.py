"""Signs in the source that a kernel expects other input than the check gives it.

They are asked for only once a fault has shown, which may then be the check's and not the kernel's.
"""

import re
from collections.abc import Iterator

from reducelab.data.datafile import DataFile
from reducelab.diagnose.findings import Finding, NotRun
from reducelab.diagnose.inference import Inference
from reducelab.diagnose.kernel import Kernel
from reducelab.diagnose.options import Options
from reducelab.diagnose.reading.builtins import BLOCK, THREAD
from reducelab.diagnose.reading.flow import COMPARISONS, ORDERINGS, Arithmetic, sources
from reducelab.diagnose.reading.syntax import part, parts, text, walk, words
from reducelab.diagnose.reading.types import resolve
from reducelab.diagnose.setup import Argument
from reducelab.diagnose.stages import FILE, GIVEN

MISPLACED = {"dropped", "repeated", "unknown", "out-of-bounds", "crash"}
BIT_CASTS = re.compile(r"vloada?_half|as_(half|float|double|u?(char|short)\d)|__\w+_as_|__dp[24]a")
AS_BYTE = re.compile(r"(?i)unsigned\s+char|uchar|uint8_t|&\s*(0xff|255)")
PADS = re.compile(r"(?i)\bpad|_pad|padd|round_?up|align_?up|\.(resize\(|push_back\(0)")
OFFSET = re.compile(r"(?i)off|begin|start|first|base|skip")
STRIDE = re.compile(r"(?i)inc|pitch|stride|step")


def refuse(inference: Inference, options: Options, kinds: set[str]) -> None:
    """Raise NotRun if a misfit could account for faults of these kinds."""
    found = list(_sorted_keys(inference, options))
    if kinds <= MISPLACED:
        for find in (_other_type, _part_of_the_input, _computed_bins, _copies_of_the_bins, _ascii):
            found += find(inference)
        found += _saturating(inference) if kinds == {"dropped"} else ()
        found += _longer_buffer(inference) if "out-of-bounds" in kinds else ()
    if kinds == {"race"}:
        found += _distinct_keys(inference, options)
    if found:
        raise found[0]


def _other_type(inference: Inference) -> Iterator[NotRun]:
    kernel, x = inference.kernels[0], inference.setup.inputs.get("x")
    if x is None:
        return
    unpacks = (
        not x.type.is_float and x.type.itemsize > 1 and any(map(BIT_CASTS.match, kernel.words))
    )
    if unpacks or _is_cast(kernel, x):
        yield NotRun(
            "unsupported",
            f"{x.name} is declared as {x.type}, and the kernel reads its bits as another type.",
            f"Declare {x.name} as a pointer to what it really holds.",
            kernel.place,
        )


def _is_cast(kernel: Kernel, x: Argument) -> bool:
    for node in walk(kernel.item.whole, "cast_expression", "call_expression"):
        function = part(node, "function")
        if function is None:
            target, value = text(part(node, "type")), part(node, "value")
        elif text(function).startswith("reinterpret_cast"):
            target, value = text(parts(function)[-1])[1:-1], part(node, "arguments")
        else:
            continue
        type_ = resolve(kernel.unit, target, kernel.bindings)
        if type_ and type_.pointers and x.name in words(value) and type_.dtype != x.type.dtype:
            return True
    return False


def _part_of_the_input(inference: Inference) -> Iterator[NotRun]:
    flow, setup = inference.kernels[0].flow, inference.setup
    indexing = flow.indexing(each.name for each in setup.inputs.values())
    for scalar in (a for a in setup.first.arguments if a.name in indexing):
        strides = STRIDE.search(scalar.name) and scalar.name in flow.factors
        whole = "0" if OFFSET.search(scalar.name) else "1" if strides else scalar.value
        if scalar.value != whole:
            yield NotRun(
                "unsupported",
                f"With {scalar.name} = {scalar.value} the kernel adds a part of its input, and the "
                "check knows only the total of the whole.",
                f"Give --arg {scalar.name}={whole}.",
            )


def _longer_buffer(inference: Inference) -> Iterator[NotRun]:
    """As for padding with zeros, indices from 1, or a total that is kept after the input."""
    kernel, setup = inference.kernels[0], inference.setup
    if kernel.launch is None or inference.origins["n"] == GIVEN:
        return
    length = next((each for each in setup.first.lengths if each.value == "n"), None)
    named = (text(kernel.passed(length.name)), setup.n) if length else None
    host = " ".join(text(item.whole) for item in kernel.unit.items if kernel.unit.on_host(item))
    kept = f" --arg {length.name}={setup.n}" if length else ""
    for each in setup.inputs.values():
        constant, scaled = kernel.allocated(each.name), kernel.allocated(each.name, named)
        if inference.guessed("n") and constant and scaled in (None, constant):
            continue  # it says nothing of a guessed n
        cells = scaled if inference.guessed("n") else constant or scaled
        if cells > setup.n if cells else PADS.search(host):
            room = f"allocates {cells:,} for" if cells else "may pad"
            yield NotRun(
                "ambiguous",
                f"The kernel goes outside its {setup.n:,} elements, but the file {room} "
                f"{each.name}, and what the host puts in the rest is not known.",
                f"If the kernel should add the whole buffer, give --n {cells or 'LENGTH'}{kept}. "
                f"If it should stay inside, give --n {setup.n}.",
                kernel.place,
            )


def signed_bytes(inference: Inference) -> list[Finding]:
    """An index that is a plain `char`, and that nothing in the kernel makes unsigned."""
    kernel, index = inference.kernels[0], inference.setup.inputs.get("index")
    if index is None or index.type.dtype != "int8" or AS_BYTE.search(kernel.code_text):
        return []
    message = f"{index.name} is a signed char, so a byte of 128 or more is a negative index."
    cure = f"Make {index.name} an unsigned char."
    return [Finding("out-of-bounds", message, cure, kernel.place, "suspected")]


def _ascii(inference: Inference) -> Iterator[NotRun]:
    for each in signed_bytes(inference) if (inference.setup.bins or 0) > 128 else ():
        cure = f"{each.cure} If it only ever holds ASCII, give --bins 128."
        yield NotRun("ambiguous", each.message, cure, each.place)


def _on_keys(inference: Inference) -> list[tuple[Arithmetic, int]]:
    """What is done to a scatter-add's indices, with how many of its operands are indices."""
    keys, arithmetic = inference.roles[0].named("index"), inference.kernels[0].flow.arithmetic
    counts = ((each, sum(keys in sources(tags) for tags in each.operands)) for each in arithmetic)
    return [(each, count) for each, count in counts if count]


def _computed_bins(inference: Inference) -> Iterator[NotRun]:
    for each, _ in _on_keys(inference):
        # An index may be added to a pointer, or to the start of a thread's or a block's copy.
        offset = len(each.operands) < 2 or any({THREAD, BLOCK} & tags for tags in each.operands)
        if each.operator in ("", "&&", "||", "!", *COMPARISONS) or (
            each.operator == "+" and offset
        ):
            continue
        yield NotRun(
            "unsupported",
            f"The kernel works out each bin from {inference.roles[0].named('index')} (see "
            f"`{each.operator}` on line {each.place.line}), and the check knows the right "
            "answer only where an index is its own bin.",
            None
            if inference.origins["bins"] == GIVEN
            else "If that leaves small indices as they are, give their number with --bins.",
            each.place,
        )


def _copies_of_the_bins(inference: Inference) -> Iterator[NotRun]:
    keys, accesses = inference.roles[0].named("index"), inference.kernels[0].flow.accesses
    for access in accesses if inference.origins["bins"] not in (GIVEN, FILE) else ():
        if not access.is_global and keys in sources(access.index) and THREAD in access.index:
            yield NotRun(
                "ambiguous",
                "A block keeps several copies of the bins, so their number is not known.",
                "Give the number of bins with --bins.",
                access.place,
            )


def _sorted_keys(inference: Inference, options: Options) -> Iterator[NotRun]:
    for each, count in () if _has_own_keys(options) else _on_keys(inference):
        if count > 1 and each.operator in ("==", "!="):
            yield NotRun(
                "ambiguous",
                "The kernel compares one index with another, and fails on indices in no order.",
                "Give --skew sorted if it needs them sorted, and otherwise --skew uniform.",
                each.place,
            )


def _distinct_keys(inference: Inference, options: Options) -> Iterator[NotRun]:
    setup = inference.setup
    roomy = inference.origins["bins"] == FILE and (setup.bins or 0) >= setup.n
    if roomy and not (_has_own_keys(options) or inference.guessed("n") or setup.uses_local):
        yield NotRun(
            "ambiguous",
            "It races where two elements have one index. The file has a bin for each element, so "
            "its indices may all differ.",
            "If they can repeat, give --skew uniform. Otherwise give your own with --index.",
            inference.kernels[0].place,
        )


def _has_own_keys(options: Options) -> bool:
    return bool(options.skew or (isinstance(options.data, DataFile) and options.data.index))


def _saturating(inference: Inference) -> Iterator[NotRun]:
    holder = inference.roles[0].holder
    for each in inference.kernels[0].flow.arithmetic if inference.setup.bins else ():
        caps = each.operator in (*ORDERINGS, "min")
        if caps and any(sources(tags) == {holder} for tags in each.operands):
            message = f"The kernel puts a limit on what a bin of {holder} can hold."
            yield NotRun("unsupported", message, "Check it with a smaller --n.", each.place)
