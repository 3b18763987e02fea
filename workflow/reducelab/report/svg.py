"""Matplotlib's SVG as a data URI of half the size, since a page holds hundreds of them."""

import re
from collections.abc import Iterator
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_SVG, _XLINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}"
_GEOMETRY = ("d", "x", "y", "transform")


def compact_uri(*layers: str) -> str:
    """One image from layers of the same size, the lowest first."""
    sources = [ElementTree.fromstring(layer) for layer in layers]
    source = sources[0]
    root = Element("svg", {"xmlns": _SVG.strip("{}"), "viewBox": source.attrib["viewBox"]})
    root.attrib |= {side: source.attrib[side] for side in ("width", "height")}
    classes: dict[str, str] = {}
    root.extend([child for layer in sources for child in _children(layer, classes)])
    sheet = "".join(f".{name}{{{style}}}" for style, name in classes.items())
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
