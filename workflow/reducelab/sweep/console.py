"""What a sweep shows while it runs: a bar for each job. Snakemake's chatter stays in its log."""

import logging
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")

CHATTER = (
    "job_info",
    "job_started",
    "job_finished",
    "progress",
    "run_info",
    "resources_info",
    "workflow_started",
)
CHATTER_STARTS = (
    *("Select jobs", "Execute ", "Using shell", "Removing temporary", "Conda environments"),
    *(
        "Building DAG",
        "Finished job",
        "host:",
        "RuleException",
        "WorkflowError:\nAt least one job",
        "Using workflow specific",
        "Assuming unrestricted",
    ),
)


def keep_chatter_off_the_console(logger: logging.Logger, summary: Callable[[], str]) -> None:
    """Snakemake's own `--quiet` would empty its log file too, and hide why a job failed."""

    def worth_showing(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Nothing to be done"):
            print(summary(), file=sys.stderr)
        event = str(getattr(record, "event", ""))
        return event not in CHATTER and not str(record.msg).startswith(CHATTER_STARTS)

    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler):
            handler.addFilter(worth_showing)


def progress(title: str, items: Iterable[T] | None = None, total: int | None = None) -> Any:
    """On standard output, since a job's standard error is its log. A file gets few updates."""
    terminal = sys.stdout.isatty()
    return tqdm(
        items,
        f"{title:<24}",
        total,
        file=sys.stdout,
        mininterval=0.2 if terminal else 30,
        maxinterval=60,
        bar_format="{desc} {percentage:3.0f}%|{bar:24}| {elapsed}{postfix}",
        ascii=not terminal,
        disable=total == 0,
    )
