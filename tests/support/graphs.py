"""Captures CUDA graphs through ctypes alone, on the fake driver or on a real one."""

import contextlib
import ctypes

from .fake_gpu import Context, call

_GLOBAL_MODE = 0


class Graph:
    """Use it in a `with` block, which destroys the graph at its end."""

    def __init__(self, stream, device=0):
        self._stream, self._context = ctypes.c_void_p(stream), Context(device)
        self._graph, self._executable = ctypes.c_void_p(), ctypes.c_void_p()

    def __enter__(self):
        self._context.__enter__()
        return self

    @contextlib.contextmanager
    def capturing(self):
        call("cuStreamBeginCapture_v2", self._stream, _GLOBAL_MODE)
        try:
            yield
        finally:
            call("cuStreamEndCapture", self._stream, ctypes.byref(self._graph))
        flags = ctypes.c_uint64()
        call("cuGraphInstantiateWithFlags", ctypes.byref(self._executable), self._graph, flags)

    def replay(self):
        call("cuGraphLaunch", self._executable, self._stream)
        call("cuStreamSynchronize", self._stream)

    def __exit__(self, *exception):
        if self._executable:
            call("cuGraphExecDestroy", self._executable)
        if self._graph:
            call("cuGraphDestroy", self._graph)
        self._context.__exit__()
