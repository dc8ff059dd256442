"""Real kernels on real arrays."""

import numpy as np
import pytest

import gpucompat
from support.containers import BINARIES

COUNT = 100_000
BLOCK = 256
GRID = -(-COUNT // BLOCK)
X = np.arange(COUNT, dtype="f4")
# CUDA 12.2's output, since older drivers may refuse the cubins of CUDA 13. Its PTX serves new GPUs.
CODE = ["lz4.fatbin", "sm_90a_cuda12.cubin"]
CODE += ["plain.hipfb", "gfx942_xnack.hsaco", "gfx11-generic.hsaco"]


def load_or_skip(gpu):
    sources = {name: BINARIES / name for name in CODE}
    try:
        return gpucompat.load(sources, device=gpu.index, vendor=gpu.vendor)
    except gpucompat.NoKernelImageError as error:
        pytest.skip(str(error))


@pytest.fixture
def module(gpu):
    return load_or_skip(gpu)


def saxpy(module, x, y, **options):
    module.kernel("saxpy").launch(GRID, BLOCK, [COUNT, 2.0, x, y], **options)


def test_numpy_arrays_and_buffers(module):
    y = np.ones(2 * COUNT, "f4")[::2]
    saxpy(module, module.to_device(X), y)
    np.testing.assert_array_equal(y, 2 * X + 1)


def test_mixed_parameters_and_shared_memory(module, gpu):
    out, five = module.zeros(128, "f4"), np.arange(5, dtype="f8").tobytes()
    above_48_kib = gpu.vendor == "amd" or int(gpu.arch[3:]) >= 70
    module.kernel("mixed").launch(1, 128, [3, out, 10, five, 0.5], shared=60_000 * above_48_kib)
    assert (out.to_numpy() == 17.5).all()


def test_a_signature_converts_numbers_and_checks_dtypes(module):
    fill, out = module.kernel("demo::fill"), np.zeros(32, "f4")
    fill.launch(1, 32, [out, 2])
    assert (out == 2).all()
    with pytest.raises(gpucompat.UsageError, match="it holds float64"):
        fill.launch(1, 32, [np.zeros(32), 2])


@pytest.fixture
def torch(gpu):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or bool(torch.version.hip) != (gpu.vendor == "amd"):
        pytest.skip("this torch is not built for this GPU")
    with torch.cuda.device(gpu.index):
        yield torch


def test_torch_tensors_in_stream_order(torch, module, gpu):
    before, side = torch.cuda.current_device(), torch.cuda.Stream(gpu.index)
    for stream in (None, side):
        with torch.cuda.stream(side):
            x, y = torch.from_numpy(X).cuda(), torch.zeros(COUNT, device="cuda")
            for _ in range(200):
                y += 1
            saxpy(module, x, y, stream=stream)
            np.testing.assert_array_equal(y.cpu().numpy(), 2 * X + 200)
    assert torch.cuda.current_device() == before
    assert torch.as_tensor(module.to_device(X), device=x.device).equal(x)


def test_a_launch_on_another_stream_follows_torchs(torch, module):
    x, y = torch.from_numpy(X).cuda(), torch.zeros(COUNT, device="cuda")
    side = torch.cuda.Stream()
    torch.cuda._sleep(200_000_000)
    y += 1
    saxpy(module, x, y, stream=side)
    side.synchronize()
    assert torch.cuda.current_stream().query()
    np.testing.assert_array_equal(y.cpu().numpy(), 2 * X + 1)


def test_a_torch_parameter_in_a_torch_graph(torch, module):
    x = torch.nn.Parameter(torch.from_numpy(X).cuda())
    y, graph = torch.zeros(COUNT, device="cuda"), torch.cuda.CUDAGraph()
    kernel = module.kernel("saxpy")
    with torch.cuda.graph(graph):
        kernel.launch(GRID, BLOCK, [COUNT, 2.0, x, y], stream=torch.cuda.current_stream())
        y += 1
    assert not y.any()
    for _ in range(3):
        graph.replay()
    np.testing.assert_array_equal(y.cpu().numpy(), 6 * X + 3)


def test_torch_shares_a_buffer_through_dlpack(torch, module):
    buffer = module.to_device(X)
    tensor = torch.from_dlpack(buffer)
    assert tensor.data_ptr() == buffer.address
    del buffer
    np.testing.assert_array_equal(tensor.cpu().numpy(), X)


def test_a_jax_array_as_input(module, gpu, monkeypatch):
    # Or JAX would take most of the memory from the tests that follow.
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    try:
        device = jax.devices("cuda" if gpu.vendor == "nvidia" else "rocm")[gpu.index]
    except RuntimeError as error:
        pytest.skip(str(error))
    saxpy(module, jax.device_put(X, device) + 1, y := np.zeros(COUNT, "f4"))
    np.testing.assert_array_equal(y, 2 * X + 2)


@pytest.fixture
def cupy(nvidia_gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Device(nvidia_gpu.index):
        yield cupy


@pytest.fixture
def nvidia_module(nvidia_gpu):
    return load_or_skip(nvidia_gpu)


def test_cupy_arrays_in_stream_order(cupy, nvidia_module):
    class OnlyTheInterface:
        def __init__(self, array):
            self.__cuda_array_interface__ = array.__cuda_array_interface__

    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = cupy.asarray(X), cupy.ones(COUNT, "f4")
        saxpy(nvidia_module, x, y, stream=stream)
        saxpy(nvidia_module, OnlyTheInterface(x), OnlyTheInterface(y))
        np.testing.assert_array_equal(y.get(), 4 * X + 1)


def test_cupy_shares_a_buffer_through_dlpack(cupy, nvidia_module):
    buffer = nvidia_module.zeros(COUNT, "f4")
    saxpy(nvidia_module, cupy.asarray(X), buffer)
    array = cupy.from_dlpack(buffer)
    assert array.data.ptr == buffer.address
    del buffer
    np.testing.assert_array_equal(array.get(), 2 * X)
