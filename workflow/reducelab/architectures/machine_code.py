"""Reading from machine code whether an atomic is one instruction or a retry loop.

PTX cannot tell: it has `atom.add` for types that the hardware adds with compare-and-swap.
"""

import io
import re
import shutil
import signal
import subprocess
import tempfile
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from cuda import pathfinder
from elftools.elf.elffile import ELFFile

from reducelab.errors import MachineError

_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:\{\s+)?(?:@!?\w+\s+)?([A-Z][\w.]*)")
GLOBAL, SHARED, GENERIC = ("ATOMG", "RED", "REDG"), ("ATOMS",), ("ATOM",)


def kernel_code(cubin: bytes, symbol: str) -> bytes:
    section = ELFFile(io.BytesIO(cubin)).get_section_by_name(f".text.{symbol}")
    return bytes(section.data()) if section else b""


def disassemblers() -> list[str]:
    """The one on the PATH comes first: only CUDA 12's can read targets before sm_75."""
    found = (shutil.which("nvdisasm"), pathfinder.find_nvidia_binary_utility("nvdisasm"))
    return [tool for tool in dict.fromkeys(found) if tool]


def opcodes(kernels: Sequence[bytes], arch: str) -> list[set[str]] | None:
    """The opcodes of each kernel, or None where no disassembler knows the target.

    The kernels go in as one stream, because the disassembler takes most of a second to start.
    """
    with tempfile.NamedTemporaryFile() as stream:
        stream.write(b"".join(kernels))
        stream.flush()
        for tool in disassemblers():
            target = arch.replace("sm_", "SM")
            command = [tool, "--binary", target, "--no-dataflow", stream.name]
            answer = subprocess.run(command, capture_output=True, text=True)
            if answer.returncode < 0:
                raise MachineError(f"{tool} was killed: {signal.strsignal(-answer.returncode)}.")
            if answer.returncode == 0:
                break
        else:
            return None
    ends = list(accumulate(map(len, kernels)))
    found: list[set[str]] = [set() for _ in kernels]
    for address, opcode in _INSTRUCTION.findall(answer.stdout):
        found[bisect_right(ends, int(address, 16))].add(opcode)
    return found


def atomic_form(used: set[str], *families: Sequence[str]) -> str | None:
    """`native` or `loop`, judged by the first of these families of atomics that is used at all."""
    for family in families:
        if atomics := [parts for op in used if (parts := op.split("."))[0] in family]:
            retries = any({"CAS", "CAST", "EXCH"} & set(parts) for parts in atomics)
            return "loop" if retries else "native"
    return None
