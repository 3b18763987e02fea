"""The list of backends, with what planning must know of the language that each one compiles.

The rest of a backend's record is in its package, `reducelab.backends.<name>`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    suffix: str  # of a variant's source file
    adds_halves: bool = False  # it can count on 16-bit float arithmetic
    float64_needs: tuple[str, ...] = ()  # of a device's features
    header_variables: tuple[str, ...] = ()  # in which its compiler finds folders of headers


LANGUAGES = {
    "cuda": Language(".cu", adds_halves=True),
    "opencl": Language(".cl", float64_needs=("cl_khr_fp64",)),
    "opengl": Language(".glsl"),
    "host": Language(".c", header_variables=("CPATH", "C_INCLUDE_PATH")),
}
