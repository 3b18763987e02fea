"""The ordinary launches of a kernel that stands alone. Each part of a launch has its choices: the
flag's value alone, or else the file's and then the usual ones."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from string import Template
from typing import Any

from reducelab.catalogue.expressions import count
from reducelab.catalogue.validation import unknown
from reducelab.diagnose.acquire.constants import Constants
from reducelab.diagnose.acquire.device_code import build_of
from reducelab.diagnose.acquire.signature import BLOCK_NAME, Signature
from reducelab.diagnose.acquire.syntax import Item, Unit, text
from reducelab.diagnose.acquire.traits import traits_of
from reducelab.diagnose.options import DEFAULT_BINS, DEFAULT_BLOCK, MAX_N, ROLES, Options
from reducelab.diagnose.plan import FILE, GIVEN, GUESSED, KERNEL, Argument, Plan, Stage, Type
from reducelab.errors import UserError

LARGEST_N, LARGEST_GRID = 1 << 20, 4096  # that are taken from the file
BLOCKS = [(size,) for size in (DEFAULT_BLOCK, 128, 64, 32, 512, 1024, 16)]
TILES = [(16, 16), (32, 8), (32, 32), (8, 8), (32, 4)]
SIDES = {2: 256, 3: 32, 4: 16}  # of an array with so many dimensions
# What an integer's name suggests. One that suggests nothing is a size.
MEANINGS = {
    r"bin(s|_?count|_?num)|buckets|n(um)?_?bin|classes|hist\w*(size|len)": "bins",
    r"per_?(block|group)|block_?len": "ceil(n / grid)",
    r"per_?(thread|item|work)|chunk": "ceil(n / (grid * block))",
    r"blocks|groups|grid": "grid",
    r"offset|start|begin|first|base|skip|shift|^lo(w|wer)?$|^min|^(is|use|do|has)_|flag": "0",
    r"stride|step|^inc|iter|repeat|^reps?$": "$step",
}
FLOAT_ZERO = re.compile(r"(?i)min|^lo|beta|init|offset|start|^a$")
WIDTH = re.compile(r"(?i)wid|col|^w$|^n?x$")
MOST_MACROS, MOST_SIDES, MOST_ORDERS = 6, 6, 6
_UNDEFINED = re.compile(r"(identifier|type name) ['\"]([A-Z][A-Z\d_]*)['\"]")

Choices = dict[Any, str]  # each value's origin, in the order that they are tried


def _choices(given: Any, usual: Iterable[Any], file: Any = None, kernel: Any = None) -> Choices:
    found: Choices = {}
    for value, origin in [(kernel, KERNEL), (file, FILE), *((each, GUESSED) for each in usual)]:
        if value:
            found.setdefault(value, origin)
    return found if given is None else {given: GIVEN}


class Guesses:
    def __init__(self, unit: Unit, items: list[Item], options: Options) -> None:
        """`items` is a kernel and any second stage."""
        named = zip(items, (options.kernel, options.then), strict=False)
        self.kernels = [Signature(unit, item, name, options.dtype) for item, name in named]
        self.options, self.backend, self.kernel = options, unit.backend, self.kernels[0]
        self.traits, self.own = traits_of(unit, items), traits_of(unit, items[:1])
        self.build = build_of(unit, items, [kernel.name for kernel in self.kernels], options)
        self.overloaded, self.macros = False, dict[str, str]()
        known = {a.name: a.kind for kernel in self.kernels for a in kernel.arguments}
        for name, value in options.arguments.items():
            if name not in known and name not in self.traits.variables:
                raise UserError(f"--arg: {unknown('argument', name, known)}")
            if known.get(name) == "buffer" and value not in ROLES:
                raise UserError(f"--arg {name}: a pointer's role is one of {', '.join(ROLES)}.")

        self.scalars = [each for each in self.kernel.arguments if each.kind == "scalar"]
        self.types = [each.type for each in self.kernel.arguments if each.kind == "buffer"]
        self.input = self.types[0] if self.types else Type("float32")
        sizes = [each for each in self.scalars if self._meaning(each) is None]
        self.sides = [each.name for each in sizes] if sizes[1:] else []
        self.length = next(
            (a for a in sizes if not sizes[1:] and a.name not in options.arguments), None
        )
        self.orders = self._orders()
        self.choices = self._launches(unit) | self._data()
        self.shared = options.shared or self._shared_bytes(unit)

    def mend(self, log: str) -> bool:
        """Whether a compile error was for want of something that can be guessed."""
        before = (self.overloaded, len(self.macros))
        self.overloaded |= "overloaded function" in log
        for kind, name in _UNDEFINED.findall(log):  # a macro that the host would define
            is_type = "type" in kind or re.search("TYPE|REAL|^T$|FLOAT", name)
            self.macros.setdefault(name, "float" if is_type else "$block")
        return before != (self.overloaded, len(self.macros)) and len(self.macros) <= MOST_MACROS

    def _orders(self) -> list[tuple[int, ...]]:
        """The ways to give --shape to the sizes that --arg leaves open. One left open is 0."""
        shape, given = self.options.shape or (), self.options.arguments
        stated = tuple(int(given.get(name, 0)) for name in self.sides)
        if not len(shape) <= len(stated) <= MOST_SIDES:
            return [stated]
        backwards = stated and WIDTH.search(self.sides[0])
        ways = product(*([size] if size else shape[:: -1 if backwards else 1] for size in stated))
        whole = [way for way in dict.fromkeys(ways) if Counter(shape) <= Counter(way)]
        rank = len(shape)  # a size after so many is most often the pitch of a row
        whole.sort(key=lambda way: (-len(set(way[:rank])), way[rank:] != shape[-1:]))
        return whole[:MOST_ORDERS] or [stated]

    def _meaning(self, scalar: Argument) -> str | None:
        name, given = scalar.name.rpartition(".")[2], self.options.arguments.get(scalar.name)
        if given and not given.isdigit():
            return given
        if "float" in scalar.type.dtype:
            passed = self._passed(scalar)
            return str(int(not FLOAT_ZERO.search(name)) if passed is None else passed)
        meant = (value for pattern, value in MEANINGS.items() if re.search(pattern, name, re.I))
        usual = "0" if scalar.type.nbytes == 1 else "block" if BLOCK_NAME.match(name) else None
        return next(meant, usual)

    def _passed(self, scalar: Argument | None) -> float | None:
        """What the file's own launch gives it."""
        kernel, slots = self.kernel, dict(enumerate(self.kernel.site.arguments))
        whole = scalar in kernel.arguments and scalar and "." not in scalar.name
        return kernel.constants.number(slots.get(scalar.slot)) if scalar and whole else None

    def _launches(self, unit: Unit) -> dict[str, Choices]:
        options, site, length, n = self.options, self.kernel.site, self.length, self.options.n
        written = int(self._passed(length) or 0) * self.input.lanes
        # The file's grid is for the file's length, unless that is a variable which can take ours.
        passed = text(dict(enumerate(site.arguments)).get(length.slot)) if length else ""
        follows = bool(n) and passed.isidentifier() and self.input.lanes == 1
        constants = Constants(unit, {passed: str(n)} if follows else {})
        grid, block = (*map(constants.sizes, site.launch), None, None)[:2]
        fits = (follows or not n) and not (options.block or self.sides) and written <= LARGEST_N
        usable = (
            fits and (written or follows or not length) and math.prod(grid or ()) <= LARGEST_GRID
        )
        file_grid = tuple(map(str, grid)) if grid and (usable or grid == (1,)) else None
        file_block = block if math.prod(block or ()) <= 1024 else None
        side = SIDES.get(len(self.sides), 8)
        return {
            "n": _choices(n, ["max(8 * block, 256)", "block", "2 * block"], written * fits),
            "side": _choices(
                1 if all(self.orders[0]) else None, [side, "block" * (side == 256), 32, 16]
            ),
            "order": dict.fromkeys(self.orders, GUESSED),
            "block": _choices(options.block, self._blocks(), file_block)
            if options.block or not self.kernel.pinned
            else {self.kernel.pinned: KERNEL},
            "grid": _choices(options.grid, self._grids(), file_grid),
        }

    def _shared_bytes(self, unit: Unit) -> str | None:
        """The file's own, in terms of our block and bins. With a `sizeof` they are not known, and
        the kernel gets what it needs."""
        site = self.kernel.site
        if len(site.launch) < 3:
            return "0" if site.launch else None
        passed = dict(enumerate(map(text, site.arguments)))
        ours = {passed.get(a.slot, ""): "bins" for a in self.scalars if self._meaning(a) == "bins"}
        written = Constants(unit, ours | {text(site.launch[1]): "block"}).expression(site.launch[2])
        with suppress(UserError):
            if count(written, {"block": DEFAULT_BLOCK, "bins": DEFAULT_BINS}):
                return None if self.options.block else written
        return None

    def _blocks(self) -> list[tuple[int, ...]]:
        traits, n = self.own, self.options.n
        usual: list[tuple[int, ...]] = [*TILES * traits.planar, *BLOCKS]
        if n and len(self.types) == len(self.kernel.arguments):  # no length, so no guard
            usual.sort(key=lambda each: n % math.prod(each) != 0)
            usual.insert(n % usual[0][0] == 0, (max(k for k in range(1, 257) if n % k == 0),))
        fitting = [(size,) for size in traits.arrays if 32 < size <= 1024 and not traits.planar]
        return [*fitting[:1], *usual] * traits.asks_thread + [(1,)] * (not traits.asks_lane)

    def _grids(self) -> list[tuple[str, ...]]:
        shares = [
            f"({k} * block)" if (k := m * self.input.lanes) > 1 else "block"
            for m in (1, 2, 4, 8, 64)
        ]
        flat = [*(f"ceil(n / {share})" for share in shares), "max(1, min(8, n // (4 * block)))"]
        flat += ["max(1, n // block)"] * (not self.scalars)
        sides = [f"d{k}" for k in range(len(self.sides))]
        spans = sides + [" * ".join(sides[:-1])] * (len(sides) > 2)
        lines = [*(f"ceil({span} / block)" for span in spans), *spans, *flat]
        planes = [
            (f"ceil({a} / {across})", f"ceil({b} / {down})")
            for across, down in (("16", "16"), ("block", "1"), ("1", "1"))[: 3 if sides else 1]
            for a, b in ([("d0", "d1"), ("d1", "d0")] if sides else [("n^0.5", "n^0.5")])
        ]
        if not self.own.asks_block:  # though a ticket may stand in for the block's index
            return [("1",), *zip(flat * bool(self.own.tickets))]
        return [*planes * self.own.planar, *zip(lines)]

    def _data(self) -> dict[str, Choices]:
        """What the arguments may count, and what an index may hold."""
        options, traits, lanes = self.options, self.own, self.input.lanes
        in_bytes = f"n * {self.input.nbytes // lanes}"
        units = [in_bytes * ("byte" in str(self.length and self.length.name).lower())]
        units += [f"n // {lanes}" * (lanes > 1), "n", "n // 4", "n // 2", "floor(n^0.5)", in_bytes]
        takes = next((each for each in self.scalars if self._meaning(each) == "bins"), None)
        keyed = any("int" in each.dtype for each in self.types)
        counts, octets = (
            keyed and traits.has_atomics,
            {"uint8": 256, "int8": 128}.get(self.input.dtype),
        )
        bins = [
            k
            for k in (octets, DEFAULT_BINS, *traits.numbers[::-1][:3])
            if k and k <= (octets or 4096)
        ]
        array = next(iter(traits.arrays), None) if counts and not takes else None
        local = any(each.kind == "local" for each in self.kernel.arguments) and not options.shared
        strided = any(self._meaning(each) == "$step" for each in self.scalars)
        steps = [f"d{k}" for k in range(len(self.sides))][::-1] or ["n // 2"]
        pitch = [str(options.shape[-1])] if options.shape and self.sides else []
        skews = ["sorted", *["distinct"] * (not (options.bins or options.op == "scatter"))]
        return {
            "length": _choices(None, units if self.length else ["n"]),
            "bins": _choices(
                options.bins, bins[: 5 if counts else 1], int(self._passed(takes) or 0), array
            ),
            "skew": _choices(options.skew, ["uniform", *skews * keyed]),
            "room": _choices(None, [1, 2, 16] if local else [1]),
            "step": _choices(None, [*pitch * strided, "1", *steps * strided]),
        }

    def plan(self, picks: Mapping[str, Any]) -> Plan:
        """The launch with these choices, and the first of every other part."""
        options, lanes = self.options, self.input.lanes
        chosen = {part: next(iter(values)) for part, values in self.choices.items()} | {**picks}
        origins = {part: self.choices[part].get(value, GUESSED) for part, value in chosen.items()}
        block, grid = math.prod(chosen["block"]), chosen["grid"]
        extents = tuple(size or count(chosen["side"], {"block": block}) for size in chosen["order"])
        n = count(chosen["n"], {"block": block * lanes})
        if origins["n"] != GIVEN and extents:
            n = min(math.prod(extents), MAX_N)
        elif origins["n"] == GUESSED:
            covers = origins["grid"] != GUESSED and not (self.length or "n" in picks)
            n = (
                math.prod(map(int, grid)) * block * lanes
                if covers and all(map(str.isdigit, grid))
                else max(n, 8)
            )
            n -= n % lanes
        origins["shared"] = GIVEN if options.shared else FILE if self.shared else GUESSED
        origins["then-block"] = GIVEN if options.then_block else GUESSED
        stages = [self._stage(self.kernel, chosen)]
        for then in self.kernels[1:]:
            single = then.pinned or (block,) if self.traits.asks_thread else (1,)
            single = (options.then_block,) if options.then_block else single
            stages.append(
                self._stage(then, chosen | {"block": single, "grid": ("1",), "length": "n"})
            )
        names = tuple(dict.fromkeys(stage.cast + stage.kernel for stage in stages))
        macros = tuple((k, value.replace("$block", str(block))) for k, value in self.macros.items())
        build = replace(self.build, kernels=names, defines=macros)
        data = (n, chosen["bins"], extents, chosen["skew"])
        return Plan(self.backend, build, tuple(stages), *data, self.traits, origins, picks)

    def _stage(self, kernel: Signature, chosen: dict[str, Any]) -> Stage:
        options, first = self.options, kernel is self.kernel
        taken = () if first else [each.name for each in self.kernel.arguments]
        cells = "max(block, bins)" if len(self.choices["skew"]) > 1 or options.bins else "block"

        def value(each: Argument) -> str:
            given = None if each.name in taken else options.arguments.get(each.name)
            if each.kind == "local":
                return given or options.shared or f"{chosen['room'] * each.type.nbytes} * {cells}"
            if each.kind != "scalar":
                return each.value if first or not each.value else f"{each.value} (second stage)"
            if first and each.name in self.sides:
                return f"d{self.sides.index(each.name)}"
            return spelt(given or self._meaning(each) or "$length")

        def spelt(text: str) -> str:
            return Template(text).safe_substitute(chosen, block=math.prod(chosen["block"]))

        arguments = tuple(replace(each, value=value(each)) for each in kernel.arguments)
        shape, cast = (chosen["block"], chosen["grid"]), spelt(kernel.cast) * self.overloaded
        return Stage(
            spelt(kernel.name), arguments, *shape, self.shared if first else options.shared, cast
        )
