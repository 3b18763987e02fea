"""Running `reducelab check` in this process, and saying what it should find."""

import argparse
import csv
import shlex
from pathlib import Path

import pytest

from reducelab.cli import check as command
from reducelab.diagnose.check import check
from reducelab.diagnose.execute.oclgrind import find_program
from reducelab.diagnose.render.text import as_text

HERE = Path(__file__).parent
WATCHED = pytest.mark.skipif(not find_program(), reason="Oclgrind is not installed")


def checked(file, flags="", quick=True):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    words = [str(HERE / file), *shlex.split(flags), *["--quick"] * quick]
    report = check(command.options_from(parser.parse_args(words)))
    print(as_text(report))
    return report


def kinds(findings):
    return [finding.kind for finding in findings]


def rows_of(table):
    with (HERE / table).open() as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def edited(file, old, new, folder):
    source = (HERE / file).read_text()
    assert old in source
    (copy := folder / Path(file).name).write_text(source.replace(old, new, 1))
    return copy
