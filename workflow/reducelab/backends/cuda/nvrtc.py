"""Compiling CUDA with NVRTC. This needs no GPU and no driver.

CuPy's RawKernel is not used: it flushes float32 subnormals to zero whatever flags it is given.
"""

import base64
import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from cuda import pathfinder

from reducelab.catalogue.launch import Build
from reducelab.errors import CompileError
from reducelab.files import write_text
from reducelab.hashing import digest
from reducelab.layout import CACHE


@dataclass(frozen=True)
class Compiled:
    code: bytes  # a cubin, or PTX for a virtual architecture
    symbols: dict[str, str]  # each kernel's mangled name
    log: str


@cache
def _library() -> Any:
    from cupy_backends.cuda.libs import nvrtc

    # CuPy 13 does not look for NVRTC in NVIDIA's wheels, but finds it once it is loaded.
    pathfinder.load_nvidia_dynamic_lib("nvrtc")
    return nvrtc


def toolkit() -> str:
    major, minor = _library().getVersion()
    return f"NVRTC {major}.{minor}"


def architectures() -> list[str]:
    return [f"sm_{number}" for number in _library().getSupportedArchs()]


def flags(build: Build, arch: str) -> list[str]:
    return [
        f"--gpu-architecture={build.arch or arch}",
        "--std=c++17",
        "--ftz=false",
        f"--fmad={str(build.fma).lower()}",
        *build.options(),
    ]


@cache
def _header_flags() -> list[str]:
    folders = (pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl"))
    return [f"--include-path={folder}" for folder in folders if folder]


def compile_cuda(build: Build, arch: str) -> Compiled:
    """Compile for `arch`, unless the build names its own. Results are kept on disk."""
    options = [*flags(build, arch), *_header_flags()]
    name = digest(toolkit(), options, build.source.text, build.kernels)
    path = CACHE / "cuda" / f"{name}.json"
    if not path.exists():
        made = _compile(build, options, virtual=(build.arch or arch).startswith("compute_"))
        write_text(path, json.dumps([base64.b64encode(made.code).decode(), made.symbols, made.log]))
    code, symbols, log = json.loads(path.read_bytes())
    return Compiled(base64.b64decode(code), symbols, log)


def _compile(build: Build, options: list[str], virtual: bool) -> Compiled:
    nvrtc = _library()
    program = nvrtc.createProgram(build.source.text, build.source.name, [], [])
    try:
        for kernel in build.kernels:
            nvrtc.addNameExpression(program, kernel)
        try:
            nvrtc.compileProgram(program, options)
        except nvrtc.NVRTCError as error:
            raise CompileError(_log(program) or str(error)) from None
        code = nvrtc.getPTX(program) if virtual else nvrtc.getCUBIN(program)
        return Compiled(
            code + b"\0",  # CuPy drops the last byte of both, as if it only ended a string
            {kernel: nvrtc.getLoweredName(program, kernel) for kernel in build.kernels},
            _log(program),
        )
    finally:
        nvrtc.destroyProgram(program)


def _log(program: int) -> str:
    """The compiler's messages, less its notice about old targets, which would stand first."""
    lines = _library().getProgramLog(program).strip().splitlines()
    return "\n".join(line for line in lines if "Architectures prior to" not in line)
