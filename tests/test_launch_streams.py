"""Stream order with DLPack's exchange API, graph capture, and `DeviceBuffer.__dlpack__`."""

import ctypes
import gc
import sys

import numpy as np
import pytest

import gpucompat
from support.fake_gpu import BINARIES, new_stream, on_fake_gpu, state
from support.graphs import Graph
from support.producers import Exchanged, Exported, Interfaced, Relabelled, exchange_table
from support.triton_metadata import write_triton

HOST = np.arange(8, dtype="f4")


def refused(words):
    return pytest.raises(gpucompat.UsageError, match=words)


def prepare():
    """Returns `add(x, y)`, which does y += x, a buffer of `HOST` and two of zeros."""
    module = gpucompat.load(BINARIES / "sm_80.cubin")
    kernel = module.kernel("saxpy")

    def add(x, y, stream=None):
        kernel.launch(1, 8, [8, 1.0, x, y], stream=stream)

    return add, module.to_device(HOST), module.zeros(8, "f4"), module.zeros(8, "f4")


@on_fake_gpu("A100")
def test_a_launch_follows_the_producers_stream_without_a_wait_on_the_host():
    add, x, y, z = prepare()
    theirs, ours = new_stream(), new_stream()
    arrays = [Exchanged(HOST, buffer.address) for buffer in (y, z)]
    for producer, stream, orders in [(theirs, ours, 1), (ours, ours, 0), (0, ours, 1), (0, 1, 0)]:
        y.copy_from(0 * HOST), z.copy_from(0 * HOST)
        Exchanged.current_stream, state().orders, state().gate = producer, 0, 1
        add(x, y, stream=producer)
        add(*arrays, stream=stream)
        assert (state().orders, state().gate) == (orders, 1)
        state().gate = 0
        add(z, result := 0 * HOST, stream=stream)
        np.testing.assert_array_equal(result, HOST)
    assert arrays[0].streams == []

    Exchanged.current_stream = theirs
    add(x, y, stream=theirs)
    add(arrays[0], result := 0 * HOST)
    np.testing.assert_array_equal(result, 2 * HOST)
    for nth in (1, 2, 3):
        state().fail_after = nth
        with pytest.raises(gpucompat.DriverError, match="Event"):
            add(*arrays, stream=ours)


@on_fake_gpu("A100")
def test_each_form_of_the_exchange_table_is_used_or_passed_over():
    add, x, y, _ = prepare()
    for table, is_used in [
        (exchange_table(can_describe=False), True),
        (exchange_table(major=2, older=exchange_table()), True),
        (exchange_table(major=2), False),
        (exchange_table(status=-1), False),
        (12345, False),
    ]:
        array = type("Array", (Exchanged,), {"__dlpack_c_exchange_api__": table})(HOST, y.address)
        references = sys.getrefcount(HOST)
        for _ in range(2):
            add(x, array)
        array.kept = None
        assert (array.streams, sys.getrefcount(HOST)) == ([] if is_used else [1, 1], references)
    # More classes than are remembered.
    for _ in range(40):
        add(x, array := type("Array", (Exchanged,), {})(HOST, y.address))
        assert array.streams == []
    np.testing.assert_array_equal(y.to_numpy(), 50 * HOST)

    for array, words in [
        (Exchanged(HOST[::2], y.address), "not contiguous"),
        (Exchanged(HOST, y.address, device=(2, 1)), "it is on GPU 1"),
        (Exchanged(HOST, y.address, device=(1, 0)), "not on an NVIDIA GPU"),
        (Exchanged(HOST, 0), "no memory of its own"),
    ]:
        with refused(words):
            add(x, array)


@on_fake_gpu("A100")
def test_every_kind_of_gpu_array_can_be_captured_in_a_graph():
    add, x, y, _ = prepare()
    stream, elsewhere = new_stream(), new_stream()
    exported = Exported(HOST, y.address)
    with Graph(stream) as graph:
        with graph.capturing():
            add(x, y, stream)
            add(x, exported, stream)
            for Exchanged.current_stream in (stream, elsewhere, 0):
                add(x, Exchanged(HOST, y.address), stream)
            add(x, Interfaced(HOST, y.address, stream=elsewhere), stream)
            y.__dlpack__(stream=stream)

            with refused("numpy array cannot be copied during graph capture"):
                add(HOST, y, stream)
            Exchanged.current_stream = stream
            for other in (None, elsewhere):
                with refused("capturing a graph; pass its stream"):
                    add(x, Exchanged(HOST, y.address), other)
        assert exported.streams == [-1]
        assert not y.to_numpy().any()
        for _ in range(2):
            graph.replay()
    np.testing.assert_array_equal(y.to_numpy(), 12 * HOST)


