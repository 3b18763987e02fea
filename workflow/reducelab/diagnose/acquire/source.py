"""A user's file with its headers pasted in, and the same lines with their macros expanded."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from reducelab.catalogue.sources import LINE, origins, read_source
from reducelab.diagnose.findings import NotRun, Place
from reducelab.diagnose.options import MAX_SOURCE_BYTES
from reducelab.errors import UserError

BACKENDS = {".cu": "cuda", ".cuh": "cuda", ".cl": "opencl", ".ocl": "opencl"}
MAX_EXPANDED_BYTES = 4 * MAX_SOURCE_BYTES
EXPANSION_SECONDS = 5
TIMED_OUT = 124  # the exit code of `timeout`

INCLUDE = re.compile(r"\s*#\s*include\b\s*[<\"]?([^>\"]*)")
_CELL_MAGIC = re.compile(r"(?m)^%%.*")  # of a file that was saved from a notebook
_MARKER = re.compile(r'# (\d+) "(.*)"')

# Compilers take these with underscores too, as in `__const int n`.
_KEYWORDS = tuple(
    f"__{word}{tail}={word}" for word in ("const", "volatile", "signed") for tail in ("", "__")
)
# For the parser alone. OpenCL's keywords are spelt as CUDA's, so that one grammar reads both.
PREDEFINED = {
    "cuda": (
        *_KEYWORDS,
        *("__CUDACC__", "__NVCC__", "__CUDA_ARCH__=800", "__cplusplus=201703L"),
        *("CUDART_VERSION=12090", "CUDA_VERSION=12090", "__CUDACC_VER_MAJOR__=12"),
        *("__align__(n)=", "__restrict=", "__inline__=", "__grid_constant__=", "register="),
    ),
    "opencl": (
        *_KEYWORDS,
        *("__inline=", "__inline__=", "__generic="),
        *("__OPENCL_VERSION__=120", "__OPENCL_C_VERSION__=120", "cl_khr_fp64"),
        *("cl_khr_int64_base_atomics", "__kernel=__global__", "kernel=__global__"),
        *("__local=__shared__", "local=__shared__", "__constant=const", "constant=const"),
        *("__global=", "global=", "__private=", "private=", "restrict=", "__restrict="),
        *(f"{word}={word}_" for word in ("new", "delete", "this", "class", "template", "try")),
    ),
}


@dataclass(frozen=True)
class Program:
    """`lines`, `expanded` and `places` have an entry for each row of the pasted text."""

    backend: str
    files: dict[str, str]
    lines: list[str]
    expanded: list[str]
    places: list[Place]


def read_program(path: Path, defines: Sequence[str], includes: Sequence[Path]) -> Program:
    backend = BACKENDS.get(path.suffix.lower())
    if backend is None:
        raise UserError(f"{path}: the name must end in .cu for CUDA or .cl for OpenCL.")
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    if missing := [folder for folder in includes if not folder.is_dir()]:
        raise UserError(f"-I {missing[0]}: no such folder.")
    _check_size(path, path.stat().st_size)
    # The compiler brings the toolkit's headers itself.
    folders = [folder for folder in includes if not (folder / "cuda_runtime.h").exists()]
    try:
        source = read_source(path, folders)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from None
    _check_size(path, sum(len(text) for _, text in source.files))
    if "\0" in source.text:
        raise UserError(f"{path} is not UTF-8 text.")
    lines = [*map(_definition, defines), *_CELL_MAGIC.sub("", source.text).split("\n")]
    places = [Place(*each) for each in origins(lines, "-D")]
    return Program(backend, dict(source.files), lines, _expand(lines, backend), places)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        limit = f"with its own headers, the limit is {MAX_SOURCE_BYTES:,}"
        raise UserError(f"{path} is {size:,} bytes; {limit}.")


def _definition(define: str) -> str:
    name, equals, value = define.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name) or "\n" in value:
        raise UserError(f"-D takes NAME or NAME=VALUE, not '{define}'.")
    return f"#define {name} {value if equals else 1}"


def _expand(lines: list[str], backend: str) -> list[str]:
    text = "\n".join("" if INCLUDE.match(line) or LINE.match(line) else line for line in lines)
    expanded, row, ours = [""] * len(lines), 0, False
    for line in _preprocess(text + "\n", backend).split("\n"):
        if marker := _MARKER.match(line):
            row, ours = int(marker[1]) - 1, marker[2] == "<stdin>"
            continue
        if ours and 0 <= row < len(lines) and not line.lstrip().startswith("#"):
            expanded[row] += line + " "
        row += 1
    return expanded


def _preprocess(text: str, backend: str) -> str:
    """Its errors are ignored: the real compiler will report those that are real."""
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang", "cpp"))), None)
    if compiler is None:
        message = "Reading a kernel needs a C preprocessor, and there is no `cc` on the PATH."
        raise NotRun("unsupported", message, "Install gcc or clang.")
    command = ["timeout", str(EXPANSION_SECONDS), compiler, "-E", "-x", "c", "-std=gnu2x", "-w"]
    command += ["-undef", "-nostdinc", *(f"-D{define}" for define in PREDEFINED[backend]), "-"]
    with tempfile.TemporaryFile() as source:
        source.write(text.encode())
        source.seek(0)
        with subprocess.Popen(command, stdin=source, stdout=PIPE, stderr=DEVNULL) as process:
            assert process.stdout is not None
            output = process.stdout.read(MAX_EXPANDED_BYTES + 1)
    if process.returncode == TIMED_OUT or len(output) > MAX_EXPANDED_BYTES:
        limit = f"{MAX_EXPANDED_BYTES:,} bytes or {EXPANSION_SECONDS} s"
        raise UserError(f"The file's macros expand past the limit of {limit}.")
    return output.decode(errors="replace")
