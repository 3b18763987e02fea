"""Each variant's explanation and source. A file that several share is printed once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from pathlib import PurePath
from typing import Any

from markupsafe import Markup, escape
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Number, String, is_token_subtype

from reducelab.report.rows import BACKENDS, OPS, Results, Variant, group, place
from reducelab.report.sections.panels import CLAIMS

_LANGUAGES = {".cu": "cuda", ".cuh": "cuda", ".py": "python", ".yaml": "yaml"}
_STYLES = ((Comment.Preproc, "k"), (Comment, "c"), (Keyword, "k"), (String, "s"), (Number, "s"))


@dataclass(frozen=True)
class Listing:
    anchor: str
    title: str
    owner: str | None  # the variant that it is printed with; none for a shared header
    html: Markup


@dataclass(frozen=True)
class Described:
    variant: Variant
    claim: str
    backends: str
    own: Sequence[Listing]
    shared: Sequence[Listing]


@dataclass(frozen=True)
class Sources:
    by_op: dict[str, list[Described]]
    shared: Sequence[Listing]


def sources(results: Results) -> Sources:
    ordered = sorted(
        results.variants, key=lambda v: (place(v.op, OPS), v.label, place(v.backend, BACKENDS))
    )
    entries = group(ordered, lambda variant: (variant.op, variant.label, variant.about)).values()
    files = [list(dict.fromkeys(f for v in same for f in v.sources.items())) for same in entries]
    users = Counter(file for used in files for file in used)
    # A kernel's own file stands with its first user, though sum and dot often have the same one.
    mains = {file for variant in ordered for file in islice(variant.sources.items(), 1)}
    listings: dict[tuple[str, str], Listing] = {}
    described = []
    for same, used in zip(entries, files, strict=True):
        variant, own = same[0], []
        for file in used:
            if file not in listings:
                at_home = file in mains or users[file] == 1
                owner = f"{variant.op} {variant.label}" if at_home else None
                listings[file] = Listing(f"file-{len(listings)}", file[0], owner, highlight(*file))
                own += [listings[file]] if at_home else []
        backends = ", ".join(dict.fromkeys(BACKENDS.get(v.backend, v.backend) for v in same))
        borrowed = [listings[file] for file in used if listings[file] not in own]
        claim = CLAIMS.get(variant.repeats, variant.repeats)
        described.append(Described(variant, claim, backends, own, borrowed))
    headers = sorted((each for each in listings.values() if not each.owner), key=lambda x: x.title)
    return Sources(group(described, lambda each: each.variant.op), headers)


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