@on_fake_gpu("A100")
def test_tritons_scratch_memory_needs_no_wait_and_belongs_to_the_graph(tmp_path):
    kernel, stream = gpucompat.load(write_triton(tmp_path / "k")).kernel("k"), new_stream()
    state().gate = 1
    kernel.launch(3, args=[7], stream=stream)
    assert (state().gate, state().allocations, state().last_allocated) == (1, 0, 3 * 128)
    state().gate = 0
    with Graph(stream) as graph:
        with graph.capturing():
            kernel.launch(3, args=[7], stream=stream)
        assert state().allocations == 1
        graph.replay()


@on_fake_gpu("A100", env={"FAKE_CUDA_POOLS": "no"})
def test_without_a_stream_ordered_allocator_scratch_works_but_cannot_be_captured(tmp_path):
    kernel, stream = gpucompat.load(write_triton(tmp_path / "k")).kernel("k"), new_stream()
    kernel.launch(3, args=[7], stream=stream)
    assert state().last.words()[1]
    with Graph(stream) as graph, graph.capturing(), refused("scratch memory during graph capture"):
        kernel.launch(3, args=[7], stream=stream)


@on_fake_gpu("A100")
def test_the_fake_driver_refuses_what_would_spoil_a_capture():
    add, x, y, _ = prepare()
    with Graph(new_stream()) as graph, graph.capturing():
        for use in (y.to_numpy, lambda: add(HOST, y), lambda: add(x, y)):
            with pytest.raises(gpucompat.DriverError, match="900"):
                use()
    state().misuses = 0


@on_fake_gpu("A100", "A100")
def test_numpy_reads_a_buffers_capsule_and_then_owns_its_memory():
    module = gpucompat.load(BINARIES / "sm_80.cubin", device=1)
    for shape, dtype in [((2, 1, 3), "f2"), ((), "?"), (5, "c16"), ((2, 3), "u8")]:
        for options in ({}, {"max_version": (1, 3)}):
            buffer, like = module.zeros(shape, dtype), np.zeros(shape, dtype)
            relabelled = Relabelled(buffer.__dlpack__(**options))
            assert relabelled.device == buffer.__dlpack_device__() == (2, 1)
            assert ("versioned" in repr(relabelled.capsule)) == bool(options)
            view = np.from_dlpack(relabelled)
            # The address is not valid on the host, so only the description is read.
            described = (view.shape, view.strides, view.dtype, view.ctypes.data)
            assert described == (like.shape, like.strides, like.dtype, buffer.address)
            del buffer, relabelled
            assert state().allocations == 1
            del view
            assert state().allocations == 0
    module.zeros(1, "f4").__dlpack__()
    gc.collect()
    assert state().allocations == 0


@on_fake_gpu("A100")
def test_exporting_a_buffer_waits_for_its_kernels_and_copies_on_request():
    add, x, y, _ = prepare()
    add(x, y, new_stream())
    y.__dlpack__(stream=-1)
    add(y, result := 0 * HOST)
    assert not result.any()
    y.__dlpack__(stream=1)
    add(y, result)
    np.testing.assert_array_equal(result, HOST)

    np.testing.assert_array_equal(np.from_dlpack(y, device="cpu"), HOST)
    copy = Relabelled(y.__dlpack__(copy=True, max_version=(1, 0)))
    assert ctypes.c_uint64.from_address(copy.tensor - 8).value == 2, "the flag of a copy"
    address = ctypes.c_uint64.from_address(copy.tensor).value
    add(address, result)
    assert (address != y.address, result.tolist()) == (True, (2 * HOST).tolist())
    for options in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError, match="the buffer is on GPU 0"):
            y.__dlpack__(**options)
    with pytest.raises(BufferError, match="no type for datetime64"):
        gpucompat.load(BINARIES / "sm_80.cubin").zeros(1, "M8[s]").__dlpack__()
