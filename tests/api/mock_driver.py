"""As much of the CUDA driver as the API calls, with the simulator running its launches."""

import ctypes
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

from reducelab.api import calls, cuda, cuda_scratch
from reducelab.api.reduction import TYPES
from reducelab.backends.cuda import lifetimes
from reducelab.diagnose import simulator


class Trapped(Exception):
    pass


class MockGpu:
    def __init__(self, patch):
        self.info = SimpleNamespace(limits=simulator.LIMITS)
        self.memory, self.functions, self.log, self.in_graph = {}, [], [], False
        for module in (cuda, cuda_scratch):
            patch.setattr(module, "driver", self.driver)
            patch.setattr(module, "Visit", nullcontext)
        patch.setattr(cuda, "ctxGetCurrent", lambda: 1)
        patch.setattr(cuda, "device_at", lambda ordinal: self)
        patch.setattr(calls, "_calls", {})
        patch.setattr(cuda_scratch, "_workspaces", {})
        patch.setattr(cuda_scratch.IndexCheck, "_idle", {0: []})
        patch.setattr(lifetimes, "capturing", lambda stream: self.in_graph)
        patch.setattr(lifetimes, "allocate", lambda _, __, nbytes, ___: self.allocate(nbytes))
        patch.setattr(lifetimes, "release", lambda _, __, address: self.memory.pop(address))

    def allocate(self, nbytes):
        self.log.append("allocate")
        return self._keep(simulator.Buffer.empty(f"buffer {len(self.log)}", nbytes))

    def _keep(self, buffer):
        self.memory[buffer.address] = buffer
        return buffer.address

    def function(self, build, kernel):
        module, symbols = simulator.compile_module(build)
        self.functions.append((module, symbols[kernel]))
        return SimpleNamespace(ptr=len(self.functions))

    def largest_block(self, build, kernel):
        return 1024

    def resident(self, build, kernel, block, local_bytes):
        return 1

    def driver(self, name):
        def call(*args):
            # With no argtypes, ctypes would cut a plain integer down to 32 bits.
            assert all(0 <= arg < 2**31 for arg in args if isinstance(arg, int))
            assert not any(isinstance(arg, np.generic) for arg in args)
            self.log.append(name)
            getattr(self, name)(*args)

        return call

    def cuLaunchKernel(self, function, *args):
        *shape, self.stream, pointers, extra = args
        module, kernel = self.functions[function.value - 1]
        sizes = [param.nbytes for param in module.kernels[kernel].params]
        values = tuple(map(ctypes.string_at, pointers, sizes))
        assert (len(shape), len(pointers), extra) == (7, len(sizes), None)
        shape = tuple(shape[:3]), tuple(shape[3:6]), values, shape[6], tuple(self.memory.values())
        faults = simulator.simulate(simulator.Launch(module, kernel, *shape)).faults
        if faults and faults[0].kind == "trap":
            raise Trapped
        assert not faults, faults[0]

    def cuMemsetD8Async(self, address, byte, count, stream):
        buffer = self.memory[max(at for at in self.memory if at <= address.value)]
        start = address.value - buffer.address
        assert start + count.value <= buffer.data.size
        buffer.data[start:][: count.value] = buffer.unset[start:][: count.value] = byte

    def cuStreamGetId(self, stream, identity):
        identity._obj.value = stream.value

    def cuMemHostAlloc(self, address, size, flags):
        buffer = simulator.Buffer.of("pinned", np.ones(size.value, np.uint8))
        buffer.address = address._obj.value = buffer.data.ctypes.data
        self._keep(buffer)

    def cuEventCreate(self, event, flags):
        event._obj.value = 1

    def cuEventRecord(self, event, stream):
        pass

    def cuEventSynchronize(self, event):
        assert not self.in_graph

    def reduce(self, function, arrays, axis=None, bins=None, stream=0):
        """What a library's module does, for NumPy views whose memory is sent as it lies."""
        addresses, described = [], []
        for array in arrays:
            owner = array if array.base is None else array.base
            start = self._keep(simulator.Buffer.of(f"input {len(self.memory)}", owner.ravel("K")))
            addresses.append(start + array.ctypes.data - owner.ctypes.data)
            strides = None if array.flags.c_contiguous else array.strides
            described.append(((0, array.dtype.name, addresses[-1] % 16, strides), array.shape))
        request = function, axis, False, None
        call, (shape, sizes) = calls.find_call(cuda.Launches, request, bins, *described[:2])
        dtype = TYPES[call.out_dtype]
        out = simulator.Buffer.empty("out", np.empty(shape, dtype).nbytes)
        self.log.clear()
        call.launches.run(call, stream, addresses, self._keep(out), sizes, None)
        assert function == "segments" or not out.unset.any()
        return self.memory.pop(out.address).data.view(dtype).reshape(shape).copy()
