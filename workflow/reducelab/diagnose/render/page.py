"""A report as one page. All that comes from the user is escaped, and their data is not in it."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from reducelab.diagnose.findings import Report
from reducelab.diagnose.render import text


def render(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    marked = {(f.place.file, f.place.line) for f in report.findings if f.place}
    return environment.get_template("page.html").render(report=report, say=text, marked=marked)
