"""The numbers that a file seems to launch a kernel with. They are first guesses and no more, so
each name is simply taken to hold the last value that the text gives it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from tree_sitter import Node

from reducelab.catalogue.expressions import evaluate
from reducelab.diagnose.acquire.syntax import Unit, bare, declared, part, parts, text, walk
from reducelab.diagnose.acquire.types import MAX_DEPTH
from reducelab.diagnose.plan import trimmed
from reducelab.errors import UserError

_NAME = re.compile(r"(?<![\w.])([A-Za-z_]\w*)(?:\.([xyz])\b)?")
_CASTS_AND_SUFFIXES = re.compile(
    r"\w+::|static_cast<[^>]*>|\((?:(?:unsigned|int|long|size_t|float|double) ?)+\)"
    r"|\b(\d[\d.]*)[uUlLfF]+\b"
)


class Site(NamedTuple):
    """One `kernel<...><<<...>>>(...)`."""

    template: list[Node]
    launch: list[Node]  # the grid, the block and any shared bytes
    arguments: list[Node]


def site_of(unit: Unit, name: str) -> Site:
    for launch in walk(unit.root, "kernel_call_syntax"):
        function = part(launch.parent, "function")
        if function is not None and bare(text(function)) == name:
            template = next(walk(function, "template_argument_list"), None)
            return Site(parts(template), parts(launch), parts(part(launch.parent, "arguments")))
    return Site([], [], [])


class Constants:
    def __init__(self, unit: Unit, fixed: Mapping[str, float | None] = {}) -> None:
        self._fixed = {"true": 1, "false": 0, **fixed}
        self._numbers: dict[int, float | None] = {}
        self._given: dict[str, list[tuple[int, Node | None]]] = defaultdict(list)
        for node in walk(unit.root, "declaration", "assignment_expression", "enumerator"):
            plain = text(part(node, "operator")) in ("", "=")
            pairs = [(each.name, each.value or each.parameters) for each in declared(node)]
            name = text(part(node, "left") or part(node, "name"))
            for key, value in pairs or [(name, part(node, "right") or part(node, "value"))]:
                self._given[key].append(((value or node).end_byte, value if plain else None))

    def _last(self, name: str, use: Node) -> Node | None:
        return next((v for end, v in reversed(self._given[name]) if end <= use.start_byte), None)

    def sizes(self, node: Node | None, depth: int = 0) -> tuple[int, ...] | None:
        """Of a `dim3`, or of a number that stands for one."""
        if node is not None and node.type == "identifier" and depth < MAX_DEPTH:
            return self.sizes(self._last(text(node), node), depth + 1)
        listed = part(node, "arguments") if text(part(node, "function")) == "dim3" else node
        nodes = parts(listed) if listed and listed.type.endswith("_list") else [listed]
        sizes = [int(self.number(each, depth + 1) or 0) for each in nodes]
        return trimmed(sizes) if sizes and min(sizes) > 0 else None

    def number(self, node: Node | None, depth: int = 0) -> float | None:
        if node is None or depth > MAX_DEPTH or "=" in text(node):
            return None

        def value(match: re.Match[str]) -> str:
            name, given = match[1], self._last(match[1], node)
            if match[2] and (sizes := self.sizes(given, depth + 1)):
                return str((*sizes, 1, 1)["xyz".index(match[2])])
            found = self._fixed.get(name, self.number(given, depth + 1))
            return name if found is None else f"({found})"

        if node.id not in self._numbers:
            self._numbers[node.id], spelt = None, " ".join(text(node).strip("{}").split())
            plain = _NAME.sub(value, _CASTS_AND_SUFFIXES.sub(r"\1", spelt))
            floats = "." in plain or "float" in spelt or "double" in spelt
            with suppress(UserError):
                found = evaluate(plain if floats else plain.replace("/", "//"), {})
                self._numbers[node.id] = found if abs(found) < 2**62 else None
        return self._numbers[node.id]
