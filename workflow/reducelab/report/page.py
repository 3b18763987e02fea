"""The page: one offline file, from the tables alone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reducelab.errors import UserError
from reducelab.files import replacing, write_text
from reducelab.report import drawing
from reducelab.report.findings import Findings
from reducelab.report.frames import shared_tables
from reducelab.report.markup import environment
from reducelab.report.sections import (
    across,
    architectures,
    batches,
    claims,
    cost,
    explorer,
    front,
    gaps,
    growth,
    questions,
    reproduce,
    simulation,
    sources,
    tuning,
)
from reducelab.report.summary import summarise


class View(NamedTuple):
    address: str  # and the name of its template
    part: str  # of the navigation
    title: str
    content: Callable[[Findings], object]  # for the template; false if there is nothing to show


VIEWS = (
    View("start", "Results", "Summary", front.view),
    View("tuning", "Results", "Best settings", tuning.view),
    View("cost", "Results", "Cost of exactness", cost.view),
    View("winners", "Results", "Winners", lambda f: len(f.rankings) > 1 and f.rankings),
    View("explore", "Results", "Explorer", explorer.view),
    View("batches", "Results", "Rows and batches", batches.view),
    View("across", "Results", "Across devices", across.view),
    View("question-1", "Questions", "1. Changing totals", questions.changing_total),
    View("question-2", "Questions", "2. Wrong dot product", partial(questions.race, question=2)),
    View("question-3", "Questions", "3. Only small inputs", partial(questions.race, question=3)),
    View("question-4", "Questions", "4. Which is a race", partial(questions.race, question=4)),
    View("atomics", "Questions", "5a. Which atomics", architectures.view),
    View("workarounds", "Questions", "5b. Workarounds", questions.workarounds),
    View("growth", "Questions", "5c. Error growth", growth.view),
    View("simulation", "Questions", "5d. Simulations", simulation.view),
    View("faults", "Evidence", "Faulty kernels", lambda found: found.faults[None]),
    View("claims", "Evidence", "Claims", claims.view),
    View("sources", "Evidence", "Sources", sources.view),
    View("gaps", "Evidence", "Not measured", gaps.view),
    View("reproduce", "Evidence", "Reproduce", reproduce.view),
    View("data", "Evidence", "Data", lambda found: {"downloads": found.downloads}),
    View("method", "Evidence", "Method", lambda _: True),
)


def write_report(tables_folder: Path, output: Path) -> list[str]:
    """Write the page, and return its summary for the console."""
    found = Findings(shared_tables(tables_folder))
    views = {view.address: content for view in VIEWS if (content := view.content(found))}
    shown = [view for view in VIEWS if view.address in views]
    write_text(output, environment().get_template("page.html").render(shown=shown, views=views))
    return summarise(found)


def write_picture(tables_folder: Path, output: Path) -> None:
    """The front page's figure, as a PNG that stands alone."""
    figure, setting = front.headline(Findings(shared_tables(tables_folder)))
    if figure is None:
        raise UserError(
            f"There is no picture to draw: {tables_folder} times no sound kernel beside a library."
        )
    with replacing(output) as draft:
        drawing.save_png(figure, setting, draft)
