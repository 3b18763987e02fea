"""The page: one offline file, from the tables alone."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from reducelab.files import write_text
from reducelab.layout import TEMPLATES
from reducelab.tables.store import read_tables


def write_report(tables_folder: Path, output: Path) -> None:
    tables = read_tables(tables_folder)
    environment = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True)
    counts = {name: len(table) for name, table in tables.items()}
    write_text(output, environment.get_template("page.html").render(counts=counts))
