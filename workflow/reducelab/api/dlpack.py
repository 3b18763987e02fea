"""Any other array that speaks DLPack, which is read in place as a NumPy or a CuPy array."""

import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from reducelab.api.libraries import library_of, library_of_both
from reducelab.api.reduction import TYPES, Request
from reducelab.backends.cuda.contexts import Visit

NAME = "DLPack"
PARTNERS = ("NumPy", "CuPy")
ON_HOST, ON_CUDA = (1, 3), (2, 13)  # DLPack's devices: plain or pinned, and plain or managed
UNSIGNED, BFLOAT = 1, 4  # DLPack's type codes
CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}  # of the type code, by capsule

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_waiter = ThreadPoolExecutor(1, "reducelab-dlpack")


class _Relabelled:
    """An array whose type code is changed on its way, since NumPy's DLPack has no bfloat16."""

    def __init__(self, array: Any, old: int, new: int) -> None:
        self._array, self._old, self._new, self.changed = array, old, new, False
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._array.__dlpack__(**options)
        name = _name_of(capsule)
        code = ctypes.c_uint8.from_address(_pointer_of(capsule, name) + CODE_OFFSETS[name])
        if code.value == self._old:
            code.value, self.changed = self._new, True
        return capsule


def borrow(array: Any) -> Any:
    """On a GPU, CuPy's current stream waits for the work that the array's owner has queued."""
    if library_of(array).NAME in PARTNERS:
        return array
    (device, ordinal), source = array.__dlpack_device__(), _Relabelled(array, BFLOAT, UNSIGNED)
    if device in ON_HOST:
        borrowed = np.from_dlpack(source)
    elif device in ON_CUDA:
        import cupy

        with Visit(ordinal):
            borrowed = cupy.from_dlpack(source)
    else:
        raise TypeError(f"expected an array on the host or a CUDA GPU, not on DLPack's {device!r}")
    return borrowed.view(TYPES["bfloat16"]) if source.changed else borrowed


def lendable(result: Any) -> Any:
    """A NumPy or CuPy result, for another library's `from_dlpack`."""
    array = np.asarray(result) if isinstance(result, np.generic) else result
    if array.dtype != TYPES["bfloat16"]:
        return array
    return _Relabelled(array.view(np.uint16), UNSIGNED, BFLOAT)


def copy(array: Any) -> Any:
    borrowed = borrow(array)
    copied = library_of(borrowed).copy(borrowed)
    hold([borrowed])
    return copied


def reduce_borrowed(
    request: Request, arrays: Sequence[Any], bins: int | None, device: object
) -> Any:
    borrowed = [borrow(array) for array in arrays]
    result = library_of_both(borrowed[0], borrowed[:2][-1]).reduce(request, borrowed, bins, device)
    hold([*borrowed, result])
    return result


def reduce(request: Request, arrays: Sequence[Any], bins: int | None, device: object) -> Any:
    result = reduce_borrowed(request, arrays, bins, device)
    if request[0] == "segments" or not hasattr(arrays[0], "__array_namespace__"):
        return result
    return arrays[0].__array_namespace__().from_dlpack(lendable(result))


def hold(arrays: Sequence[Any]) -> None:
    """Until the GPU has read them: their owner would reuse the memory on a stream of its own."""
    if library_of(arrays[0]).NAME != "CuPy":
        return
    import cupy

    from reducelab.backends.cuda import lifetimes

    with Visit(ordinal := arrays[0].data.device_id):
        stream = cupy.cuda.get_current_stream()
        if lifetimes.capturing(stream.ptr):
            lifetimes.keep_with_graph(stream.ptr, arrays)
        elif not stream.done:  # to wake the other thread takes longer than a small call
            event = stream.record(cupy.cuda.Event(block=True, disable_timing=True))
            _waiter.submit(_wait, ordinal, event, arrays)


def _wait(ordinal: int, event: Any, _held: object) -> None:
    with Visit(ordinal):
        event.synchronize()
