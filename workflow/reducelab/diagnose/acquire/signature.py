"""A kernel's name, template arguments and parameters, and what its text suggests about it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tree_sitter import Node

from reducelab.catalogue.validation import unknown
from reducelab.diagnose.acquire import syntax
from reducelab.diagnose.acquire.constants import Constants, Site, sites_of
from reducelab.diagnose.acquire.syntax import Declared, Item, Unit, declared, part, text, walk
from reducelab.diagnose.acquire.types import resolve, spell
from reducelab.diagnose.findings import NotRun, Place
from reducelab.diagnose.plan import Argument, Traits, Type
from reducelab.errors import UserError

BLOCK_NAME = re.compile(
    r"(?i)^(?!.*(per_?thread|blocks))(.*(block|threads|(wg|group|local)_?si).*|bs|nt|tpb)$"
)
OPAQUE = Type("uint8")
MOST_FIELDS = 64


@dataclass(frozen=True)
class Kernel:
    item: Item
    name: str  # with its template arguments, in which `{block}` stands for the block
    arguments: tuple[Argument, ...]
    site: Site | None
    pinned: tuple[int, ...] | None  # the only block that it takes
    arrays: list[int]  # the lengths of its shared arrays
    literals: list[int]
    cast: str


def bare(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2].strip()


def kernels_named(unit: Unit, name: str | None) -> list[Item]:
    """With no name: the file's own kernels, or else its headers'."""
    items = unit.kernels
    if not items:
        word = "__global__ function" if unit.program.backend == "cuda" else "__kernel"
        raise NotRun("unsupported", f"The file has no {word}.", "If a macro hides it, give -D.")
    if name is None:
        own = next(iter(unit.program.files))
        return [item for item in items if unit.place(item.node).file == own] or items
    wanted = "::" + name.partition("<")[0].strip()
    if found := [item for item in items if f"::{item.qualified}".endswith(wanted)]:
        return found
    raise UserError(f"--kernel: {unknown('kernel', bare(name), [i.qualified for i in items])}")


def read_kernel(unit: Unit, constants: Constants, item: Item, name: str, dtype: str) -> Kernel:
    site = next(iter(sites_of(unit, item.names[0])), None)
    given = re.findall(r"(?:[^,<>]|<[^<>]*>)+", name.partition("<")[2].strip()[:-1])
    bindings: dict[str, str] = {}
    pinned: tuple[int, ...] | None = None
    for position, node in enumerate(item.template):
        key = next((d.name for d in declared(node)), "") or text(
            part(node, "name") or next(walk(node, "type_identifier"), None)
        )
        is_type = "type_parameter" in node.type
        passed = site.template[position] if site and position < len(site.template) else None
        if position < len(given):
            bindings[key] = given[position].strip()
        elif is_type:
            bindings[key] = _type_for(unit, item, key, [passed, part(node, "default_type")], dtype)
        elif BLOCK_NAME.match(key) and not _other_than_block(constants, site, passed):
            bindings[key] = "{block}"
        else:
            value = constants.number(passed or part(node, "default_value"))
            usual = 0 if "bool" in text(node) else 32 if "warp" in key.lower() else 4
            bindings[key] = f"({text(part(node, 'type'))})" * (
                not resolve(unit, text(part(node, "type")), {})
            )
            bindings[key] += str(usual if value is None else int(value))
        if BLOCK_NAME.match(key) and bindings[key].isdigit() and position < len(given):
            pinned = (int(bindings[key]),)
    parameters = syntax.parameters_of(item.node)
    arguments = [
        replace(each, slot=slot)
        for slot, parameter in enumerate(parameters)
        for each in _flatten(unit, constants, parameter, bindings, f"argument{slot}")
    ]
    code = [each.whole for each in unit.reachable([item])]
    if required := re.search(r"reqd_work_group_size\s*\(([\d\s,()]*)\)", text(item.whole)):
        sizes = [int(size) for size in re.findall(r"\d+", required[1])]
        pinned = tuple(sizes[: 1 + max(k for k, s in enumerate(sizes) if s > 1 or not k)])
    shared = [d for c in code for n in walk(c, "declaration") for d in declared(n) if _shared(d)]
    arrays = [constants.number(each.sizes[-1]) for each in shared if each.sizes]
    literals = {constants.number(n) for c in code for n in walk(c, "number_literal", "identifier")}
    spelt = ", ".join(text(each.declaration).partition("=")[0] for each in parameters)
    return Kernel(
        item,
        item.qualified + (f"<{', '.join(bindings.values())}>" if bindings else ""),
        tuple(arguments),
        site,
        pinned,
        [int(size) for size in arrays if size],
        sorted(int(each) for each in literals if each and each > 1 and each % 1 == 0),
        "(void (*)({}))".format(re.sub(r"\w+", lambda word: bindings.get(word[0], word[0]), spelt)),
    )


def _shared(variable: Declared) -> bool:
    return "__shared__" in syntax.words(variable.declaration)


def _other_than_block(constants: Constants, site: Site | None, passed: Node | None) -> bool:
    value = constants.number(passed)
    block = constants.sizes(site.launch[1]) if site and site.launch[1:] else None
    return bool(value and block and (value,) != block)


def _type_for(unit: Unit, item: Item, key: str, hints: list[Node | None], dtype: str) -> str:
    """As the file has it; else a functor for a type that is called, and a number for any other."""
    for hint in () if dtype else map(text, filter(None, hints)):
        if resolve(unit, hint, {}) or (unit.named(bare(hint)) and "<T" not in hint):
            return hint
    number = spell(dtype or "float32", unit.program.backend)
    values = [p.name for p in syntax.parameters_of(item.node) if text(p.type) == key]
    called = re.search(
        rf"\b({'|'.join([key, *values])})\s*[({{]\s*[^)\s]*[,)}}]\s*[(\w]", text(item.node)
    )
    functors = [each for each in unit.items if re.search(r"operator\s*\(", text(each.node))]
    if (called or re.search(r"(?i)op|func|reduc", key)) and functors:
        return functors[0].qualified + (f"<{number}>" if functors[0].template else "")
    return number


def _flatten(
    unit: Unit, constants: Constants, variable: Declared, bindings: Mapping[str, str], fallback: str
) -> Iterator[Argument]:
    """The parameter itself, or each field of a struct. What cannot be read is left zero."""
    name, spelling = variable.name or fallback, text(variable.type)
    type_, fields = resolve(unit, spelling, bindings), _fields(unit, spelling, bindings)
    is_array = bool(variable.sizes) and variable.declaration.type != "field_declaration"
    depth = variable.pointers + is_array + variable.reference + (type_.pointers if type_ else 0)
    if depth > 1:
        message = f"{name} points to pointers, which only a program can set up."
        raise NotRun("unsupported", message, "Check it from a file with a main().")
    if type_ and type_.lanes == 3 and unit.program.backend == "opencl":
        type_ = replace(type_, lanes=4)
    if depth:
        members = [t for f in fields if (t := resolve(unit, text(f.type), bindings))]
        pointee = type_ or Type(members[0].dtype if members else "float32", len(members) or 1)
        kind = "local" if _shared(variable) else "buffer"
        const = bool(re.match(r"[^*]*\bconst\b", text(variable.declaration)))
        yield Argument(name, kind, replace(pointee, pointers=0), 0, value=name, const=const)
    elif type_ or not fields:
        lanes = int(constants.number(next(iter(variable.sizes), None)) or 1)
        type_ = replace(type_, lanes=type_.lanes * min(lanes, 4096)) if type_ else None
        yield Argument(name, "scalar", type_ or OPAQUE, 0, value="" if type_ else "0")
    else:
        offset = 0
        inner = {**bindings, bare(spelling): "?"}  # a struct cannot hold itself
        for each in (a for f in fields for a in _flatten(unit, constants, f, inner, "")):
            size = 8 if each.kind == "buffer" else each.type.nbytes
            offset += -offset % min(
                size & -size, 8 if each.kind == "buffer" else size // each.type.lanes
            )
            whole = f"{name}.{each.name}"
            yield replace(
                each,
                name=whole,
                offset=offset,
                value=whole if each.kind == "buffer" else each.value,
            )
            offset += size


def _fields(unit: Unit, spelling: str, bindings: Mapping[str, str]) -> list[Declared]:
    name = bare(spelling).removeprefix("struct ").strip()
    for item in unit.named(bare(bindings.get(name, name))):
        if body := next(walk(item.node, "field_declaration_list"), None):
            own = [n for n in syntax.parts(body) if n.type == "field_declaration"]
            fields = [d for n in own if "static" not in syntax.words(n) for d in declared(n)]
            return [each for each in fields if each.parameters is None][:MOST_FIELDS]
    return []


def variables_of(unit: Unit) -> dict[str, str]:
    """The dtype of each __device__ variable."""
    items = [
        i for i in unit.items if not i.is_function and {"__device__", "__managed__"} & i.heading
    ]
    found = {
        "::".join((*i.scope, d.name)): resolve(unit, text(d.type), {})
        for i in items
        for d in declared(i.node)
    }
    return {name: type_.dtype for name, type_ in found.items() if type_}


def traits_of(unit: Unit, items: list[Item]) -> Traits:
    reached = [item.whole for item in unit.reachable(items)]
    code = "\n".join(map(text, reached))

    def has(pattern: str) -> bool:
        return bool(re.search(pattern, code))

    floats: dict[str, Place] = {}
    for node in (n for each in reached for n in walk(each, "primitive_type", "type_identifier")):
        if (type_ := resolve(unit, text(node), {})) and "float" in type_.dtype:
            floats.setdefault(type_.dtype, unit.place(node))

    def atomics(node: Node) -> list[Node]:
        return [c for c in walk(node, "call_expression") if re.match(r"atom", text(c))]

    every = [call for each in reached for call in atomics(each)]
    looped = [c for each in reached for loop in walk(each, *syntax.LOOPS) for c in atomics(loop)]
    used = [call for call in every if call.parent and call.parent.type != "expression_statement"]
    lane = has(r"threadIdx|get_(local|sub_group)\w*_id|thread_(rank|index)|%tid|cub::|barrier")
    block = has(r"blockIdx|get_group_id|group_index|block_rank|this_grid|%ctaid")
    return Traits(
        asks_thread=lane or has(r"get_global\w*_id"),
        asks_lane=lane,
        asks_block=block or has(r"get_global\w*_id"),
        names_block=block or has(r"get_local_id|get_num_groups") or not has(r"barrier"),
        rank=2 if has(r"(threadIdx|blockIdx)\s*\.\s*y|_id\s*\(\s*1\s*\)") else 1,
        has_barrier=has(r"__syncthreads|barrier|\bsync\b|cub::|__shared__"),
        has_atomics=bool(every),
        cooperative=has(r"this_grid") and has(r"\bsync\b"),
        floats=floats,
        retries=frozenset(map(unit.place, looped)),
        tickets=frozenset(map(unit.place, used)),
        spins=has(r"while\s*\(\s*atom\w*xchg\s*\([^,]*,\s*\d"),
        fenced=has(r"fence\s*\(|CLK_GLOBAL_MEM_FENCE|memory_order_(acq|rel[e]|seq)"),
    )
