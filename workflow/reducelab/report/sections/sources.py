"""Each variant's explanation and source. A file that several share is printed once."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import PurePath
from typing import Any

from markupsafe import Markup, escape
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Number, String, is_token_subtype

from reducelab.report import words
from reducelab.report.blocks import Content
from reducelab.report.evidence import REPEATS
from reducelab.report.findings import Findings
from reducelab.report.frames import BACKENDS, OPS, group, place

_LANGUAGES = {".cu": "cuda", ".cuh": "cuda", ".py": "python", ".yaml": "yaml"}
_STYLES = ((Comment.Preproc, "k"), (Comment, "c"), (Keyword, "k"), (String, "s"), (Number, "s"))


def view(found: Findings) -> Content:
    ordered = sorted(
        found.sources, key=lambda s: (place(s.op, OPS), s.base, place(s.backend, BACKENDS))
    )
    kernels = group(ordered, lambda source: source.anchor).values()
    files = [list(dict.fromkeys(file for s in same for file in s.sources)) for same in kernels]
    users = Counter(file for used in files for file in used)
    # A kernel's own file stands with its first user, though sum and dot often have the same one.
    mains = {file for source in ordered for file in source.sources[:1]}
    listings: dict[tuple[str, str], Content] = {}
    described = []
    for same, used in zip(kernels, files, strict=True):
        new = [file for file in used if file not in listings]
        for file in new:
            owner = same[0].anchor if file in mains or users[file] == 1 else None
            address = words.slug(owner or "header", file[0].replace(".", "-"))
            taken = sum(each["address"].startswith(address) for each in listings.values())
            address += f"-{taken + 1}" if taken else ""
            listings[file] = {"address": address, "title": file[0], "owner": owner}
            listings[file]["html"] = highlight(*file)
        described.append(
            vars(same[0])
            | {
                "abouts": list(dict.fromkeys(source.about for source in same)),
                "claim": REPEATS.get(same[0].repeats),
                "backends": words.listing(BACKENDS.get(s.backend, s.backend) for s in same),
                "files": [listings[file] for file in used],
            }
        )
    headers = [listings[file] for file in sorted(listings) if not listings[file]["owner"]]
    by_op = group(described, lambda each: each["op"])
    return {"by_op": by_op, "headers": headers} if by_op else {}


def highlight(name: str, text: str) -> Markup:
    """Pygments' tokens in three styles: its own formatter's span for each would swell the page."""
    lexer = get_lexer_by_name(_LANGUAGES.get(PurePath(name).suffix, "c"))
    return Markup().join(_spans((_style(token), part) for token, part in lexer.get_tokens(text)))


@cache
def _style(token: Any) -> str | None:
    return next((style for kind, style in _STYLES if is_token_subtype(token, kind)), None)


def _spans(styled: Iterable[tuple[str | None, str]]) -> Iterator[Markup]:
    for style, run in groupby(styled, key=lambda pair: pair[0]):
        text = "".join(part for _, part in run)
        yield Markup("<i class={}>{}</i>").format(style, text) if style else escape(text)
