"""What a reader must know before any figure: devices that were lost, and that a CPU is a CPU."""

from dataclasses import dataclass

from reducelab.report import words
from reducelab.report.rows import BACKENDS, UNDESCRIBED, Results

_LOST = {"unusable": "is present but could not be used", "missing": "is missing from these results"}


@dataclass(frozen=True)
class Notice:
    headline: str
    detail: str
    alarm: bool = False
    folded: bool = False  # the detail is a long list, which would push the advice off a phone


def notices(results: Results) -> list[Notice]:
    found = [
        Notice(
            f"{row['device_name'] or 'A device'} ({BACKENDS.get(row['backend'], row['backend'])}, "
            f"target {row['target']}) {_LOST[row['status']]}.",
            row["reason"] or "",
            alarm=True,
            folded=row["status"] == "missing",
        )
        for row in results.devices
        if row["status"] in _LOST
    ]
    if unknown := [f"{v.op} {v.label}" for v in results.variants if v.role == UNDESCRIBED]:
        detail = f"So these are not ranked: {words.listing(unknown, most=5)}. Run the sweep again."
        found.append(Notice("The tables lack some sources that were measured.", detail, alarm=True))
    if next(results.measured(), None) is None:
        found.append(Notice("Nothing was measured.", "The last sections say why.", alarm=True))
    elif all(site.cpu for site in results.sites.values()):
        detail = "No GPU was measured. Times, races and rankings on a GPU will differ."
        found.append(Notice("Every measurement here is from a CPU.", detail))
    return list(dict.fromkeys(found))
