"""Building a whole CUDA program: its PTX, and its host code against the stand-in runtime."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from reducelab.backends.cuda import toolkit
from reducelab.backends.external_compiler import run_compiler
from reducelab.diagnose.recording.confinement import NATIVE
from reducelab.diagnose.simulator import Module
from reducelab.diagnose.simulator.engine import compile_cpp
from reducelab.diagnose.simulator.plans import ARCH
from reducelab.errors import Unavailable

_OF_NVIDIA = re.compile(
    r"(__)?cuda\w+|cu[A-Z]\w+|(cu(blas|rand|fft|sparse|solver|dnn)|nccl|nvml)\w+"
)
# Work is done in the order that it is asked for. So a call with a stream or flags as its last
# argument is the plain one, and the idle ones have nothing to do.
_SUFFIX = re.compile(r"(Async|WithFlags|_pt(sz|ds))+$")
_IDLE = re.compile(
    r"__cuda(RegisterFatBinaryEnd|UnregisterFatBinary)|cuda(Event\w+|Profiler\w+|SetDevice\w*"
    r"|Stream(Create|Destroy|Synchronize|Query|Wait|Attach)\w*|(Device|Thread|Func)(Synchronize|Set\w+)"
    r"|DeviceReset|Mem(Prefetch|Advise)\w*|Host(Unr|R)egister)|cublas(Create|Destroy)_v2"
)


@dataclass(frozen=True)
class Program:
    module: Module
    folder: Path
    nvcc: str

    @cached_property
    def executable(self) -> Path:
        """Raises CompileError."""
        own, stubs, runtime = (self.folder / each for each in ("host.o", "stubs.c", "runtime.o"))
        runtime.write_bytes(compile_cpp(NATIVE / "runtime.cpp", ["-c"], [self.nvcc]).read_bytes())
        missing = _undefined(own)
        calls = {name: _SUFFIX.sub("", name) for name in missing if _OF_NVIDIA.fullmatch(name)}
        lines = ["void reducelab_lacks(const char *), reducelab_waits(void);"]
        for name in set(calls.values()):  # weak, so that the stand-in's own win
            body = "" if _IDLE.fullmatch(name) else f'reducelab_lacks("{name}");'
            body += "reducelab_waits();" * bool(re.search("Synchronize|Query|Reset", name))
            lines.append(f"__attribute__((weak)) int {name}(void) {{ {body} return 0; }}")
        stubs.write_text("\n".join(lines))
        flags = ["--no-device-link", "-cudart=none", "-cudadevrt=none", "-lpthread", "-ldl"]
        flags += [f"-Xlinker=--defsym={name}={to}" for name, to in calls.items() if name != to]
        flags += ["-lgomp"] * any(name.startswith(("omp_", "GOMP_")) for name in missing)
        run_compiler([self.nvcc, *map(str, (own, stubs, runtime)), *flags], self.folder / "program")
        return self.folder / "program"


@contextmanager
def build_program(path: Path, flags: Sequence[str] = ()) -> Iterator[Program]:
    """It lasts until the `with` ends. Raises CompileError, or Unavailable with no nvcc."""
    if not (nvccs := toolkit.nvccs()):
        raise Unavailable("building a whole CUDA program needs nvcc on the PATH")
    with tempfile.TemporaryDirectory(prefix="reducelab-") as scratch:
        folder, nvcc = Path(scratch), str(nvccs[0])
        command = [nvcc, f"-gencode=arch={ARCH},code={ARCH}", "-lineinfo", "-w", "-c"]
        command += ["--extended-lambda", "--expt-relaxed-constexpr"]
        command += ["--keep", "--keep-dir", scratch, "-include", str(NATIVE / "removed.cuh")]
        run_compiler([*command, *flags, "-x", "cu", str(path.absolute())], folder / "host.o")
        yield Program(Module(next(folder.glob("*.ptx")).read_text(errors="replace")), folder, nvcc)


def _undefined(file: Path) -> list[str]:
    with file.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return [each.name for each in table.iter_symbols() if each["st_shndx"] == "SHN_UNDEF"]
