"""What the text of a kernel, and of all that it uses, suggests about it."""

import re

from tree_sitter import Node

from reducelab.diagnose.acquire.constants import Constants
from reducelab.diagnose.acquire.syntax import LOOPS, Item, Unit, declared, text, walk
from reducelab.diagnose.acquire.types import resolve
from reducelab.diagnose.plan import Traits


def traits_of(unit: Unit, items: list[Item]) -> Traits:
    reached, constants = [item.whole for item in unit.reachable(items)], Constants(unit)
    code = "\n".join(map(text, reached))

    def has(pattern: str) -> bool:
        return bool(re.search(pattern, code))

    def every(*types: str, under: list[Node] = reached) -> list[Node]:
        return [node for each in under for node in walk(each, *types)]

    def atomics(under: list[Node]) -> list[Node]:
        return [c for c in every("call_expression", under=under) if text(c).startswith("atom")]

    types = [(resolve(unit, text(n), {}), n) for n in every("primitive_type", "type_identifier")]
    used = [c for c in atomics(reached) if c.parent and c.parent.type != "expression_statement"]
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
        has_atomics=bool(atomics(reached)),
        cooperative=has(r"this_grid") and has(r"\bsync\b"),
        arrays=[int(size) for each in arrays if (size := constants.number(each.sizes[-1]))],
        numbers=sorted(int(each) for each in numbers if each and each > 1 and each % 1 == 0),
        floats={t.dtype: unit.place(node) for t, node in types[::-1] if t and "float" in t.dtype},
        variables=_variables(unit),
        retries=set(map(unit.place, atomics(every(*LOOPS)))),
        tickets=set(map(unit.place, used)),
        spins=has(r"while\s*\(\s*atom\w*xchg\s*\([^,]*,\s*\d"),
        fenced=has(r"fence\s*\(|CLK_GLOBAL_MEM_FENCE|memory_order_(acq|rel[e]|seq)"),
    )


def _variables(unit: Unit) -> dict[str, str]:
    return {
        "::".join((*item.scope, each.name)): type_.dtype
        for item in unit.items
        if not item.is_function and {"__device__", "__managed__"} & item.heading
        for each in declared(item.node)
        if (type_ := resolve(unit, each.type, {}))
    }
