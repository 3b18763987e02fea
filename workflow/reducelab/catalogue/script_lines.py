"""An exception in a variant's Python file, in one line that names the user's own."""

import traceback
from pathlib import Path

LONGEST = 2000  # characters. Some compilers put a whole program in their message.


def described(error: BaseException, script: Path, line: int | None = None) -> str:
    """With the innermost line in the script's folder, or else `line` of the script."""
    places = [(each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        message = error.msg
    own = [(Path(file), number) for file, number in places if _is_beside(file, script)]
    file, line = own[-1] if own else (script, line)
    # Triton gives a line within the text of the function that it could not compile.
    if (source := getattr(error, "src", None)) and (node := getattr(error, "node", None)):
        above, found, _ = script.read_text("utf-8", "replace").partition(str(source).strip())
        if found:
            file, line = script, above.count("\n") + node.lineno
            message = str(getattr(error, "error_message", None) or error.__cause__ or message)
    place = f"{file.relative_to(script.parent)}{f':{line}' if line else ''}"
    return f"{place}: error: {type(error).__name__}: {message}".removesuffix(": ")[:LONGEST]


def _is_beside(file: str, script: Path) -> bool:
    """A virtual environment may be in the folder too."""
    inside = file.removeprefix(f"{script.parent}/")
    return inside != file and "site-packages" not in inside
