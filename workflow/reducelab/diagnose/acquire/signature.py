"""A kernel's name, template arguments and parameters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tree_sitter import Node

from reducelab.catalogue.validation import unknown
from reducelab.diagnose.acquire import syntax
from reducelab.diagnose.acquire.constants import Constants, Site, sites_of
from reducelab.diagnose.acquire.syntax import Declared, Item, Unit, bare, declared, part, text, walk
from reducelab.diagnose.acquire.types import resolve, spell
from reducelab.diagnose.findings import NotRun, Place
from reducelab.diagnose.plan import Argument, Type, trimmed
from reducelab.errors import UserError

BLOCK_NAME = re.compile(
    r"(?i)^(?!.*(per_?thread|blocks))(.*(block|threads|(wg|group|local)_?si).*|bs|nt|tpb)$"
)
MOST_FIELDS = 64


def kernels_named(unit: Unit, name: str | None) -> list[Item]:
    """With no name: the file's own kernels, or else its headers'."""
    items = unit.kernels
    if not items:
        word = "__global__ function" if unit.backend == "cuda" else "__kernel"
        raise NotRun("unsupported", f"The file has no {word}.", "If a macro hides it, give -D.")
    if name is None:
        own = next(iter(unit.program.files))
        return [item for item in items if unit.place(item.node).file == own] or items
    wanted = "::" + name.partition("<")[0].strip()
    if found := [item for item in items if f"::{item.qualified}".endswith(wanted)]:
        return found
    raise UserError(f"--kernel: {unknown('kernel', bare(name), [i.qualified for i in items])}")


class Signature:
    """In its name and its cast, `$block` stands for the size of the block."""

    def __init__(self, unit: Unit, item: Item, name: str | None, dtype: str | None) -> None:
        self.unit, self.item, self.constants = unit, item, Constants(unit)
        self.sites = list(sites_of(unit, item.names[0]))
        self.site = next(iter(self.sites), Site([], [], []))
        given, self.bindings = syntax.listed((name or "").partition("<")[2].strip()[:-1]), {}
        required = re.search(r"reqd_work_group_size\s*\(([\d\s,()]*)\)", text(item.whole))
        # The only block that it takes.
        self.pinned = trimmed(map(int, re.findall(r"\d+", required[1]))) if required else None
        for position, node in enumerate(item.template):
            key = text(part(node, "declarator") or next(walk(node, "type_identifier"), None))
            stated = given[position] if position < len(given) else ""
            self.bindings[key] = stated or self._bound(key, position, dtype)
            self.pinned = (
                (int(stated),) if BLOCK_NAME.match(key) and stated.isdigit() else self.pinned
            )
        self.name = item.qualified + f"<{', '.join(self.bindings.values())}>" * bool(self.bindings)
        parameters = syntax.parameters_of(item.node)
        self.arguments = [
            replace(each, slot=slot)
            for slot, parameter in enumerate(parameters)
            for each in self._flatten(parameter, self.bindings, f"argument{slot}")
        ]
        spelt = ", ".join(text(each.declaration).partition("=")[0] for each in parameters)
        spelt = re.sub(r"\w+", lambda word: self.bindings.get(word[0], word[0]), spelt)
        self.cast = f"(void (*)({spelt}))"

    def in_place(self) -> Iterator[tuple[Place, dict[str, str]]]:
        """Launches of several blocks that pass one pointer twice, and each later name's first."""
        for site in self.sites:
            passed, first = dict(enumerate(map(text, site.arguments))), dict[object, str]()
            buffers = (a for a in self.arguments if a.kind == "buffer" and "." not in a.name)
            same = {a.name: first.setdefault(passed.get(a.slot, a.slot), a.name) for a in buffers}
            if len(first) < len(same) and self.constants.sizes(site.launch[0]) != (1,):
                yield self.unit.place(site.launch[0]), same

    def _bound(self, key: str, position: int, dtype: str | None) -> str:
        """A template argument that no flag gives."""
        node, passed = (
            self.item.template[position],
            dict(enumerate(self.site.template)).get(position),
        )
        if "type_parameter" in node.type:
            return self._type_for(key, [] if dtype else [passed, part(node, "default_type")], dtype)
        value = self.constants.number(passed)
        block = self.constants.sizes(self.site.launch[1]) if self.site.launch[1:] else None
        if BLOCK_NAME.match(key) and not (value and block and (value,) != block):
            return "$block"
        value = self.constants.number(passed or part(node, "default_value"))
        usual = 0 if "bool" in text(node) else 32 if "warp" in key.lower() else 4
        type_ = text(part(node, "type"))
        cast = "" if resolve(self.unit, type_, {}) else f"({type_})"  # for an enum
        return f"{cast}{usual if value is None else int(value)}"

    def _type_for(self, key: str, hints: list[Node | None], dtype: str | None) -> str:
        """As the file has it; else a functor for a type that is called, and a number for others."""
        unit, function = self.unit, self.item.node
        for hint in map(text, filter(None, hints)):
            if resolve(unit, hint, {}) or (unit.named[bare(hint)] and "<T" not in hint):
                return hint
        number = spell(dtype or "float32", unit.backend)
        names = "|".join([key, *(p.name for p in syntax.parameters_of(function) if p.type == key)])
        called = re.search(rf"\b({names})\s*[({{]\s*[^)\s]*[,)}}]\s*[(\w]", text(function))
        functors = [each for each in unit.items if re.search(r"operator\s*\(", text(each.node))]
        if (called or re.search(r"(?i)op|func|reduc", key)) and functors:
            return functors[0].qualified + (f"<{number}>" if functors[0].template else "")
        return number

    def _flatten(
        self, variable: Declared, bindings: Mapping[str, str], fallback: str = ""
    ) -> Iterator[Argument]:
        """The parameter itself, or each field of a struct."""
        unit, name, struct = self.unit, variable.name or fallback, bare(variable.type).split()[-1]
        type_, fields = resolve(unit, variable.type, bindings), self._fields(struct, bindings)
        is_array = bool(variable.sizes) and variable.declaration.type != "field_declaration"
        depth = variable.pointers + is_array + (type_.pointers if type_ else 0)
        if depth > 1:
            message = f"{name} points to pointers, which only a program can set up."
            raise NotRun("unsupported", message, "Check it from a file with a main().")
        if type_ and type_.lanes == 3 and unit.backend == "opencl":
            type_ = replace(type_, lanes=4)
        if depth:
            members = [t for f in fields if (t := resolve(unit, f.type, bindings))]
            pointee = type_ or Type(members[0].dtype if members else "float32", len(members) or 1)
            kind = "local" if variable.is_shared else "buffer"
            const = bool(re.match(r"[^*]*\bconst\b", text(variable.declaration)))
            yield Argument(name, kind, replace(pointee, pointers=0), name, const=const)
        elif type_:
            lanes = int(self.constants.number(next(iter(variable.sizes), None)) or 1)
            yield Argument(name, "scalar", replace(type_, lanes=type_.lanes * min(lanes, 4096)))
        elif not fields and unit.backend == "opencl":
            raise NotRun("unsupported", f"{name} is {variable.type}, which only a host can set up.")
        elif not fields:
            yield Argument(name, "opaque")
        offset, inner = 0, {**bindings, struct: "?"}  # a struct cannot hold itself
        for each in (a for f in fields * (not depth) for a in self._flatten(f, inner)):
            is_pointer, whole = each.kind == "buffer", f"{name}.{each.name}"
            size = 8 if is_pointer else each.type.nbytes
            offset += -offset % (size if is_pointer else size // each.type.lanes)
            yield replace(each, name=whole, offset=offset, value=whole * is_pointer)
            offset += size

    def _fields(self, struct: str, bindings: Mapping[str, str]) -> list[Declared]:
        for item in self.unit.named[bare(bindings.get(struct, struct))]:
            if body := next(walk(item.node, "field_declaration_list"), None):
                own = [n for n in syntax.parts(body) if n.type == "field_declaration"]
                fields = [d for n in own if "static" not in syntax.words(n) for d in declared(n)]
                return [each for each in fields if each.parameters is None][:MOST_FIELDS]
        return []
