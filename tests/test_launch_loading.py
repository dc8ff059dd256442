"""`load`: which image is chosen, and what is said when none is."""

import os
import pickle
import shutil

import numpy as np
import pytest

import gpucompat
from support.fake_gpu import BINARIES, on_fake_gpu, state
from support.triton_metadata import write_triton

HEADER = ".version 7.0\n.target sm_70\n.address_size 64\n"


def assert_saxpy_works(module):
    x, y = np.arange(1000, dtype="f4"), np.ones(1000, dtype="f4")
    module.kernel("saxpy").launch(grid=4, block=256, args=[1000, 2.0, x, y])
    np.testing.assert_array_equal(y, 2 * x + 1)


@on_fake_gpu("T4", "A100", "L4", "H100", ("B300", 10, 3), "GB10", ("Next", 13, 0), driver="615.1")
def test_each_gpu_gets_its_own_image_of_a_fat_binary():
    targets = ["sm_75", "sm_80", "sm_80", "sm_90a", "sm_100f", "sm_120", "compute_120"]
    for name in ("zstd.fatbin", "concat.fatbin"):
        for index, target in enumerate(targets):
            module = gpucompat.load(BINARIES / name, device=index)
            assert (module.target, module.device.index) == (target, index)
            assert str(state().arch) in target
            assert_saxpy_works(module)
    assert "compiles compute_120 PTX" in module.reason
    assert "closest" in gpucompat.load(BINARIES / name, device=2).reason


@on_fake_gpu("A100", driver="535.54.03")
def test_every_form_of_source_loads(tmp_path):
    cubin = (BINARIES / "sm_80.cubin").read_bytes()
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "sm_120.txt").write_bytes(cubin)
    (tmp_path / "README.md").write_text("Kernels.")
    (tmp_path / "empty").touch()
    np.savez(tmp_path / "inputs.npz", np.ones(4))
    if os.name != "nt":
        (tmp_path / "loop").symlink_to(tmp_path)
    for name in ("gfx90a.hsaco", "compute_80.ptx", "sm_90a.cubin"):
        shutil.copy(BINARIES / name, tmp_path)
    mapping = {"sm_90": cubin, "sm_80": BINARIES / "sm_90a.cubin"}
    files = [BINARIES / name for name in ("lz4.fatbin", "zstd.fatbin", "libkernels_cuda.so")]
    for source in [cubin, bytearray(cubin), memoryview(cubin), mapping, *files, str(tmp_path)]:
        module = gpucompat.load(source)
        assert module.target == "sm_80"
        assert_saxpy_works(module)
    assert module.origin == str(tmp_path / "deep" / "sm_120.txt")
    assert module.kernels == ["_ZN4demo4fillIfEEvPT_S1_", "mixed", "nothing", "saxpy"]
    text = (BINARIES / "compute_80.ptx").read_text()
    for source in (text, text.replace("\n", "\r\n").encode("utf-8-sig")):
        assert_saxpy_works(gpucompat.load(source, device=np.int64(0)))


@on_fake_gpu("A100")
def test_a_folder_of_different_kernels_offers_them_all(tmp_path):
    shutil.copy(BINARIES / "sm_80.cubin", tmp_path)
    (tmp_path / "other.ptx").write_text(HEADER + ".entry other() { ret; }")
    module = gpucompat.load(tmp_path)
    assert state().images == 1
    assert (module.kernel("other").target, module.kernel("saxpy").target) == ("compute_70", "sm_80")
    module.kernel("demo::fill<float>").launch(1, 4, [out := np.zeros(4, "f4"), 1.5])
    assert out.tolist() == [1.5] * 4
    with pytest.raises(gpucompat.UsageError, match=r"no kernel is named \"sax\".*fill.*saxpy"):
        module.kernel("sax")
    with pytest.raises(gpucompat.UsageError, match="name"):
        module.kernel(0)


@on_fake_gpu("RTX 5090", "T4", driver="570.86.16")
def test_when_nothing_fits_the_driver_never_sees_an_image():
    with pytest.raises(gpucompat.NoKernelImageError) as caught:
        gpucompat.load({"a": BINARIES / "sm_80.cubin", "b": BINARIES / "gfx90a.hsaco"})
    assert str(caught.value) == (
        "no code fits GPU 0 (NVIDIA GeForce RTX 5090), which needs sm_120; there is sm_80, gfx90a. "
        "Compile with -gencode arch=compute_120,code=sm_120"
    )
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.arch, copy.available) == ("sm_120", ["sm_80", "gfx90a"])
    with pytest.raises(gpucompat.NoKernelImageError, match=r"too new .* needs driver 615"):
        gpucompat.load(BINARIES / "compute_120.ptx")
    for name in ("gfx1100.hsaco", "compute_80.ptx", "lto.fatbin"):
        with pytest.raises(gpucompat.NoKernelImageError, match="code=sm_75"):
            gpucompat.load(BINARIES / name, device=1)
    assert state().images == 0


