"""What the text of a kernel, and of all that it uses, suggests about it."""

import re
from collections.abc import Iterable

from tree_sitter import Node

from reducelab.diagnose.acquire.constants import Constants
from reducelab.diagnose.acquire.syntax import LOOPS, Item, Unit, declared, part, parts, text, walk
from reducelab.diagnose.acquire.types import resolve
from reducelab.diagnose.plan import Traits

_ORDERED = r"CLK_GLOBAL_MEM_FENCE|memory_order_(acq|rele|seq)"
_FENCES = {"global": _ORDERED, "shared": rf"fence\s*\(|{_ORDERED}"}
_PEEK = re.compile(r"if[^;]*\)[\s{]*atom\w*_(min|max)[^;]*;[\s}]*")


def traits_of(unit: Unit, items: list[Item]) -> Traits:
    reached, constants = [item.whole for item in unit.reachable(items)], Constants(unit)
    code = "\n".join(map(text, reached))

    def has(pattern: str) -> bool:
        return bool(re.search(pattern, code))

    def every(*types: str) -> list[Node]:
        return [node for each in reached for node in walk(each, *types)]

    types = [(resolve(unit, text(n), {}), n) for n in every("primitive_type", "type_identifier")]
    atomics = _atomics(reached)
    retries, tickets, locks = _sorted_atomics(atomics, every(*LOOPS), constants)
    arrays = [d for node in every("declaration") for d in declared(node) if d.is_shared and d.sizes]
    numbers = set(map(constants.number, every("number_literal", "identifier")))
    lane = has(r"threadIdx|get_(local|sub_group)\w*_id|thread_(rank|index)|%tid|cub::|barrier")
    block = has(r"blockIdx|get_group_id|group_index|block_rank|this_grid|%ctaid")
    return Traits(
        asks_thread=lane or has(r"get_global\w*_id"),
        asks_lane=lane,
        asks_block=block or has(r"get_global\w*_id"),
        names_block=block or has(r"get_local_id|get_num_groups") or not has(r"barrier"),
        planar=has(r"(threadIdx|blockIdx)\s*\.\s*y|_id\s*\(\s*1\s*\)"),
        has_barrier=has(r"__syncthreads|barrier|\bsync\b|cub::|__shared__"),
        has_atomics=bool(atomics),
        cooperative=has(r"this_grid") and has(r"\bsync\b"),
        arrays=[int(size) for each in arrays if (size := constants.number(each.sizes[-1]))],
        numbers=sorted(int(each) for each in numbers if each and each > 1 and each % 1 == 0),
        floats={t.dtype: unit.place(node) for t, node in types[::-1] if t and "float" in t.dtype},
        variables=_variables(unit),
        synchronises=bool(tickets) or has(r"atom\w*xch"),
        retries=set(map(unit.place, retries)),
        tickets=set(map(unit.place, tickets)),
        locks=set(map(unit.place, locks)),
        peeks={unit.place(each) for each in every("if_statement") if _PEEK.fullmatch(text(each))},
        fenced=[space for space, pattern in _FENCES.items() if has(pattern)],
    )


def _atomics(under: Iterable[Node | None]) -> set[Node]:
    calls = (call for each in filter(None, under) for call in walk(each, "call_expression"))
    return {call for call in calls if text(call).startswith("atom")}


def _sorted_atomics(
    atomics: set[Node], loops: list[Node], constants: Constants
) -> tuple[set[Node], set[Node], set[Node]]:
    """The retries, tickets and locks. A loop that swaps computed values, as a float add does,
    updates its own cell and hands nothing over."""

    def swaps_a_flag(call: Node) -> bool:
        operands = parts(part(call, "arguments"))[1:]
        return any(isinstance(constants.number(each), int) for each in operands)

    retries = {c for c in _atomics(loops) if re.search("xch", text(part(c, "function")))}
    used = {c for c in atomics if c.parent and c.parent.type != "expression_statement"}
    tickets = {call for call in used if call not in retries or swaps_a_flag(call)}
    awaited = _atomics(part(loop, "condition") for loop in loops)
    return retries, tickets, tickets & (retries | awaited)


def _variables(unit: Unit) -> dict[str, str]:
    return {
        "::".join((*item.scope, each.name)): type_.dtype
        for item in unit.items
        if not item.is_function and {"__device__", "__managed__"} & item.heading
        for each in declared(item.node)
        if (type_ := resolve(unit, each.type, {}))
    }
