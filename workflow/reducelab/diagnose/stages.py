"""The size, the shape and the arguments of one kernel's launch, and where each came from."""

import ast
import math
import re
from dataclasses import replace
from functools import cached_property

from reducelab.catalogue.expressions import count, evaluate
from reducelab.data.datafile import DataFile
from reducelab.data.datasets import own_length
from reducelab.data.readers import describe
from reducelab.diagnose import options as defaults
from reducelab.diagnose.findings import NotRun
from reducelab.diagnose.kernel import Kernel
from reducelab.diagnose.options import Options
from reducelab.diagnose.reading.builtins import BLOCK, THREAD
from reducelab.diagnose.reading.constants import Constants
from reducelab.diagnose.reading.flow import sources
from reducelab.diagnose.reading.syntax import text
from reducelab.diagnose.reading.terms import mentions
from reducelab.diagnose.reading.types import Type
from reducelab.diagnose.roles import INPUTS, assign_roles, scalar_roles
from reducelab.diagnose.setup import Argument, Stage

GIVEN, FILE, KERNEL, GUESSED = "given", "the file's launch", "the kernel", "guessed"
COOPERATION = re.compile(r"shfl|__shared__|get_local_|_group_|[Rr]educe|tiled_")


def from_source(origins: dict[str, str], *parts: str) -> bool:
    """Whether the file or the kernel states each of these parts of a launch."""
    return all(origins[part] in (FILE, KERNEL) for part in parts)