@on_fake_gpu("H100", driver="550.54.14", env={"FAKE_CUDA_NEWEST_ABI": "7"})
def test_the_next_best_image_is_tried_when_the_driver_refuses_one():
    newer = {name: BINARIES / name for name in ("sm_90a.cubin", "zstd.fatbin")}
    for name, target in [("sm_90a_cuda12.cubin", "sm_90a"), ("compute_80.ptx", "compute_80")]:
        module = gpucompat.load({**newer, name: BINARIES / name})
        assert (module.target, module.origin) == (target, str(BINARIES / name))
        assert "the driver refused" in module.reason
        assert_saxpy_works(module)
    with pytest.raises(gpucompat.DriverError, match=r"refused .*sm_90a\.cubin.*200"):
        gpucompat.load(newer)


@on_fake_gpu("A100", env={"CUDA_FORCE_PTX_JIT": "1"})
def test_the_jit_switch_is_obeyed():
    assert gpucompat.load(BINARIES / "plain.fatbin").target == "compute_80"
    with pytest.raises(gpucompat.NoKernelImageError, match="CUDA_FORCE_PTX_JIT"):
        gpucompat.load(BINARIES / "sm_80.cubin")


@on_fake_gpu("A100")
def test_a_jit_failure_carries_the_log():
    for body in (".entry broken() { ret; }}", ".entry broken(.param .u32 { ret;"):
        with pytest.raises(gpucompat.JitError, match="Parsing error") as caught:
            gpucompat.load(HEADER + body)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.code, error.name) == (218, "CUDA_ERROR_INVALID_PTX")
        assert error.meaning == "a PTX JIT compilation failed"
        assert error.log.startswith("ptxas")


@on_fake_gpu("A100")
def test_bad_sources_are_named_and_never_reach_the_driver(tmp_path):
    for source, words in [
        (tmp_path / "absent.cubin", "absent.cubin cannot be opened"),
        (tmp_path, "holds no loadable GPU code"),
        (BINARIES / "relocatable_cuda.o", "linked first"),
        ({"sm_80": b"hello"}, "under 'sm_80' is not"),
        (b"", "is empty"),
    ]:
        with pytest.raises(gpucompat.SourceError, match=words):
            gpucompat.load(source)
    cubin = (BINARIES / "sm_80.cubin").read_bytes()
    for length in [*range(1, len(cubin), 13), len(cubin) - 1]:
        with pytest.raises(gpucompat.SourceError):
            gpucompat.load(cubin[:length])
    for source, options in [(5, {}), ({}, {}), (cubin, {"device": -1}), (cubin, {"vendor": "x"})]:
        with pytest.raises(gpucompat.UsageError):
            gpucompat.load(source, **options)
    with pytest.raises(gpucompat.NoDeviceError, match=r"no GPU 1 \(NVIDIA: the driver lists 1"):
        gpucompat.load(cubin, device=1)
    assert state().images == 0


@on_fake_gpu("A100", init=802)
def test_a_driver_that_does_not_start_gives_its_own_error():
    with pytest.raises(gpucompat.DriverError, match="system not yet initialized") as caught:
        gpucompat.load(BINARIES / "sm_80.cubin")
    assert (caught.value.call, caught.value.code) == ("cuInit", 802)


@on_fake_gpu("A100")
def test_tritons_metadata_gives_the_block_the_shared_memory_and_the_scratch(tmp_path):
    kernel = gpucompat.load(write_triton(tmp_path / "a")).kernel("k")
    kernel.launch(grid=3, args=[7], stream=0)
    last = state().last
    assert (list(last.block), last.shared) == ([64, 1, 1], 60000)
    assert [bool(word) for word in last.words()] == [True, True, False]
    with pytest.raises(gpucompat.UsageError, match="compiled for a block"):
        kernel.launch(grid=3, num_warps=4, args=[7])
    write_triton(tmp_path / "b")
    with pytest.raises(gpucompat.UsageError, match="different builds of k"):
        gpucompat.load(tmp_path).kernel("k")
    with pytest.raises(gpucompat.SourceError, match=r"k\.json is not Triton's metadata"):
        gpucompat.load(write_triton(tmp_path / "c", num_warps="many"))
