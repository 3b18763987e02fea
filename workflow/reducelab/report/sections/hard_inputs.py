"""Every variant's answer beside the true one, on the few values that defeat a plain sum."""

from collections.abc import Iterable

import numpy as np

from reducelab.report.blocks import BAD, BLANK, GOOD, Entry, Table, code
from reducelab.report.rows import Accuracy, group

PREFIX = "values:"


def hard_inputs(accuracy: Iterable[Accuracy]) -> Table:
    """`accuracy` is of one device, operation and dtype."""
    rows = [
        row
        for row in accuracy
        if row.dataset.startswith(PREFIX) and row.variant.competes and row.question is None
    ]
    inputs = group(rows, lambda row: row.input).values()
    hardest_first = sorted(inputs, key=lambda same: -sum(row.ulp_error > 0 for row in same))
    columns = {same[0].input: same for same in hardest_first}
    lines = []
    for variant, own in group(rows, lambda row: row.variant).items():
        # Of two runs on one input, the worse is shown.
        answers = {row.input: row for row in sorted(own, key=lambda row: row.ulp_error)}
        right = sum(row.ulp_error == 0 for row in answers.values())
        cells = [_answer(answers[key]) if key in answers else BLANK for key in columns]
        score = Entry(f"{right} of {len(answers)}", right)
        lines.append(((-right, not variant.exact, variant.label), score, cells))
    lines.sort(key=lambda line: line[0])
    truth = [Entry(_truth(same)) for same in columns.values()]
    headers = [same[0].dataset.removeprefix(PREFIX).replace(",", ", ") for same in columns.values()]
    body: list[list[Entry | str]] = [[code(key[2]), score, *cells] for key, score, cells in lines]
    return Table(
        ["Variant", "Right", *headers], [["True answer", BLANK, *truth], *body] if body else []
    )


def _truth(rows: list[Accuracy]) -> str:
    row = next((row for row in rows if row.result_dtype == row.dtype), rows[0])
    return _shortest(row.exact, row.result_dtype)


def _answer(row: Accuracy) -> Entry:
    text = _shortest(row.result, row.result_dtype)
    note = None if row.result_dtype == row.dtype else f"as {row.result_dtype}"
    wrong = row.ulp_error > 0
    return Entry(f"{'✗' if wrong else '✓'} {text}", tone=BAD if wrong else GOOD, note=note)


def _shortest(text: str, dtype: str | None) -> str:
    """No more digits than tell the value from its neighbours."""
    if dtype in ("float32", "float16", "bfloat16"):
        value = np.float32(text)
        text = str(int(value)) if value.is_integer() and 0 < abs(value) < 1e10 else str(value)
    return text.removesuffix(".0").replace("nan", "NaN")
