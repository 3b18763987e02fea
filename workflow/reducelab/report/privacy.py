"""Taking local folders out of the tables, because a page is made to be passed on."""

import re

import pyarrow as pa

_COLUMNS = ("reason", "dataset", "flags", "command", "config")
_FOLDERS = re.compile(r"(?:(?<![\w.)/:~])~?|(?<=-[IL]))(?:/[^\s/:,\"']+)+/(?=\S)")


def without_folders(text: str) -> str:
    """Absolute paths keep only their last part."""
    return _FOLDERS.sub("", text)


def shareable(table: pa.Table) -> pa.Table:
    for name in _COLUMNS:
        if name in table.column_names:
            coded = table[name].combine_chunks().dictionary_encode()
            texts = coded.dictionary.to_pylist()
            if (cleaned := [without_folders(text) for text in texts]) != texts:
                column = pa.array(cleaned, pa.string()).take(coded.indices)
                table = table.set_column(table.column_names.index(name), name, column)
    return table
