"""Whether a variant gives the same bits on different devices."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

from reducelab.report.evidence import same_bits
from reducelab.report.rows import Accuracy, Repetition, Results, Site, group


@dataclass
class Agreement:
    inputs: int = 0  # that more than one device was given
    differing: int = 0
    sites: set[Site] = field(default_factory=set)


def agreements(results: Results) -> dict[tuple[str, str, str], Agreement]:
    """By operation, variant's label and dtype. A variant's backends count as devices."""
    rows: chain[Accuracy | Repetition] = chain(
        (row for row in results.accuracy if not row.probe),
        (row for row in results.repetitions if row.shape == "default"),
    )
    wanted = (row for row in rows if row.question is None and not row.variant.built_for)
    found: dict[tuple[str, str, str], Agreement] = defaultdict(Agreement)
    for same in group(
        wanted, lambda row: (row.variant.label, row.input, row.result_dtype)
    ).values():
        if len({row.site.device for row in same}) > 1:
            agreement = found[same[0].op, same[0].variant.label, same[0].dtype]
            agreement.inputs += 1
            agreement.differing += not same_bits(same)
            agreement.sites.update(row.site for row in same)
    return dict(found)
