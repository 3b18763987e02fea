"""The results, and the findings that several sections draw from them."""

from reducelab.report.agreement import agreements
from reducelab.report.contests import Contest, contests_of
from reducelab.report.evidence import Dossier
from reducelab.report.outcomes import outcomes_of
from reducelab.report.ranking import Subject, standings
from reducelab.report.rows import DTYPES, OPS, Cell, Results, Site, group, place
from reducelab.report.searches import searches_of


def subject_order(subject: Subject) -> tuple[int, int, int]:
    site, op, dtype = subject
    return site.rank, place(op, OPS), place(dtype, DTYPES)


class Study:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.dossier = Dossier(results)
        self.contests = contests_of(results.timings)
        found = standings(self.contests, self.dossier)
        self.standings = {subject: found[subject] for subject in sorted(found, key=subject_order)}
        self.agreements = agreements(results)
        self.outcomes = outcomes_of(results)
        # The device that the first screen speaks of: a GPU through CUDA where there is one.
        self.lead = next((site for site, _, _ in self.standings), None)
        self._by_site = group(self.contests, lambda each: each.first.site)
        self._by_input = group(self.contests, lambda each: _occasion(each.first))
        self.searches = searches_of(results, self.dossier, self.contests_with)

    def contests_on(self, site: Site) -> list[Contest]:
        return self._by_site.get(site, [])

    def contests_with(self, cell: Cell) -> list[Contest]:
        """Those of the cell's own job, device and input, the cold cache first."""
        return sorted(self._by_input.get(_occasion(cell), []), key=lambda each: each.first.cache)


def _occasion(cell: Cell) -> tuple[object, ...]:
    return cell.job, cell.site, cell.input
