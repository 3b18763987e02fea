"""The numbers that a file seems to launch a kernel with. They are first guesses and no more, so
each name is simply taken to hold the last value that the text surely gives it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from tree_sitter import Node

from reducelab.catalogue.expressions import FUNCTIONS, evaluate
from reducelab.diagnose.acquire.syntax import Unit, bare, declared, part, parts, text, walk
from reducelab.diagnose.acquire.types import MAX_DEPTH
from reducelab.diagnose.plan import trimmed
from reducelab.errors import UserError

LONGEST = 500  # characters of an expression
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


def sites_of(unit: Unit, name: str) -> Iterator[Site]:
    for launch in walk(unit.root, "kernel_call_syntax"):
        function = part(launch.parent, "function")
        if function is not None and bare(text(function)) == name:
            template = next(walk(function, "template_argument_list"), None)
            yield Site(parts(template), parts(launch), parts(part(launch.parent, "arguments")))


def _branch(node: Node) -> Node:
    """The `if` that it is in, or else the whole file."""
    while node.parent and node.type != "if_statement":
        node = node.parent
    return node


class Constants:
    def __init__(self, unit: Unit, fixed: Mapping[str, str] = {}) -> None:
        """`fixed` has expressions for some names, in place of the file's values."""
        self._fixed = {"true": "1", "false": "0", **fixed}
        self._known: dict[int, str] = {}
        self._given: dict[str, list[tuple[range, Node | None]]] = defaultdict(list)
        for node in walk(unit.root, "declaration", "assignment_expression", "enumerator"):
            plain = text(part(node, "operator")) in ("", "=")
            pairs = [(each.name, each.value or each.parameters) for each in declared(node)]
            name = text(part(node, "left") or part(node, "name"))
            for key, value in pairs or [(name, part(node, "right") or part(node, "value"))]:
                holds = range((value or node).end_byte, _branch(node).end_byte)
                self._given[key].append((holds, value if plain else None))

    def _last(self, name: str, use: Node) -> Node | None:
        return next((v for holds, v in self._given[name][::-1] if use.start_byte in holds), None)

    def sizes(self, node: Node | None, depth: int = 0) -> tuple[int, ...] | None:
        """Of a `dim3`, or of a number that stands for one."""
        if node is not None and node.type == "identifier" and depth < MAX_DEPTH:
            return self.sizes(self._last(text(node), node), depth + 1)
        listed = part(node, "arguments") if text(part(node, "function")) == "dim3" else node
        nodes = parts(listed) if listed and listed.type.endswith("_list") else [listed]
        sizes = [int(self.number(each, depth + 1) or 0) for each in nodes]
        return trimmed(sizes) if sizes and min(sizes) > 0 else None

    def number(self, node: Node | None, depth: int = 0) -> float | None:
        with suppress(UserError):
            found = evaluate(self.expression(node, depth), {})
            return found if abs(found) < 2**62 else None
        return None

    def expression(self, node: Node | None, depth: int = 0) -> str:
        """As a manifest would write it, with `?` for what is not known."""
        if node is None or depth > MAX_DEPTH or "=" in text(node):
            return "?"

        def value(match: re.Match[str]) -> str:
            name, given = match[1], self._last(match[1], node)
            if match[2]:
                return str((*(self.sizes(given, depth + 1) or "???"), 1, 1)["xyz".index(match[2])])
            found = self._fixed.get(name) or self.expression(given, depth + 1)
            return name if name in FUNCTIONS else f"({found})"

        if node.id not in self._known:
            spelt = " ".join(text(node).strip("{}").split())
            floats = re.search(r"\d\.|float|double", spelt)
            plain = _CASTS_AND_SUFFIXES.sub(r"\1", spelt if floats else spelt.replace("/", "//"))
            plain = _NAME.sub(value, plain)
            self._known[node.id] = plain if len(plain) <= LONGEST else "?"
        return self._known[node.id]
