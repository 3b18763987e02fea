"""Taking local folders out of the tables, because they and their page are made to be passed on."""

import re

import pyarrow as pa

_COLUMNS = ("reason", "dataset", "skew", "flags", "about", "command", "config")

_ROOT = r"(?:~[\w.-]*)?/(?=[^\s/])"
# What follows `weights.npz:` is a key, even if it has slashes.
_START = r"(?:(?<![\w.)/~])(?<!\.npz:)(?<!\.safetensors:)|(?<=-include)|(?<=file://))"
_WORD = r"(?:\\ |(?<=\w)'(?=\w)|[^\s/:,\"'])++"
# With nothing to mark a path's end, a space belongs to it if another slash follows, unless a
# file's name has just ended or an option or another path begins.
_FOLDER = rf"(?:(?!\S*\.[a-z]{{1,11}} ){_WORD} (?!-\S|~))*+{_WORD}/"
_BARE = rf"{_ROOT}(?:{_FOLDER})*+(?:{_WORD})?"
_PATH = "|".join(
    (
        rf'(?<="){_ROOT}[^"\n]*+(?=")',
        rf"(?<='){_ROOT}[^'\n]*+(?='(?!\w))",
        rf"(?<=<){_ROOT}[^>\n]*+(?=>)",
        rf"{_ROOT}(?:(?! {_ROOT})[^:\"\n])*?\.\w+(?=:\d|\(\d+\)|: )",  # a compiler's file and line
        _BARE,
    )
)
_PATHS = re.compile(rf"{_START}(?:{_PATH})")
# A search folder runs to its closing quote, or else to the next option.
_SEARCHED = re.compile(
    rf"(?<![\w-])((?:-[IL]|-isystem|-iquote|-idirafter|--include-path)[ =]?[\"']?){_ROOT}"
    r"(?:[^\"'\n]*+(?=[\"'](?:[\s,\]]|$))|(?:(?!,? -\S|: )[^\n\]])*)"
)
# A home folder's last part is its user's name.
_HOME = re.compile(r"/(?:home|Users)/[^/]+/?")
# Comments, strings and includes, in C and in Python. A slash anywhere else divides.
_NOT_CODE = re.compile(
    r'(?<=//).*|(?<=/\*)(?s:.*?)(?=\*/|\Z)|"""(?s:.*?)"""|"(?:\\.|[^"\\\n])*+"|\'[^\'\n]*\''
    r"|#(?: |include).*"
)


def without_folders(text: str) -> str:
    """An absolute path keeps only its last part, and a compiler's search folder nothing."""
    if "/" not in text:
        return text
    text = _SEARCHED.sub(r"\1...", text)
    return _PATHS.sub(lambda path: _last_part(path[0]), text)


def _last_part(path: str) -> str:
    if _HOME.fullmatch(path):
        return "~"
    return path if path.rfind("/") == 0 else path.rstrip("/").rpartition("/")[2]


def _source(name: str, text: str) -> str:
    if name.endswith((".yaml", ".yml")):
        return without_folders(text)
    return _NOT_CODE.sub(lambda prose: without_folders(prose[0]), text)


def shareable(table: pa.Table) -> pa.Table:
    """Any of the tables, with no local folder in it."""
    for position, name in enumerate(table.column_names):
        if name in _COLUMNS:
            coded = table[name].combine_chunks().dictionary_encode()
            texts = coded.dictionary.to_pylist()
            if (cleaned := [without_folders(text) for text in texts]) != texts:
                column = pa.array(cleaned, pa.string()).take(coded.indices)
                table = table.set_column(position, name, column)
        elif name == "sources":
            rows = table[name].to_pylist()
            # Most kernels have the same headers.
            files = {file for row in rows for file in row or ()}
            shared = {file: (without_folders(file[0]), _source(*file)) for file in files}
            column = pa.array([row and [shared[f] for f in row] for row in rows], table[name].type)
            table = table.set_column(position, name, column)
    return table
