"""The host's time for each kind of launch, beside CuPy, cuda.core and Triton. Run with `-rsP`.

Each contender adds x to y, on the default stream. The times are printed; only the sums are checked.
"""

import statistics
import timeit

import numpy as np
import pytest

import gpucompat
from support.containers import BINARIES

GRID, BLOCK, CLUSTER = 2, 128, 2
COUNT = GRID * BLOCK
LAUNCHES, ROUNDS = 500, 21
SOURCE = (BINARIES / "kernels.cu").read_text()
OPTIONS = {"plain": {}, "cluster": {"cluster": CLUSTER}, "cooperative": {"cooperative": True}}


@pytest.fixture(params=OPTIONS)
def kind(request, nvidia_gpu):
    if request.param == "cluster" and not nvidia_gpu.supports("clusters"):
        pytest.skip("this GPU has no clusters")
    return request.param


@pytest.fixture
def module(nvidia_gpu):
    sources = {name: BINARIES / name for name in ("lz4.fatbin", "sm_90a_cuda12.cubin")}
    try:
        return gpucompat.load(sources, device=nvidia_gpu.index, vendor="nvidia")
    except gpucompat.NoKernelImageError as error:
        pytest.skip(str(error))


@pytest.fixture
def tensors(nvidia_gpu):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or torch.version.hip:
        pytest.skip("this torch is not built for this GPU")
    with torch.cuda.device(nvidia_gpu.index):
        yield torch.ones(COUNT, device="cuda"), torch.zeros(COUNT, device="cuda")


def ours(module, kind, x, y, signature=None):
    kernel = module.kernel("saxpy", signature=signature)
    cluster, cooperative = map(OPTIONS[kind].get, ("cluster", "cooperative"))
    return lambda: kernel.launch(
        GRID, BLOCK, (COUNT, 1.0, x, y), stream=0, cluster=cluster, cooperative=cooperative
    )


def race(module, kind, contenders, read_y):
    for name, launch in contenders.items():
        launch()
        seconds = timeit.repeat(launch, module.synchronize, number=LAUNCHES, repeat=ROUNDS)
        print(f"{kind}, {name}: {statistics.median(seconds) / LAUNCHES * 1e6:.2f} us a launch")
    module.synchronize()
    np.testing.assert_array_equal(read_y(), len(contenders) * (1 + LAUNCHES * ROUNDS))


def test_cost_with_our_own_buffers(module, kind):
    x, y = module.to_device(np.ones(COUNT, "f4")), module.zeros(COUNT, "f4")
    contenders = {
        "gpucompat, buffers": ours(module, kind, x, y),
        "gpucompat, signature": ours(module, kind, x, y, "int, float, float*, float*"),
    }
    race(module, kind, contenders, y.to_numpy)


def test_cost_beside_cupy(module, kind, nvidia_gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Device(nvidia_gpu.index):
        # RawKernel takes no size of cluster, so that is compiled in.
        attribute = f"__cluster_dims__({CLUSTER}, 1, 1) " if kind == "cluster" else ""
        source = SOURCE.replace("void saxpy", f"void {attribute}saxpy")
        theirs = cupy.RawKernel(source, "saxpy", enable_cooperative_groups=kind == "cooperative")
        x, y = cupy.ones(COUNT, "f4"), cupy.zeros(COUNT, "f4")
        count, factor = np.int32(COUNT), np.float32(1)
        contenders = {
            "cupy.RawKernel": lambda: theirs((GRID,), (BLOCK,), (count, factor, x, y)),
            "gpucompat, CuPy arrays": ours(module, kind, x, y),
        }
        race(module, kind, contenders, y.get)


def test_cost_of_torch_tensors_beside_cuda_core(module, kind, tensors, nvidia_gpu):
    core = pytest.importorskip("cuda.core", minversion="1.3")
    device, (x, y) = core.Device(nvidia_gpu.index), tensors
    device.set_current()
    program = core.Program(SOURCE, "c++", core.ProgramOptions(arch=nvidia_gpu.arch))
    theirs, stream = program.compile("cubin").get_kernel("saxpy"), device.default_stream
    # Its grid counts clusters.
    grid = {"grid": GRID // CLUSTER, "cluster": CLUSTER} if kind == "cluster" else {"grid": GRID}
    config = core.LaunchConfig(**grid, block=BLOCK, is_cooperative=kind == "cooperative")
    count, factor = np.int32(COUNT), np.float32(1)
    contenders = {
        "cuda.core, data_ptr()": lambda: core.launch(
            stream, config, theirs, count, factor, x.data_ptr(), y.data_ptr()
        ),
        "gpucompat, tensors": ours(module, kind, x, y),
    }
    race(module, kind, contenders, y.cpu)


def test_cost_of_torch_tensors_beside_triton(module, kind, tensors):
    """gpucompat also launches the very cubin that Triton compiled, from its metadata."""
    pytest.importorskip("triton")
    from torch.nn import Parameter

    from support.triton_kernels import saxpy

    x, y = tensors
    options = {"cluster": {"num_ctas": CLUSTER}, "cooperative": {"launch_cooperative_grid": True}}
    options = {"BLOCK": BLOCK, **options.get(kind, {})}
    compiled = saxpy[(GRID,)](COUNT, 0.0, x, y, **options)
    same = gpucompat.load((compiled.asm["cubin"], compiled.metadata), device=module.device.index)
    same = same.kernel("saxpy", signature="i32, fp32, *fp32, *fp32")
    contenders = {
        "Triton": lambda: saxpy[(GRID,)](COUNT, 1.0, x, y, **options),
        "gpucompat, Triton's cubin": lambda: same.launch(GRID, args=(COUNT, 1, x, y), stream=0),
        "gpucompat, tensors": ours(module, kind, x, y),
        "gpucompat, nn.Parameter": ours(module, kind, Parameter(x), Parameter(y)),
    }
    race(module, kind, contenders, y.cpu)
