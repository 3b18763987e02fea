"""A kernel.glsl as a program. Its stage's `kernel` is a function of no arguments.

A source that mentions RL_VERTEX draws points: it is compiled once with that macro, as the vertex
shader, and once without, as the fragment shader. Any other source is a compute shader.
"""

import re
from typing import Any

import moderngl

from reducelab.catalogue.launch import Launch
from reducelab.catalogue.sources import LINE
from reducelab.errors import CompileError, Unsupported

_PLACE = re.compile(r"^0(?::(\d+)\(\d+\)|\((\d+)\) ):", re.MULTILINE)  # Mesa's, and NVIDIA's


def draws(launch: Launch) -> bool:
    return "RL_VERTEX" in launch.build.source.text


def compile_program(context: Any, launch: Launch) -> Any:
    """Raises CompileError."""
    macros = ""
    for option in launch.build.options():
        if not option.startswith("-D"):
            raise Unsupported(f"OpenGL takes no flag but -D, and not {option}")
        name, equals, value = option[2:].partition("=")
        macros += f"#define {name} {value if equals else 1}\n"

    def shader(stage_line: str) -> str:
        # GLSL's #line takes no file name, so the messages are relocated afterwards.
        lines = launch.build.whole_source(f"#version 430\n{stage_line}\n{macros}").text.split("\n")
        body = "\n".join("" if LINE.match(line) else line for line in lines)
        return f"{body}\nvoid main() {{ {launch.kernel}(); }}\n"

    try:
        if draws(launch):
            return context.program(shader("#define RL_VERTEX"), shader(""))
        sizes = ", ".join(
            f"local_size_{a} = {n}" for a, n in zip("xyz", launch.block, strict=False)
        )
        return context.compute_shader(shader(f"layout({sizes}) in;"))
    except moderngl.Error as error:
        log = _PLACE.sub(r"<kernel>:\1\2:", str(error))
        source = launch.build.whole_source(f"\n\n{macros}")
        raise CompileError(source.relocate(log).strip()) from None
