"""Each variant's explanation and source. A file that several share is printed once."""

from collections import Counter

from reducelab.report import words
from reducelab.report.blocks import Content
from reducelab.report.evidence import REPEATS
from reducelab.report.findings import Findings
from reducelab.report.frames import BACKENDS, OPS, group, place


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
            listings[file] = {"address": address, "title": file[0], "text": file[1], "owner": owner}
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
