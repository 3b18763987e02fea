"""The numbers that a file seems to launch a kernel with. They are first guesses and no more, so
each name is simply taken to hold the last value that the text gives it."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from tree_sitter import Node

from reducelab.diagnose.acquire.syntax import Unit, bare_name, declared, part, parts, text, walk
from reducelab.diagnose.acquire.types import MAX_DEPTH, resolve

_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%": operator.mod,
    "<<": lambda a, b: a << min(b, 64),
    ">>": operator.rshift,
    "/": lambda a, b: a // b if isinstance(a + b, int) else a / b,
}
_CALLS: dict[str, Callable[..., float]] = {"min": min, "max": max, "ceil": math.ceil}


@dataclass(frozen=True)
class Site:
    """One `kernel<...><<<...>>>(...)`."""

    template: list[Node]
    launch: list[Node]  # the grid, the block and any shared bytes
    arguments: list[Node]


def sites_of(unit: Unit, name: str) -> list[Site]:
    found = []
    for launch in walk(unit.root, "kernel_call_syntax"):
        function = part(launch.parent, "function")
        if function is not None and bare_name(function) == name:
            template = next(walk(function, "template_argument_list"), None)
            passed = parts(part(launch.parent, "arguments"))
            found.append(Site(parts(template), parts(launch), passed))
    return found


class Constants:
    def __init__(self, unit: Unit, fixed: Mapping[str, float | None] = {}) -> None:
        self.fixed = {"true": 1, "false": 0, **fixed}
        self.unit, self._known = unit, dict[int, float | None]()
        self.given: dict[str, list[tuple[int, Node | None]]] = {}
        for node in walk(unit.root, "declaration", "assignment_expression", "enumerator"):
            plain = text(part(node, "operator")) in ("", "=")
            pairs = [(each.name, each.value or each.parameters) for each in declared(node)]
            name = text(part(node, "left") or part(node, "name"))
            for key, value in pairs or [(name, part(node, "right") or part(node, "value"))]:
                self.given.setdefault(key, []).append(
                    ((value or node).end_byte, value if plain else None)
                )

    def _last(self, name: Node) -> Node | None:
        earlier = [value for end, value in self.given.get(text(name), []) if end <= name.start_byte]
        return earlier[-1] if earlier else None

    def sizes(self, node: Node | None, depth: int = 0) -> tuple[int, ...] | None:
        """Of a `dim3`, or of a number that stands for one."""
        if node is not None and node.type == "identifier" and depth < MAX_DEPTH:
            return self.sizes(self._last(node), depth + 1)
        listed = part(node, "arguments") if text(part(node, "function")) == "dim3" else node
        nodes = parts(listed) if listed and listed.type.endswith("_list") else [listed]
        sizes = [int(self.number(each, depth + 1) or 0) for each in nodes]
        while sizes[1:] and sizes[-1] == 1:
            sizes.pop()
        return tuple(sizes) if sizes and min(sizes) > 0 else None

    def number(self, node: Node | None, depth: int = 0) -> float | None:
        if node is None or depth > MAX_DEPTH:
            return None
        if node.id not in self._known:
            self._known[node.id] = None
            with suppress(TypeError, ValueError, ArithmeticError, LookupError):
                value = self._work_out(node, depth + 1)
                self._known[node.id] = value if value is not None and abs(value) < 2**62 else None
        return self._known[node.id]

    def _work_out(self, node: Node, depth: int) -> float | None:
        def of(name: str) -> float | None:
            return self.number(part(node, name), depth)

        if node.type == "number_literal":
            spelt = text(node).lower()
            whole = re.fullmatch(r"(-?(0x[\da-f]+|\d+))[ul]*", spelt)
            return int(whole[1], 0) if whole else float(spelt.rstrip("f"))
        if re.fullmatch(r"[A-Za-z_]\w*", text(node)):
            truth = self.fixed.get(text(node))
            return self.number(self._last(node), depth) if truth is None else truth
        if node.type == "binary_expression":
            return _OPERATORS[text(part(node, "operator"))](of("left"), of("right"))
        if node.type == "field_expression":
            sizes = self.sizes(part(node, "argument"), depth)
            return sizes and (*sizes, 1, 1)["xyz".index(text(part(node, "field")))]  # type: ignore[return-value]
        if node.type == "sizeof_expression":
            type_ = resolve(self.unit, text(parts(node)[0]), {})
            return type_.nbytes if type_ else None
        if node.type == "cast_expression":
            is_float = text(part(node, "type")) in ("float", "double")
            return (float if is_float else int)(of("value"))  # type: ignore[arg-type]
        if node.type == "call_expression":
            values = [self.number(each, depth) for each in parts(part(node, "arguments"))]
            return _CALLS[bare_name(part(node, "function"))](*values)
        if node.type in ("parenthesized_expression", "argument_list", "initializer_list"):
            (inner,) = parts(node)
            return self.number(inner, depth)
        return None
