"""Compiling CUDA with NVRTC. This needs no GPU and no driver.

CuPy's RawKernel is not used: it flushes float32 subnormals to zero whatever flags it is given.
NVRTC is called through ctypes because CuPy's binding and cuda.bindings both take the newest
NVRTC that is installed or loaded, which need not suit the driver or the card.
"""

import base64
import json
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer
from dataclasses import dataclass

from reducelab.backends import cache
from reducelab.backends.cuda.toolkit import headers, library
from reducelab.catalogue.launch import Build
from reducelab.errors import compiler_failure
from reducelab.hashing import digest


@dataclass(frozen=True)
class Compiled:
    code: bytes  # a cubin, or PTX for a virtual architecture
    symbols: dict[str, str]  # each kernel's mangled name
    log: str


class _Failed(RuntimeError):
    pass


def _call(function: str, *args: object) -> None:
    nvrtc = library("nvrtc")
    if status := getattr(nvrtc, f"nvrtc{function}")(*args):
        nvrtc.nvrtcGetErrorString.restype = c_char_p
        raise _Failed(nvrtc.nvrtcGetErrorString(status).decode())


def toolkit() -> str:
    major, minor = c_int(), c_int()
    _call("Version", byref(major), byref(minor))
    return f"NVRTC {major.value}.{minor.value}"


def architectures() -> list[str]:
    count = c_int()
    _call("GetNumSupportedArchs", byref(count))
    numbers = (c_int * count.value)()
    _call("GetSupportedArchs", numbers)
    return [f"sm_{number}" for number in numbers]


def flags(build: Build, arch: str) -> list[str]:
    return [
        f"--gpu-architecture={build.arch or arch}",
        "--std=c++17",
        "--ftz=false",
        f"--fmad={str(build.fma).lower()}",
        *build.options(),
    ]


def compile_cuda(build: Build, arch: str) -> Compiled:
    """Compile for `arch`, unless the build names its own. Results are kept on disk."""
    folders = (*build.folders(), *headers())
    options = [*flags(build, arch), *(f"--include-path={folder}" for folder in folders)]

    def make() -> bytes:
        made = _compile(build, options, virtual=(build.arch or arch).startswith("compute_"))
        return json.dumps([base64.b64encode(made.code).decode(), made.symbols, made.log]).encode()

    name = digest(toolkit(), options, build.whole_source().text, build.kernels)
    code, symbols, log = json.loads(cache.content(f"cuda/{name}", make))
    return Compiled(base64.b64decode(code), symbols, log)


def _compile(build: Build, options: Sequence[str], virtual: bool) -> Compiled:
    program, source = c_void_p(), build.whole_source()
    _call(
        "CreateProgram", byref(program), source.text.encode(), source.name.encode(), 0, None, None
    )
    try:
        for kernel in build.kernels:
            _call("AddNameExpression", program, kernel.encode())
        words = (c_char_p * len(options))(*(option.encode() for option in options))
        _call("CompileProgram", program, len(words), words)
        symbols = {kernel: _symbol(program, kernel) for kernel in build.kernels}
        return Compiled(_output(program, "PTX" if virtual else "CUBIN"), symbols, _log(program))
    except _Failed as error:
        raise compiler_failure(_log(program) or str(error), source.name) from None
    finally:
        _call("DestroyProgram", byref(program))


def _symbol(program: c_void_p, kernel: str) -> str:
    name = c_char_p()
    _call("GetLoweredName", program, kernel.encode(), byref(name))
    return (name.value or b"").decode()


def _output(program: c_void_p, kind: str) -> bytes:
    size = c_size_t()
    _call(f"Get{kind}Size", program, byref(size))
    buffer = create_string_buffer(size.value)
    _call(f"Get{kind}", program, buffer)
    return buffer.raw


def _log(program: c_void_p) -> str:
    """The compiler's messages, less its notice about old targets, which would stand first."""
    lines = _output(program, "ProgramLog").decode(errors="replace").strip("\0 \n").splitlines()
    return "\n".join(line for line in lines if "Architectures prior to" not in line)
