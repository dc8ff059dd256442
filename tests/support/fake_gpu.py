"""Runs each test that launches kernels in its own process, on the fake NVIDIA driver."""

import ctypes
import functools
import gc
import inspect
import os
import runpy
import sys
from pathlib import Path

from .command import run_python
from .fake_nvidia import fake_nvidia

TESTS = Path(__file__).resolve().parents[1]
BINARIES = TESTS / "fixtures" / "binaries"


class _Launch(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared", ctypes.c_uint),
        ("count", ctypes.c_uint),
        ("cluster", ctypes.c_uint * 3),
        ("cooperative", ctypes.c_uint),
        ("stream", ctypes.c_size_t),
        ("function", ctypes.c_size_t),
        ("values", ctypes.c_uint64 * 5 * 32),
    )

    def words(self):
        """The first eight bytes of each argument."""
        return [value[0] for value in self.values[: self.count]]


class _State(ctypes.Structure):
    """`struct state` of fakes/cuda_fake.h, which explains the fields."""

    _COUNTS = "allocations modules shares events misuses images arch fail_after gate dry"
    _COUNTS += " orders last_allocated"
    _fields_ = (*((name, ctypes.c_int) for name in _COUNTS.split()), ("last", _Launch))


@functools.cache
def libcuda():
    on_windows = os.path.expandvars(r"%WINDIR%\System32\nvcuda.dll")
    return ctypes.CDLL(on_windows if os.name == "nt" else "libcuda.so.1")


def state():
    return _State.in_dll(libcuda(), "fake_cuda")


def call(name, *arguments):
    status = getattr(libcuda(), name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def current_context():
    context = ctypes.c_void_p()
    call("cuCtxGetCurrent", ctypes.byref(context))
    return context.value


class Context:
    """Makes a device's primary context current, as another library would."""

    def __init__(self, device=0):
        self.device = device

    def __enter__(self):
        context = ctypes.c_void_p()
        call("cuInit", 0)
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), self.device)
        call("cuCtxPushCurrent_v2", context)
        return context.value

    def __exit__(self, *exception):
        call("cuCtxPopCurrent_v2", None)
        call("cuDevicePrimaryCtxRelease_v2", self.device)


def new_stream(device=0):
    stream = ctypes.c_void_p()
    with Context(device):
        call("cuStreamCreate", ctypes.byref(stream), 1)
    return stream.value


def assert_nothing_is_held():
    gc.collect()
    counts = ("events", "allocations", "modules", "shares", "misuses")
    held = {name: getattr(state(), name) for name in counts}
    assert not any(held.values()), held


def on_fake_gpu(*gpus, env=None, **driver):
    """Runs the test's body over `fake_nvidia(gpus=gpus, **driver)`, and then checks for leaks.

    The test's arguments must be paths, strings or numbers.
    """

    def decorate(test):
        @functools.wraps(test)
        def in_child(**arguments):
            variables = {**fake_nvidia(gpus=gpus, **driver), **(env or {}), "PYTHONPATH": TESTS}
            script = "from support.fake_gpu import _run_body; _run_body()"
            where = (inspect.getfile(test), test.__name__, repr(arguments))
            result = run_python("-c", script, *where, env=variables)
            assert result.returncode == 0, result.stdout + result.stderr

        return in_child

    return decorate


def _run_body():
    file, name, arguments = sys.argv[1:]
    runpy.run_path(file)[name].__wrapped__(**eval(arguments, {type(Path()).__name__: Path}))
    assert_nothing_is_held()
