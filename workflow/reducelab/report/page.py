"""The page: one offline file, from the tables alone."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from reducelab.errors import UserError
from reducelab.files import replacing, write_text
from reducelab.report import drawing
from reducelab.report.loading import load, shared_tables
from reducelab.report.markup import environment
from reducelab.report.sections.across import across
from reducelab.report.sections.advice import advice
from reducelab.report.sections.architectures import architectures
from reducelab.report.sections.claims import claims
from reducelab.report.sections.downloads import Download, downloads
from reducelab.report.sections.exactness import MOST_HEADLINES, headlines, price_table
from reducelab.report.sections.faults import faults
from reducelab.report.sections.findings import findings
from reducelab.report.sections.gaps import gaps
from reducelab.report.sections.growth import growth
from reducelab.report.sections.notices import notices
from reducelab.report.sections.panels import panels
from reducelab.report.sections.provenance import provenance
from reducelab.report.sections.questions import answer, scatter_contrast
from reducelab.report.sections.simulation import simulations
from reducelab.report.sections.sources import sources
from reducelab.report.sections.tuning import tuning
from reducelab.report.study import Study
from reducelab.report.summary import summarise


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A million rows that hold no cycles would otherwise be searched for them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def write_report(tables_folder: Path, output: Path) -> list[str]:
    """Write the page, and return its summary for the console."""
    study, data = _read(tables_folder)
    page = environment().get_template("page.html").render(_sections(study), downloads=data)
    write_text(output, page)
    return summarise(study)


def write_picture(tables_folder: Path, output: Path) -> None:
    """The page's first figure, as a PNG that stands alone."""
    charts = headlines(Study(load(shared_tables(tables_folder))))
    if not charts:
        raise UserError(
            f"There is no picture to draw: {tables_folder} times no sound kernel beside a library."
        )
    first = charts[0]
    with replacing(output) as draft:
        drawing.save_bars(first.bars, first.title, f"{first.site.label}; {first.setting}", draft)


def _read(folder: Path) -> tuple[Study, list[Download]]:
    tables = shared_tables(folder)
    return Study(load(tables)), downloads(tables)


def _sections(study: Study) -> dict[str, Any]:
    results = study.results
    answers = {question: answer(study, question) for question in range(1, 6)}
    every_panel, charts = panels(study), headlines(study)
    compared, grown, simulated = across(study), growth(study), simulations(study)
    undrawn = drawing.draw_within_budget(
        chain(
            *(each.figures for each in answers.values()),
            grown.figures,
            simulated.figures,
            compared.figures,
            *(panel.figures for panel in every_panel),
        ),
        devices=len(results.sites),
    )
    return {
        "sites": list(results.sites.values()),
        "lead": study.lead,
        "notices": notices(results),
        "advice": advice(study),
        "tuning": tuning(study),
        "headlines": [(each, drawing.draw_bars(each.bars)) for each in charts[:MOST_HEADLINES]],
        "more_headlines": len(charts[MOST_HEADLINES:]),
        "prices": price_table(study),
        "hard": next((panel for panel in every_panel if panel.hard_inputs), None),
        "findings": findings(study),
        "panels": every_panel,
        "undrawn": undrawn,
        "across": compared,
        "answers": answers,
        "scatter_contrast": scatter_contrast(study),
        "growth": grown,
        "simulations": simulated,
        "architectures": architectures(results),
        "faults": faults(study),
        "claims": claims(study),
        "sources": sources(results),
        "gaps": gaps(results),
        "provenance": provenance(results),
    }
