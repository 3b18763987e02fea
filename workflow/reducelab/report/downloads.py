"""The tables as gzipped CSV inside the page, for its row browser and its download buttons."""

import base64
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv

# Compressed bytes. Base64 adds a third, and the published page is to stay under 4 MB.
BUDGETS = {"timings": 550_000, "accuracy": 350_000, "determinism": 420_000, "simulations": 130_000}
SMALL_BUDGET = 50_000
BATCH_ROWS = 4096
_FORMULA = r"^'*\s*[-+=@]"
_NUMBER = r"^-(inf|[\d.]+(e[-+]?\d+)?)$"


@dataclass(frozen=True)
class Download:
    rows: int
    base64: str  # empty when the table does not fit
    lacks: str | None


def download(name: str, whole: pa.Table) -> Download:
    for table, lacks in _ever_smaller(name, whole):
        if packed := _packed(table, BUDGETS.get(name, SMALL_BUDGET)):
            return Download(len(table), base64.b64encode(packed).decode(), lacks)
    return Download(len(whole), "", None)


def _ever_smaller(name: str, table: pa.Table) -> Iterator[tuple[pa.Table, str | None]]:
    if name == "variants":
        yield table.drop_columns("sources"), "the sources, which have their own view"
        return
    yield table, None
    if name == "timings":
        table = table.drop_columns("samples_us")
        short = [f.with_type(pa.float32()) if f.type == pa.float64() else f for f in table.schema]
        yield table.cast(pa.schema(short)), "the samples, or digits past the seventh"
    if name == "accuracy":
        passed = pc.and_(table["probe"], pc.equal(table["ulp_error"], 0))
        yield table.filter(pc.invert(pc.fill_null(passed, False))), "the probes that passed"


def _packed(table: pa.Table, budget: int) -> bytes | None:
    packer, packed = zlib.compressobj(6, wbits=31), bytearray()
    for start in range(0, max(len(table), 1), BATCH_ROWS):
        batch = table.slice(start, BATCH_ROWS)
        flat = pa.table({name: _inert(_flat(batch[name])) for name in batch.column_names})
        text = io.BytesIO()
        csv.write_csv(flat, text, csv.WriteOptions(include_header=start == 0))
        packed += packer.compress(text.getvalue())
        if len(packed) > budget:
            return None
    packed += packer.flush()
    return bytes(packed) if len(packed) <= budget else None


def _inert(column: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    if not pa.types.is_string(column.type):
        return column
    live = pc.and_not(*(pc.match_substring_regex(column, each) for each in (_FORMULA, _NUMBER)))
    return pc.if_else(live, pc.binary_join_element_wise("'", column, ""), column)


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """CSV has no lists and no maps, so their items are joined."""
    if pa.types.is_map(column.type):
        pairs = ("; ".join(f"{k}={v}" for k, v in row or ()) for row in column.to_pylist())
        return pa.array(pairs, pa.string())
    if pa.types.is_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    return column
