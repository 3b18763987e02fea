"""Building a whole CUDA program: its PTX, and its host code against the stand-in runtime."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
# Work is done in the order that it is asked for, so these have nothing to do.
_IDLE = re.compile(
    r"__cuda(RegisterFatBinaryEnd|UnregisterFatBinary)|cuda(Event\w+|Profiler\w+|SetDevice\w*"
    r"|Stream(Create|Destroy|Synchronize|Query|Wait|Attach)\w*|(Device|Thread|Func)(Synchronize|Set\w+)"
    r"|DeviceReset|Mem(Prefetch|Advise)\w*|Host(Unr|R)egister)|cublas(Create|Destroy)_v2"
)


@dataclass(frozen=True)
class Program:
    module: Module
    has_main: bool
    folder: Path
    nvcc: Path

    def link(self) -> Path:
        """The executable. Raises CompileError."""
        own, stubs, runtime = (self.folder / each for each in ("host.o", "stubs.c", "runtime.o"))
        source = NATIVE / "runtime.cpp"
        runtime.write_bytes(compile_cpp(source, ["-c"], [str(self.nvcc)]).read_bytes())
        missing = _symbols(own, defined=False) - _symbols(runtime, defined=True)
        lines = ["void reducelab_lacks(const char *);"]
        for name in sorted(filter(_OF_NVIDIA.fullmatch, missing)):
            body = "" if _IDLE.fullmatch(name) else f'reducelab_lacks("{name}");'
            lines.append(f"int {name}(void) {{ {body} return 0; }}")
        stubs.write_text("\n".join(lines))
        flags = ["--no-device-link", "-cudart=none", "-cudadevrt=none", "-lpthread", "-ldl"]
        flags += ["-lgomp"] * any(name.startswith(("omp_", "GOMP_")) for name in missing)
        run_compiler([*map(str, (self.nvcc, own, stubs, runtime)), *flags], self.folder / "program")
        return self.folder / "program"


@contextmanager
def build_program(path: Path, flags: Sequence[str] = ()) -> Iterator[Program]:
    """It lasts until the `with` ends. Raises CompileError, or Unavailable with no nvcc."""
    if not (nvccs := toolkit.nvccs()):
        raise Unavailable("building a whole CUDA program needs nvcc on the PATH")
    with tempfile.TemporaryDirectory(prefix="reducelab-") as scratch:
        folder = Path(scratch)
        command = [str(nvccs[0]), f"-gencode=arch={ARCH},code={ARCH}", "-lineinfo", "-w", "-c"]
        command += [
            "--extended-lambda",
            "--expt-relaxed-constexpr",
            "--keep",
            "--keep-dir",
            scratch,
        ]
        command += ["-include", str(NATIVE / "removed.cuh")]
        run_compiler([*command, *flags, "-x", "cu", str(path.absolute())], folder / "host.o")
        module = Module(next(folder.glob("*.ptx")).read_text(errors="replace"))
        yield Program(module, "main" in _symbols(folder / "host.o", defined=True), folder, nvccs[0])


def _symbols(file: Path, defined: bool) -> set[str]:
    with file.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return {s.name for s in table.iter_symbols() if (s["st_shndx"] != "SHN_UNDEF") == defined}
