"""Matplotlib's SVG as a data URI of half the size, since a page holds hundreds of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_SVG, _XLINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}"
_GEOMETRY = ("d", "x", "y", "transform")


@dataclass(frozen=True)
class Layer:
    size: dict[str, str]
    elements: list[Element]
    classes: dict[str, str]  # by style


def compact(svg: str, below: Layer | None = None) -> Layer:
    """The image, laid over another of the same size."""
    source = ElementTree.fromstring(svg)
    size = {name: source.attrib[name] for name in ("viewBox", "width", "height")}
    below = below or Layer(size, [], {})
    classes = dict(below.classes)
    return Layer(size, [*below.elements, *_children(source, classes)], classes)


def as_uri(layer: Layer) -> str:
    root = Element("svg", {"xmlns": _SVG.strip("{}"), **layer.size})
    root.extend(layer.elements)
    sheet = "".join(f".{name}{{{style}}}" for style, name in layer.classes.items())
    ElementTree.SubElement(root, "style").text = sheet
    text = ElementTree.tostring(root, encoding="unicode").replace("'", "&apos;").replace('"', "'")
    # A double quote and an ampersand stay escaped, so the URI can stand in an attribute as it is.
    return "data:image/svg+xml," + quote(text.replace(" />", "/>"), safe=" <>/=:;,(){}'")


def _children(parent: Element, classes: dict[str, str]) -> Iterator[Element]:
    """Copies with no bare groups, no clipping, short numbers, and each style named once."""
    for node in parent:
        tag = node.tag.removeprefix(_SVG)
        if tag in ("metadata", "clipPath"):
            continue
        if tag == "g" and not node.attrib.keys() - {"id", "clip-path"}:
            yield from _children(node, classes)
            continue
        copy = Element(tag)
        for name, value in node.attrib.items():
            if name == "style":
                style = re.sub(r"([:;]) |'", r"\1", value)
                copy.set("class", classes.setdefault(style, f"s{len(classes)}"))
            elif name in _GEOMETRY:
                if not value.startswith("rotate(-0 "):
                    short = re.sub(r"(\.\d)\d+", r"\1", value)
                    copy.set(name, re.sub(r"\s*([A-Z])\s+|\s+(?= )", r"\1", short).strip())
            elif name != "clip-path":
                copy.set(name.removeprefix(_XLINK), value)
        copy.text = node.text if node.text and node.text.strip() else None
        copy.extend(_children(node, classes))
        yield copy
