"""The ordinary launches of a kernel that stands alone. Each part of a launch has a list of choices:
the flag's value alone, or else the file's and then the usual ones."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from reducelab.catalogue.expressions import count
from reducelab.catalogue.launch import Build
from reducelab.catalogue.sources import Source
from reducelab.catalogue.validation import unknown
from reducelab.diagnose import options as defaults
from reducelab.diagnose.acquire import signature
from reducelab.diagnose.acquire.constants import Constants
from reducelab.diagnose.acquire.device_code import device_code
from reducelab.diagnose.acquire.signature import BLOCK_NAME, Kernel
from reducelab.diagnose.acquire.syntax import Item, Unit, text
from reducelab.diagnose.options import ROLES, Options
from reducelab.diagnose.plan import PARTIALS, Argument, Plan, Stage
from reducelab.errors import UserError

GIVEN, FILE, KERNEL, GUESSED = "given", "the file", "the kernel", "guessed"
LARGEST_N = 1 << 20  # that is taken from the file
TINY_N = 16  # for a kernel whose work grows far faster than its length
SIDES = {2: 256, 3: 32, 4: 16}  # of an array with so many dimensions
# What an integer's name suggests. One that suggests nothing is a size.
MEANINGS = {
    r"bin(s|_?count|_?num)|buckets|n(um)?_?bin|classes|hist\w*(size|len)": "bins",
    r"per_?(block|group)|block_?len": "ceil(n / grid)",
    r"per_?(thread|item|work)|chunk": "ceil(n / (grid * block))",
    r"blocks|groups|grid": "grid",
    r"offset|start|begin|first|base|skip|shift|^lo(w|wer)?$|^min|^(is|use|do|has)_|flag": "0",
    r"stride|step|^inc|iter|repeat|^reps?$": "1",
}
MOST_MACROS = 6
_UNDEFINED = re.compile(r"(identifier|type name) ['\"]([A-Z][A-Z\d_]*)['\"]")
FLOAT_ZERO = re.compile(r"(?i)min|^lo|beta|init|offset|start|^a$")


class Guesses:
    def __init__(self, unit: Unit, items: list[Item], options: Options) -> None:
        """`items` is a kernel and any second stage."""
        self.options, self.backend = options, unit.program.backend
        self.constants = constants = Constants(unit)
        names = [options.kernel or "", options.then or ""]
        self.kernels = [
            signature.read_kernel(unit, constants, item, name, options.dtype or "")
            for item, name in zip(items, names, strict=False)
        ]
        self.kernel, self.variables = self.kernels[0], signature.variables_of(unit)
        self.traits = signature.traits_of(unit, items)
        self.own = signature.traits_of(unit, items[:1])
        known = {a.name for kernel in self.kernels for a in kernel.arguments} | {*self.variables}
        for name in options.arguments.keys() - known:
            raise UserError(f"--arg: {unknown('argument', name, known)}")
        self.build = build_of(unit, items, options, [kernel.name for kernel in self.kernels])
        self.overloaded, self.macros = False, dict[str, str]()
        self.choices: dict[str, list[Any]] = {}
        self.origins: dict[str, list[str]] = {}
        self._list_choices(options.n)

    def mend(self, log: str) -> bool:
        """Whether a compile error was for want of something that can be guessed."""
        before = (self.overloaded, len(self.macros))
        self.overloaded |= "overloaded function" in log
        for kind, name in _UNDEFINED.findall(log):  # a macro that the host would define
            is_type = "type" in kind or re.search("TYPE|REAL|^T$|FLOAT", name)
            self.macros.setdefault(name, "float" if is_type else "{block}")
        return before != (self.overloaded, len(self.macros)) and len(self.macros) <= MOST_MACROS

    def _offer(self, part: str, given: Any, *sources: tuple[str, Iterable[Any]]) -> None:
        found = {} if given is None else {given: GIVEN}
        for origin, values in sources if given is None else ():
            found |= {value: origin for value in values if value and value not in found}
        self.choices[part], self.origins[part] = list(found), list(found.values())

    def _passed(self, argument: Argument) -> float | None:
        site, whole = self.kernel.site, "." not in argument.name
        passed = site.arguments[argument.slot : argument.slot + 1] if site and whole else []
        return self.constants.number(passed[0]) if passed else None

    def _list_choices(self, n: int | None) -> None:
        options, kernel, traits = self.options, self.kernel, self.own
        scalars = [a for a in kernel.arguments if a.kind == "scalar" and not a.value]
        buffers = [a for a in kernel.arguments if a.kind == "buffer"]
        self.lanes = buffers[0].type.lanes if buffers else 1
        self.sizes = [a for a in scalars if self._meaning(a) is None]
        if len(self.sizes) < 2:
            self.sizes = [a for a in self.sizes if a.name not in options.arguments]
        sole = self.sizes[0] if len(self.sizes) == 1 else None
        self.sizes = [] if sole else self.sizes
        self.length = sole and sole.name
        stated = [options.arguments.get(a.name, "") for a in self.sizes]
        self.stated_sizes = [int(size) if size.isdigit() else None for size in stated]
        if options.shape and len(options.shape) == len(self.sizes):
            self.stated_sizes = [
                a or b for a, b in zip(self.stated_sizes, options.shape, strict=True)
            ]

        written = int((sole and self._passed(sole)) or 0) * self.lanes
        # The file's grid is for the file's length, unless that is a variable which can take ours.
        passed = kernel.site.arguments[sole.slot :] if kernel.site and sole else []
        if follows := bool(n and passed and passed[0].type == "identifier" and self.lanes == 1):
            self.constants = Constants(self.constants.unit, {text(passed[0]): n})
        fits = (follows or not n) and not (options.block or self.sizes) and written <= LARGEST_N
        site = [self.constants.sizes(node) for node in kernel.site.launch] if kernel.site else []
        grid, block = (*site, None, None)[:2]
        lengths = ["8 * block", "block", "2 * block", TINY_N, defaults.DEFAULT_N]
        self._offer("n", n, (FILE, [written * fits]), (GUESSED, lengths))
        side = SIDES.get(len(self.sizes), 8)
        self._offer(
            "side",
            None,
            (
                GUESSED,
                [side, "block" * (side == 256), 32, 16] if None in self.stated_sizes else [1],
            ),
        )

        usual: list[tuple[int, ...]] = [
            (size,) for size in (defaults.DEFAULT_BLOCK, 128, 64, 32, 512, 1024, 16)
        ]
        if traits.rank > 1:
            usual = [(16, 16), (32, 8), (32, 32), (8, 8), (32, 4), *usual]
        fitting = [(size,) for size in kernel.arrays if 32 < size <= 1024 and traits.rank == 1]
        if n and not kernel.arguments[len(buffers) :]:  # no length, so no guard
            usual.sort(key=lambda each: n % math.prod(each) != 0)
            usual.insert(n % usual[0][0] == 0, (max(k for k in range(1, 257) if n % k == 0),))
        self._offer(
            "block",
            options.block,
            (KERNEL, [kernel.pinned]),
            (FILE, [block] * (not kernel.pinned and math.prod(block or [0]) <= 1024)),
            (
                GUESSED,
                [] if kernel.pinned else [*fitting[:1], *usual] if traits.asks_thread else [],
            ),
            (GUESSED, [(1,)] * (not kernel.pinned and not traits.asks_lane)),
        )

        per = "" if self.lanes == 1 else f"{self.lanes} * "
        grids: list[tuple[str, ...]] = [
            ("ceil(n / block)" if not per else f"ceil(n / ({per}block))",)
        ]
        grids += [(f"ceil(n / ({k * self.lanes} * block))",) for k in (2, 4, 8, 64)]
        grids += [("max(1, min(8, n // (4 * block)))",), *[("max(1, n // block)",)] * (not scalars)]
        extents = [f"d{k}" for k in range(len(self.sizes))]
        spans = [*extents, *([" * ".join(extents[:-1])] if extents[2:] else [])]
        shaped = [(size,) for d in spans for size in (d, f"ceil({d} / block)")]
        planes = [("ceil(n^0.5 / 16)",) * 2] if not extents else [
            (f"ceil({a} / {across})", f"ceil({b} / {down})")
            for across, down in (("16", "16"), ("block", "1"), ("1", "1"))
            for a, b in ((extents[0], extents[1]), (extents[1], extents[0]))
        ]  # fmt: skip
        grids = [*planes * (traits.rank > 1), *shaped[1::2], *shaped[::2], *grids]
        constant = tuple(map(str, grid)) if grid and math.prod(grid) <= 4096 else None
        self._offer(
            "grid",
            options.grid,
            (
                FILE,
                [constant] * (fits and bool(written or follows or not sole))
                + [("1",)] * (grid == (1,)),
            ),
            (GUESSED, grids if traits.asks_block else [("1",)]),
        )

        size = buffers[0].type.nbytes // self.lanes if buffers else 1
        units = [
            "n" if not per else f"n // {self.lanes}",
            "n",
            "n // 4",
            "n // 2",
            "floor(n^0.5)",
            f"n * {size}",
        ]
        in_bytes = [units[-1]] * bool(sole and "byte" in sole.name.lower())
        self._offer("length", None, (GUESSED, [*in_bytes, *units] if sole else ["n"]))

        takes = next((a for a in scalars if self._meaning(a) == "bins"), None)
        keyed = any("int" in a.type.dtype for a in buffers)
        octets = {"uint8": 256, "int8": 128}.get(buffers[0].type.dtype) if buffers else None
        usual_bins = [octets, defaults.DEFAULT_BINS, *kernel.literals[::-1][:3]]
        self._offer(
            "bins",
            options.bins,
            (FILE, [takes and int(self._passed(takes) or 0)]),
            (KERNEL, kernel.arrays[:1] * (keyed and not takes and traits.has_atomics)),
            (
                GUESSED,
                [k for k in usual_bins if k and k <= (octets or 4096)][
                    : 5 if keyed and traits.has_atomics else 1
                ],
            ),
        )
        self._offer("skew", options.skew, (GUESSED, ["uniform", *["sorted", "distinct"] * keyed]))
        local = any(a.kind == "local" for a in kernel.arguments)
        self._offer("room", None, (GUESSED, [1, 2, 16] if local and not options.shared else [1]))
        strided = any(self._meaning(a) == "1" for a in scalars)
        self._offer("step", None, (GUESSED, ["1", *["d0" if extents else "n // 2"] * strided]))

    def _meaning(self, scalar: Argument) -> str | None:
        name, given = scalar.name.rpartition(".")[2], self.options.arguments.get(scalar.name)
        if given and not given.isdigit():
            return given
        if "float" in scalar.type.dtype:
            return "0" if FLOAT_ZERO.search(name) else "1"
        meant = (value for pattern, value in MEANINGS.items() if re.search(pattern, name, re.I))
        usual = "0" if scalar.type.nbytes == 1 else "block" if BLOCK_NAME.match(name) else None
        return next(meant, usual)

    def plan(self, picks: Mapping[str, int]) -> Plan:
        """The launch with these choices, and the first of every other part."""
        options = self.options
        chosen = {part: values[picks.get(part, 0)] for part, values in self.choices.items()}
        origins = {part: each[picks.get(part, 0)] for part, each in self.origins.items()}
        block = math.prod(chosen["block"])
        side = block if chosen["side"] == "block" else chosen["side"]
        extents = tuple(size or side for size in self.stated_sizes)
        n = count(chosen["n"], {"block": block * self.lanes})
        n = max(n, 8) if origins["n"] == GUESSED else n
        n -= n % self.lanes * (origins["n"] != GIVEN)
        if origins["n"] != GIVEN and extents:
            n = min(math.prod(extents), defaults.MAX_N)
        elif (
            origins["n"] == GUESSED
            and not (self.length or picks.get("n"))
            and origins["grid"] != GUESSED
            and chosen["grid"][0].isdigit()
        ):
            n = (
                math.prod(int(size) for size in chosen["grid"] if size.isdigit())
                * block
                * self.lanes
            )
        origins["side"] = GUESSED if None in self.stated_sizes else GIVEN
        origins["shared"] = GIVEN if options.shared else GUESSED
        origins["then-block"] = GIVEN if options.then_block else GUESSED
        stages = [self._stage(self.kernel, chosen["block"], chosen["grid"], chosen)]
        for then in self.kernels[1:]:
            single = then.pinned or (block,) if self.traits.asks_thread else (1,)
            then_block = (options.then_block,) if options.then_block else single
            stages.append(self._stage(then, then_block, ("1",), chosen))
        roles = {name: role for name, role in options.arguments.items() if role in ROLES}
        names = tuple(dict.fromkeys(stage.cast + stage.kernel for stage in stages))
        macros = tuple((name, value.format(block=block)) for name, value in self.macros.items())
        build = replace(self.build, kernels=names, defines=macros)
        sizes = (n, chosen["bins"], extents, chosen["skew"])
        return Plan(
            self.backend, build, tuple(stages), *sizes, roles, self.variables, origins, self.traits
        )

    def _stage(
        self,
        kernel: Kernel,
        block: tuple[int, ...],
        grid: tuple[str, ...],
        chosen: Mapping[str, Any],
    ) -> Stage:
        options, arguments, first = self.options, [], kernel is self.kernel
        extents = {a.name: f"d{k}" for k, a in enumerate(self.sizes) if first}
        for each in kernel.arguments:
            given = options.arguments.get(each.name)
            given = (
                given if first or each.name not in {a.name for a in self.kernel.arguments} else None
            )
            if each.kind == "local":
                cells = (
                    "max(block, bins)" if len(self.choices["skew"]) > 1 or options.bins else "block"
                )
                value = given or options.shared or f"{chosen['room'] * each.type.nbytes} * {cells}"
            elif each.kind == "buffer" or each.value:
                if given and each.kind == "buffer" and given not in ROLES:
                    raise UserError(
                        f"--arg {each.name}: a pointer's role is one of {', '.join(ROLES)}."
                    )
                value = (
                    each.value if first or each.kind != "buffer" else f"{each.value} (second stage)"
                )
            else:
                meaning, passed = self._meaning(each), self._passed(each) if first else None
                if meaning in ("0", "1"):
                    usual = (
                        chosen["step"] if meaning == "1" and "int" in each.type.dtype else meaning
                    )
                    meaning = usual if passed is None or "int" in each.type.dtype else repr(passed)
                value = (
                    extents.get(each.name)
                    or given
                    or meaning
                    or (chosen["length"] if first else "n")
                )
            arguments.append(replace(each, value=value))
        name, cast = (
            kernel.name.format(block=math.prod(block)),
            kernel.cast.replace("{block}", str(math.prod(block))),
        )
        return Stage(name, tuple(arguments), block, grid, options.shared, cast * self.overloaded)


def chained(plan: Plan, partials: str, cells: int) -> Plan:
    """With the second stage reading what the first one leaves in `partials`."""
    first, second = plan.stages
    pointers = [a for a in second.arguments if a.kind == "buffer"]
    if not pointers:
        raise UserError(f"--then: {second.kernel} takes no pointer to read partials from.")
    reads = min(pointers, key=lambda a: (plan.roles.get(a.name) != "x", not a.const)).value

    def wired(stage: Stage, name: str) -> tuple[Argument, ...]:
        return tuple(replace(a, value=PARTIALS) if a.value == name else a for a in stage.arguments)

    length = "grid" if cells <= plan.grid else "grid * block"
    second = replace(second, arguments=wired(second, reads), length=length)
    return replace(plan, stages=(replace(first, arguments=wired(first, partials)), second))


def build_of(unit: Unit, items: list[Item], options: Options, names: list[str]) -> Build:
    code = device_code(unit, items, re.findall(r"\w+", " ".join(names)))
    # nvcc lets device code use constexpr functions and constants that are not marked for it.
    own = ("--device-as-default-execution-space",) * (unit.program.backend == "cuda")
    return Build(Source(code, ((options.file.name, code),)), (), flags=(*own, *options.flags))
