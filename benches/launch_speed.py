"""Times one queued kernel launch beside ctypes and NVIDIA's cuda-bindings, over the fake driver.

    python benches/launch_speed.py

The fake only checks the context and the function, so the time is the caller's overhead. Every
contender passes an int, a float and two device arrays. Build gpucompat in release mode first.

There is no GPU, so the torch tensors are real CPU tensors. torch's own code exports them, and a few
lines of C then change their device. torch's look-up of its current CUDA stream is not timed.
"""

import ctypes
import os
import statistics
import sys
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import gpucompat
from support import command, fake_gpu, torch_on_gpu
from support.fake_nvidia import fake_nvidia

CUBIN = fake_gpu.BINARIES / "sm_80.cubin"
LAUNCHES = 20_000
ROUNDS = 31
BUFFERS, TENSORS = "gpucompat, own buffers", "gpucompat, torch tensors"
SIGNATURE = "int, float, float*, float*"
TYPES = (ctypes.c_int, ctypes.c_float, ctypes.c_void_p, ctypes.c_void_p)


def pack(values):
    """Builds the driver's array of argument pointers, which also keeps the values alive."""
    cells = [kind(value) for kind, value in zip(TYPES, values, strict=True)]
    pointers = (ctypes.c_void_p * len(cells))(*map(ctypes.addressof, cells))
    pointers.cells = cells
    return pointers


def with_tensors(module, x, y):
    """The launches with torch tensors, which get the addresses of `x` and `y`."""
    torch = torch_on_gpu.import_torch("torch-2.16")
    gap = (y.address - x.address) // 4
    host = torch.zeros(gap + 1000)
    torch_on_gpu.through_exchange(torch, host, x)
    kernel, typed = module.kernel("saxpy"), module.kernel("saxpy", signature=SIGNATURE)
    a, b = host[:1000], host[gap:]
    p, q = torch.nn.Parameter(a), torch.nn.Parameter(b)
    return {
        TENSORS: lambda: kernel.launch(4, 256, (1000, 2.0, a, b), stream=0),
        "gpucompat, nn.Parameters": lambda: kernel.launch(4, 256, (1000, 2.0, p, q), stream=0),
        "gpucompat, tensors, signature": lambda: typed.launch(4, 256, (1000, 2, a, b), stream=0),
    }


def contenders(module, x, y):
    tensors = with_tensors(module, x, y)
    # It is installed beside torch.
    from cuda.bindings import driver

    kernel, values = module.kernel("saxpy"), (1000, 2.0, x.address, y.address)
    loaded, function = ctypes.c_void_p(), ctypes.c_void_p()
    fake_gpu.call("cuModuleLoadDataEx", ctypes.byref(loaded), CUBIN.read_bytes(), 0, None, None)
    fake_gpu.call("cuModuleGetFunction", ctypes.byref(function), loaded, b"saxpy")
    raw, bound = fake_gpu.libcuda().cuLaunchKernel, driver.cuLaunchKernel
    handle, stream = driver.CUfunction(function.value), driver.CUstream(0)
    packed = pack(values)
    address = ctypes.addressof(packed)
    return {
        BUFFERS: lambda: kernel.launch(4, 256, (1000, 2.0, x, y), stream=0),
        **tensors,
        "ctypes": lambda: raw(function, 4, 1, 1, 256, 1, 1, 0, None, pack(values), None),
        "cuda-bindings": lambda: bound(handle, 4, 1, 1, 256, 1, 1, 0, stream, (values, TYPES), 0),
        # These two skip argument conversion, which works only if the arguments never change.
        "ctypes, packed once": lambda: raw(function, 4, 1, 1, 256, 1, 1, 0, None, packed, None),
        "cuda-bindings, packed once": lambda: bound(
            handle, 4, 1, 1, 256, 1, 1, 0, stream, address, 0
        ),
    }


def measure():
    module, state = gpucompat.load(CUBIN), fake_gpu.state()
    x, y = module.zeros(1000, "f4"), module.zeros(1000, "f4")
    with fake_gpu.Context():
        launches = contenders(module, x, y)
        for name, launch in launches.items():
            state.last.count = 0
            launch()
            assert state.last.words() == [1000, 0x40000000, x.address, y.address], name
        state.dry = 1
        times = {name: [] for name in launches}
        # The contenders alternate, so that background load affects them equally.
        for _ in range(ROUNDS):
            for name, launch in launches.items():
                seconds = timeit.timeit(launch, timer=time.process_time, number=LAUNCHES)
                times[name].append(seconds / LAUNCHES * 1e9)
    assert state.misuses == 0
    print(f"{'CPU nanoseconds per launch':<32}{'median':>8}{'best':>8}")
    for name, each in times.items():
        print(f"{name:<32}{statistics.median(each):>8.0f}{min(each):>8.0f}")
    ratio = statistics.median(times[TENSORS]) / statistics.median(times[BUFFERS])
    print(f"Two torch tensors cost {ratio:.2f} times as much as two buffers (goal: 2 at most).")


if __name__ == "__main__":
    if "FAKE_CUDA_VERSION" in os.environ:
        measure()
    else:
        sys.exit(command.run_python(__file__, env=fake_nvidia(), capture_output=False).returncode)