class StageReader:
    def __init__(
        self, kernel: Kernel, options: Options, given: dict[str, str], op: str | None
    ) -> None:
        self.kernel, self.options, self.launch = kernel, options, kernel.launch
        self.roles = assign_roles(kernel, given, op)
        self.given = {
            name: value for name, value in given.items() if name not in self.roles.buffers
        }
        self.scalars = scalar_roles(kernel, self.roles, self.given)
        self.types = {p.name: p.type or Type("uint64") for p in kernel.parameters}
        self.inputs = [name for name, role in self.roles.buffers.items() if role in INPUTS]
        self.constants = Constants(kernel.unit)
        self.origins: dict[str, str] = {}
        values = self.scalars | self.given
        self.length = next((name for name, value in values.items() if value == "n"), None)
        self.bins = self._bins()

    def pick(self, what: str, *choices: tuple[str, int | None]) -> int:
        self.origins[what], value = next((o, v) for o, v in choices if v is not None)
        return value

    @property
    def lanes(self) -> int:
        """How many elements one unit of the length argument stands for."""
        if not self.inputs or self.length in self.given or self.length in self.kernel.flow.divided:
            return 1
        return self.types[self.inputs[0]].lanes

    @property
    def bytes_each(self) -> int:
        """The size of an element if the length argument counts bytes, and otherwise 1."""
        named = self.length not in self.given and "byte" in str(self.length).lower()
        in_bytes = named and self.inputs and self.length in self.kernel.flow.divided
        return self.types[self.inputs[0]].itemsize if in_bytes else 1

    @property
    def plain_length(self) -> bool:
        return self.lanes == self.bytes_each == 1

    @property
    def built_in_n(self) -> int | None:
        bounds = [self.kernel.flow.bounds.get(name, 0) for name in self.inputs]
        if self.length or not any(bounds):
            return None
        return max(bounds) * self.types[self.inputs[0]].lanes

    @property
    def file_n(self) -> int | None:
        if self.length:
            value = self.constants.whole(self.kernel.passed(self.length))
            return value * self.lanes // self.bytes_each if value else None
        return self.allocated_n

    @cached_property
    def allocated_n(self) -> int | None:
        return self.kernel.allocated(self.inputs[0]) if self.inputs else None

    @property
    def file_block(self) -> tuple[int, ...] | None:
        sizes = self.launch and self.constants.dimensions(self.launch.block)
        # A zero waits to be filled in by code that is not in the file.
        return tuple(map(int, sizes)) if sizes and min(map(int, sizes)) > 0 else None

    @property
    def pinned_block(self) -> tuple[int, ...] | None:
        slots = min(self.kernel.flow.lane_arrays.values(), default=0)
        return self.kernel.required_block or ((slots,) if 1 < slots <= 1024 else None)

    @property
    def fixed_n(self) -> bool:
        constant = any(
            v not in ("n", "bins") and not mentions(v, "n") for v in self.values.values()
        )
        return not self.length and (self.built_in_n is not None or constant or not self.inputs)

    def _bins(self) -> int:
        flow, name = (
            self.kernel.flow,
            next((k for k, v in self.scalars.items() if v == "bins"), None),
        )
        steered = {a.memory for a in flow.accesses if a.mode != "read" and sources(a.index)}
        size = min(
            (flow.array_sizes[key] for key in steered & flow.array_sizes.keys()), default=None
        )
        if size and (keys := self.roles.named("index")):
            size = min(size, 1 << 8 * self.types[keys].itemsize)
        return self.pick(
            "bins",
            (GIVEN, self.options.bins),
            (FILE, self.constants.whole(self.kernel.passed(name))),
            (KERNEL, None if name else size),
            (GUESSED, min(size or defaults.DEFAULT_BINS, defaults.DEFAULT_BINS)),
        )

    def first_stage(self) -> Stage:
        options = self.options
        stated = _data_length(options) if options.n is None else options.n
        block = self._block(stated or self.built_in_n)
        size, grid = math.prod(block), _as_in_c(options.grid) or self._file_grid(block)
        constant = grid and all(each.isdigit() for each in grid)
        threads = size * math.prod(map(int, grid)) if grid and constant else None
        alone = size if BLOCK not in self.kernel.flow.tags else None
        lanes = self.types[self.inputs[0]].lanes if self.inputs else 1
        step = size * (3 if lanes == 3 else 1)
        self.n = self.pick(
            "n",
            (GIVEN, stated),
            (KERNEL, self.built_in_n),
            (FILE, self.file_n),
            (GUESSED, None if self.length and self.loops else threads or alone),
            (GUESSED, defaults.DEFAULT_N // step * step or step),
        )
        stale = constant and self.origins["n"] == GIVEN and self.n != (self.file_n or threads)
        own = FILE if grid and not stale else GUESSED
        self.origins["grid"] = GIVEN if options.grid else own
        if self.length:  # what it counts
            shown = self.allocated_n is not None and self.allocated_n == self.file_n
            self.origins["length"] = (
                GIVEN if self.length in self.given else FILE if shown else GUESSED
            )
        default = defaults.DEFAULT_GRID if lanes == 1 else f"ceil(n / {lanes} / block)"
        if (size == 1 and alone) or self.blocks_agree:
            default = "1"  # more would only repeat the work
        arguments = self._arguments(block, "block", options.shared)
        return Stage(self.kernel.name, arguments, block, grid or (default,))

    def second_stage(self, first: "StageReader", stage: Stage) -> Stage:
        given = (self.options.then_block,) if self.options.then_block else None
        choices = ((GIVEN, given), (FILE, self.file_block), (KERNEL, self.pinned_block))
        origin, block = next(
            ((o, b) for o, b in choices if b), (GUESSED, (math.prod(stage.block),))
        )
        first.origins["then-block"] = origin
        reads, holder = self.roles.named("x"), first.roles.holder
        if first.roles.buffers.get(holder) != "out" or first.roles.op == "scatter" or not reads:
            raise NotRun(
                "unsupported",
                "A second stage must add up partials that a sum or a dot product has left in a "
                "buffer of their own.",
                "Check the first kernel alone, with --kernel and without --then.",
            )
        grid = self.launch and self.constants.dimensions(self.launch.grid)
        if miscount := self._miscount(first, stage):
            self.given.setdefault(str(self.length), str(miscount))
        arguments = self._arguments(block, str(math.prod(block)), None)
        if miscount:  # the buffer must be as long as the file says
            arguments = tuple(
                replace(a, value=str(miscount)) if a.name == reads else a for a in arguments
            )
        if self.origins.get("shared") == GUESSED:
            first.origins.setdefault("shared", GUESSED)
        return Stage(self.kernel.name, arguments, block, grid or ("1",))

    def _miscount(self, first: "StageReader", stage: Stage) -> int | None:
        """The length that the file gives a second stage, if that is not the number of partials."""
        if not from_source(first.origins, "n", "block", "grid"):
            return None
        size = math.prod(stage.block)
        blocks = math.prod(count(each, {"n": first.n, "block": size}) for each in stage.grid)
        passed = self.constants.whole(self.kernel.passed(self.length)) if self.length else None
        return None if not self.plain_length or passed in (blocks, blocks * size) else passed

    @property
    def cooperates(self) -> bool:
        own = {name for item in self.kernel.code for name in item.names} | self.types.keys()
        return any(COOPERATION.search(word) for word in self.kernel.words - own)

    @property
    def blocks_agree(self) -> bool:
        """Whether every block would walk the whole input, and store the same total."""
        flow = self.kernel.flow
        writes = (a for a in flow.accesses if a.mode != "read" and a.is_global)
        return (
            BLOCK not in flow.tags
            and self.loops
            and all(a.mode == "store" and not flow.reads(a.memory) for a in writes)
        )

    @property
    def loops(self) -> bool:
        return any(a.looped for name in self.inputs for a in self.kernel.flow.reads(name))

    def _block(self, n: int | None) -> tuple[int, ...]:
        choices = (
            (GIVEN, self.options.block),
            (FILE, self.file_block),
            (KERNEL, self.kernel.required_block),
        )
        size = min(defaults.DEFAULT_BLOCK, self.kernel.most_threads or defaults.DEFAULT_BLOCK)
        if not {THREAD, BLOCK} & self.kernel.flow.tags and self.inputs and not self.cooperates:
            size = 1
        elif n and not self.length and not self.built_in_n:
            if not self.cooperates:
                size = max(each for each in range(1, size + 1) if n % each == 0)
            elif BLOCK not in self.kernel.flow.tags and n <= 1024:
                size = n
            elif n % 32 == 0:
                size = math.gcd(n, size)
        guess = (GUESSED, self.pinned_block or (size,))
        self.origins["block"], block = next(((o, b) for o, b in choices if b), guess)
        return block

    def _file_grid(self, block: tuple[int, ...]) -> tuple[str, ...] | None:
        """The file's grid as a formula in n, unless it was worked out for another block."""
        if self.launch is None:
            return None
        name = text(self.kernel.passed(self.length)) if self.plain_length else None
        n = self.file_n or self.built_in_n
        grid, by_name = (
            replace(self.constants, length=length).dimensions(self.launch.grid)
            for length in (n or name, name)
        )
        # Another constant may happen to equal n, so the length's own name is the surer sign.
        if n and grid and by_name and mentions(" ".join(by_name), "n"):
            sizes = [[evaluate(size, {"n": n}) for size in each] for each in (grid, by_name)]
            grid = by_name if sizes[0] == sizes[1] else grid
        if grid is None or (block != self.file_block and mentions(" ".join(grid), "n")):
            return None
        if block != self.file_block:
            return grid if self.length and self.options.n is None and self.file_n is None else None
        return tuple(ast.unparse(ast.parse(size)) for size in grid)  # with no needless brackets

    @property
    def values(self) -> dict[str, str]:
        """Each scalar argument, as an expression."""
        found = {}
        for name in (p.name for p in self.kernel.parameters if p.space == "scalar"):
            own = self.constants.number(self.kernel.passed(name))
            unused = "0" if f"scalar:{name}" not in self.kernel.flow.tags else None
            role = self.scalars.get(name)
            if role == "n" and self.lanes > 1:
                role = f"n // {self.lanes}"
            if role == "n" and self.bytes_each > 1:
                role = f"n * {self.bytes_each}"
            if role == "bins" and self.roles.op != "scatter":
                role = str(self.bins)
            passed = None if own is None else str(own)
            shared = self.options.arguments.get(name)  # given for a namesake in the first stage
            found[name] = self.given.get(name) or role or passed or unused or shared or ""
        if unknown := [name for name, value in found.items() if not value]:
            flags = " ".join(f"--arg {name}=VALUE" for name in unknown)
            raise NotRun(
                "ambiguous",
                f"These arguments of {self.kernel.name} have no known value: {', '.join(unknown)}.",
                f"Give {flags}. VALUE is a number, or an expression such as n"
                + (" or bins." if self.roles.op == "scatter" else "."),
                self.kernel.place,
            )
        return found

    def _arguments(
        self, block: tuple[int, ...], threads: str, shared: str | None
    ) -> tuple[Argument, ...]:
        values, arguments = self.values, []
        functors = {p.name for p in self.kernel.parameters if p.space == "functor"}
        slots = f"max({threads}, bins)" if self.roles.op == "scatter" else threads
        for name, type_ in self.types.items():
            type_ = replace(type_, pointers=0)
            if name in self.roles.buffers:
                role = self.roles.buffers[name]
                uses = self.kernel.flow.writes(name) or self.kernel.flow.reads(name)
                wide = any(a.index - {BLOCK} or a.looped for a in uses)
                cells = "grid + 4096" if role == "scratch" and not wide else None
                arguments.append(Argument(name, role, type_, cells))
            elif name in functors:
                arguments.append(Argument(name, "scalar", type_, "0"))
            elif name in values:
                arguments.append(Argument(name, "scalar", type_, values[name]))
            else:
                own = self.given.get(name) or shared
                self.origins["shared"] = GIVEN if own else GUESSED
                arguments.append(Argument(name, "local", type_, own or f"{slots} * {type_.nbytes}"))
        if dynamic := self.kernel.dynamic_shared:
            # An array of some other type is raw memory, which the kernel casts.
            plain = [
                Type(t.dtype)
                for t in (self.roles.result, *(self.types[name] for name in self.inputs))
            ]
            known = [each for each in dynamic if each]
            type_ = max(
                known if known and set(known) <= set(plain) else known + plain,
                key=lambda each: each.nbytes,
            )
            own = None
            if self.launch and block == self.file_block and self.origins["bins"] != GIVEN:
                constants = replace(self.constants, bindings=self.kernel.bindings)
                own = constants.expression(self.launch.shared) if self.launch.shared else "0"
            self.origins["shared"] = GIVEN if shared else FILE if own else GUESSED
            nbytes = shared or own or f"{slots} * {type_.nbytes}"
            arguments.append(Argument("dynamic shared memory", "local", type_, nbytes))
        return tuple(arguments)

    def qualified(self, variable: str) -> str:
        return "::".join((*self.kernel.variables[variable][0].scope, variable))

    def resets(self) -> list[str]:
        statements = []
        for name, (_, variable) in self.kernel.variables.items():
            spelt = self.qualified(name)
            if self.kernel.flow.writes(name) and (variable.sizes or not variable.value):
                statements.append(f"memset((void *)&{spelt}, 0, sizeof {spelt});")
            elif self.kernel.flow.writes(name):
                statements.append(f"{spelt} = {' '.join(text(variable.value).split())};")
        return statements


def _as_in_c(grid: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """A grid rounds down, as `n / block` does in C, unless it says how to round."""
    if grid is None:
        return None
    return tuple(
        f"floor({size})"
        if re.search(r"(?<!/)/(?!/)", size) and not size.startswith(("ceil", "floor"))
        else size
        for size in grid
    )


def _data_length(options: Options) -> int | None:
    if isinstance(options.data, DataFile):
        return describe(options.data)[1]
    return own_length(options.data) if options.data else None
