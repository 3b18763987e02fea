"""The parse tree of a program, and its top-level items by name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from reducelab.diagnose.acquire.source import Program
from reducelab.diagnose.findings import Place

LOOPS = ("for_statement", "while_statement", "do_statement", "for_range_loop")
RECORDS = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node is not None and node.text else ""


def words(node: Node | None) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text(node)))


def part(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node is not None else None


def parts(node: Node | None) -> list[Node]:
    return node.named_children if node is not None else []


def walk(node: Node, *types: str) -> Iterator[Node]:
    """Every node of these types at or under `node`, in the order of the text."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.type in types:
            yield node
        pending += reversed(node.named_children)


def bare(name: str) -> str:
    """`f` from `a::f<T>`."""
    return name.partition("<")[0].rpartition("::")[2].strip()


def listed(spelt: str) -> list[str]:
    """The entries of a list of types or of template arguments."""
    return [each.strip() for each in re.findall(r"(?:[^,<>]|<[^<>]*>)+", spelt)]


@dataclass(frozen=True)
class Declared:
    """One name in a declaration, with what its declarator makes of it."""

    name: str
    declaration: Node
    pointers: int  # a reference counts as one
    sizes: list[Node | None]  # of an array
    value: Node | None
    parameters: Node | None  # of a function

    @property
    def type(self) -> str:
        return text(part(self.declaration, "type"))

    @property
    def is_shared(self) -> bool:
        return "__shared__" in words(self.declaration)


def declared(declaration: Node) -> list[Declared]:
    found = []
    for top in declaration.children_by_field_name("declarator"):
        node: Node | None = top
        pointers, value, parameters = 0, part(declaration, "default_value"), None
        sizes: list[Node | None] = []
        while node is not None and node.type.endswith("_declarator"):
            pointers += "pointer" in node.type or "reference" in node.type
            if "array" in node.type:
                sizes.insert(0, part(node, "size"))
            value = part(node, "value") or value
            parameters = part(node, "parameters") or parameters
            unlabelled = node.type.startswith(("reference", "parenthesized", "attributed"))
            node = next(iter(parts(node)), None) if unlabelled else part(node, "declarator")
        found.append(Declared(bare(text(node)), declaration, pointers, sizes, value, parameters))
    return found


def parameters_of(function: Node) -> list[Declared]:
    found = []
    for node in parts(next((d.parameters for d in declared(function)), None)):
        if node.type.endswith("parameter_declaration") and text(node) != "void":
            found += declared(node) or [Declared("", node, 0, [], None, None)]
    return found


@dataclass(frozen=True, eq=False)
class Item:
    """One thing at the top level of a file or a namespace."""

    whole: Node  # with its `template <...>` or `extern "C"`
    node: Node
    scope: tuple[str, ...]

    @cached_property
    def names(self) -> list[str]:
        names = [each.name for each in declared(self.node)]
        for node in (self.node, part(self.node, "type")):
            if node is not None and node.type in RECORDS and part(node, "body"):
                names.append(bare(text(part(node, "name"))))
                names += [text(part(each, "name")) for each in walk(node, "enumerator")]
        if self.node.type in ("alias_declaration", "namespace_alias_definition"):
            names.append(text(part(self.node, "name")))
        if self.node.type == "using_declaration":
            names.append(bare(text(parts(self.node)[-1])))
        return [name for name in names if name]

    @cached_property
    def heading(self) -> set[str]:
        """The words before the body."""
        end = (part(self.node, "body") or self.node).start_byte - self.whole.start_byte
        return set(re.findall(r"\w+", text(self.whole)[:end] if end else text(self.whole)))

    @property
    def is_function(self) -> bool:
        return self.node.type == "function_definition"

    @property
    def is_kernel(self) -> bool:
        return self.is_function and "__global__" in self.heading and bool(self.names)

    @property
    def qualified(self) -> str:
        return "::".join((*self.scope, self.names[0]))

    @property
    def template(self) -> list[Node]:
        is_template = self.whole.type == "template_declaration"
        return parts(part(self.whole, "parameters")) if is_template else []


class Unit:
    def __init__(self, program: Program) -> None:
        self.program, self.backend = program, program.backend
        self.source = "\n".join(program.expanded).encode()
        self.root = Parser(Language(tree_sitter_cuda.language())).parse(self.source).root_node
        self.items = list(_items(self.root, ()))
        self.kernels = [item for item in self.items if item.is_kernel]
        self.named: dict[str, list[Item]] = defaultdict(list)
        for item in self.items:
            for name in item.names:
                self.named[name].append(item)

    def place(self, node: Node) -> Place:
        return self.program.places[node.start_point[0]]

    def _on_host(self, item: Item) -> bool:
        device_words = {"__global__", "__device__", "constexpr"}
        return self.backend == "cuda" and item.is_function and not device_words & item.heading

    def reachable(self, roots: Iterable[Item], names: Iterable[str] = ()) -> list[Item]:
        """The roots, and the device code that they or `names` mention, directly or not."""
        found = dict.fromkeys(roots)
        pending, seen = {*names, *(word for item in found for word in words(item.whole))}, set()
        while pending:
            seen.add(name := pending.pop())
            for item in self.named[name]:
                if item not in found and not self._on_host(item) and not item.is_kernel:
                    found[item] = None
                    pending |= words(item.whole) - seen
        return list(found)


def _items(parent: Node | None, scope: tuple[str, ...]) -> Iterator[Item]:
    for whole in parts(parent):
        body = part(whole, "body")
        if whole.type == "namespace_definition":
            yield from _items(body, (*scope, *filter(None, [text(part(whole, "name"))])))
        elif whole.type == "linkage_specification" and body is not None:
            if body.type == "declaration_list":
                yield from _items(body, scope)
            else:
                yield Item(whole, body, scope)
        else:
            is_template = whole.type == "template_declaration"
            yield Item(whole, parts(whole)[-1] if is_template else whole, scope)
