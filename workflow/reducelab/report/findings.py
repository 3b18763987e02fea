"""The measurements, and the findings that several sections draw from them."""

from functools import cached_property

import pandas as pd

from reducelab.report.downloads import download
from reducelab.report.evidence import across_devices, units_of
from reducelab.report.frames import FLOATS, Tables, cells_of, group, rows
from reducelab.report.ranking import rankings_of
from reducelab.report.searches import Search, searches_of
from reducelab.report.timings import rivals_of, with_rivals
from reducelab.report.totals import Fault, faults_of, totals_of
from reducelab.report.words import Row


class Findings:
    """The rows of a search enter `searches` and nothing else."""

    def __init__(self, tables: Tables) -> None:
        """It keeps none of the tables, which would take a quarter of a large report's memory."""
        self.downloads = {name: download(name, table) for name, table in tables.items()}
        self.architectures = tables["architectures"].to_pylist()
        self.devices = tables["devices"].to_pylist()
        cells, self.sites, self.sources = cells_of(tables)
        self._searched, ok = cells[cells.searched], cells.status == "ok"
        # What was measured comes first, so that it is a slice and no copy of the large frame.
        measured, failed = (cells.index[each & ~cells.searched] for each in (ok, ~ok))
        self.cells = cells = cells.loc[measured.append(failed)]
        self.measured, self.failures = cells.iloc[: len(measured)], cells.iloc[len(measured) :]
        # Every result of a variant's own launch, be it of one run or of many.
        own = (self.measured.table == "accuracy") | (self.measured.launch == "default")
        self.answers = self.measured[own & (self.measured.batch == "")]
        results = self.answers[(self.answers.question == 0) & ~self.answers.on_probe]
        self.met = across_devices(results)
        errors = results.groupby(["unit", "input", "hard"]).error.max().reset_index()
        self.units = units_of(cells, errors, self.met)
        self.timings = with_rivals(self.measured[self.measured.median_us > 0], self.units)
        self.rankings = rankings_of(self.timings, self.units)
        # The device that the front page speaks of: a GPU through CUDA where there is one.
        self.lead = next((each.first.site for each in self.rankings.values()), None)

    @cached_property
    def prices(self) -> pd.DataFrame:
        """The times of the sound kernels that claim to be correctly rounded."""
        t = self.timings
        return t[t.ranked & t.exact & (t.role != "baseline") & t["dtype"].isin(FLOATS)]

    @cached_property
    def _prices_by_subject(self) -> dict[int, list[Row]]:
        return group(rows(self.prices), lambda row: row.subject)

    @cached_property
    def typical_prices(self) -> dict[int, Row]:
        """For each subject, one large input, against as many rivals as can be."""
        return {
            subject: max(own, key=lambda row: (len(rivals_of(row)), row.typical))
            for subject, own in self._prices_by_subject.items()
        }

    def prices_like(self, row: Row) -> list[Row]:
        """That kernel's times on every input, in the same state of the cache."""
        own = self._prices_by_subject[row.subject]
        return [each for each in own if (each.unit, each.cache) == (row.unit, row.cache)]

    @cached_property
    def totals(self) -> list[Row]:
        return totals_of(self.answers, self.timings)

    @cached_property
    def faults(self) -> dict[int | None, list[Fault]]:
        """By question, and under None from every experiment."""
        return faults_of(self.totals, self.timings, self.units)

    @cached_property
    def searches(self) -> list[list[Search]]:
        """For each kernel and device, its inputs."""
        every = searches_of(self._searched, self.cells, self.timings, self.units)
        return list(group(every, lambda s: (s.first.site, s.first.op, s.first.base)).values())
