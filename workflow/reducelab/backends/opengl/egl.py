"""EGL's devices, a context on one of them, and the few OpenGL calls that moderngl lacks."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

import moderngl

LIBRARY = "libEGL.so.1"
MOST_DEVICES = 64
EGL_EXTENSIONS, EGL_DEVICE_UUID, GL_DEVICE_UUID = 0x3055, 0x335C, 0x9597


@cache
def function(name: str, result: Any, *arguments: Any) -> Any:
    """A function of EGL or OpenGL. Raises OSError if there is no EGL, or it lacks this one."""
    find = ctypes.CDLL(LIBRARY).eglGetProcAddress
    find.restype = c_void_p
    if not (address := find(name.encode())):
        raise OSError(f"no driver provides {name}")
    return ctypes.CFUNCTYPE(result, *arguments)(address)


@dataclass(frozen=True)
class Adapter:
    """What EGL says of a device before any context is made on it."""

    index: int
    software: bool
    nvidia: bool
    uuid: bytes | None


def adapters() -> list[Adapter]:
    handles, count = (c_void_p * MOST_DEVICES)(), c_int()
    query = function("eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)
    query(MOST_DEVICES, handles, byref(count))
    return [_adapter(index, handles[index]) for index in range(count.value)]


def _adapter(index: int, handle: int | None) -> Adapter:
    text = function("eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
    extensions = (text(handle, EGL_EXTENSIONS) or b"").decode().split()
    uuid = ctypes.create_string_buffer(16)
    if "EGL_EXT_device_persistent_id" in extensions:
        ask = function(
            "eglQueryDeviceBinaryEXT", c_uint, c_void_p, c_int, c_int, c_void_p, c_void_p
        )
        ask(handle, EGL_DEVICE_UUID, len(uuid), uuid, byref(c_int()))
    software, nvidia = "EGL_MESA_device_software", "EGL_NV_device_cuda"
    told = uuid.raw if any(uuid.raw) else None
    return Adapter(index, software in extensions, nvidia in extensions, told)


def create_context(index: int) -> Any:
    """A new context, which is now the current one. Raises OSError."""
    os.environ.pop("GLCONTEXT_DEVICE_INDEX", None)  # it would overrule `index`
    # EGL hands out OpenGL's functions too, so libGL and the X libraries behind it are not needed.
    settings: dict[str, Any] = {"backend": "egl", "libegl": LIBRARY, "libgl": LIBRARY}
    settings["device_index"] = index
    try:
        return moderngl.create_context(430, standalone=True, **settings)
    except Exception as error:  # glcontext raises nothing narrower
        raise OSError(str(error)) from None


def current_context() -> int | None:
    handle: int | None = function("eglGetCurrentContext", c_void_p)()
    return handle


def integer(name: int) -> int:
    """A figure of the current context."""
    value = ctypes.c_int64()
    function("glGetInteger64v", None, c_uint, c_void_p)(name, byref(value))
    return value.value


def device_uuid(context: Any) -> bytes | None:
    uuid = ctypes.create_string_buffer(16)
    if "GL_EXT_memory_object" in context.extensions:
        function("glGetUnsignedBytei_vEXT", None, c_uint, c_uint, c_void_p)(GL_DEVICE_UUID, 0, uuid)
    return uuid.raw if any(uuid.raw) else None
