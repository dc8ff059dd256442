"""Cluster and cooperative launches, as the caller or Triton's metadata asks for them."""

import numpy as np
import pytest

import gpucompat
from support.fake_gpu import BINARIES, on_fake_gpu, state
from support.grid_kernels import COUNT_BLOCKS, cluster_ranks
from support.triton_metadata import write_triton


def refused(words):
    return pytest.raises(gpucompat.UsageError, match=words)


def last():
    return list(state().last.grid), list(state().last.cluster), state().last.cooperative


@on_fake_gpu("H100", "A100")
def test_blocks_are_grouped_in_clusters_where_the_gpu_has_them():
    kernel, out = gpucompat.load(cluster_ranks()).kernel("cluster_ranks"), np.zeros(32, "u4")
    for size in (2, 16):
        kernel.launch(32, 1, [out], cluster=size)
        np.testing.assert_array_equal(out, np.arange(32) % size)
    kernel.launch((2, 4, 2), 1, [out], cluster=(1, 2, 2), cooperative=True)
    assert last() == ([2, 4, 2], [1, 2, 2], 1)
    with refused(r"the grid \[3, 1, 1\] is not a multiple of the cluster \[2, 1, 1\]"):
        kernel.launch(3, 1, [out], cluster=2)
    with refused("cluster: "):
        kernel.launch(2, 1, [out], cluster="2")
    with pytest.raises(gpucompat.DriverError, match="912"):
        kernel.launch(32, 1, [out], cluster=32)

    nothing = gpucompat.load(BINARIES / "sm_80.cubin", device=1).kernel("nothing")
    nothing.launch(2, 1, cluster=1)
    assert last() == ([2, 1, 1], [0, 0, 0], 0)
    with refused("this GPU has no clusters"):
        nothing.launch(2, 1, cluster=2)


@on_fake_gpu("H100")
def test_a_compiled_size_of_cluster_is_the_default_and_the_only_one():
    kernel = gpucompat.load(cluster_ranks(".reqnctapercluster 4, 1, 1")).kernel("cluster_ranks")
    kernel.launch(8, 1, [out := np.zeros(8, "u4")])
    assert out.tolist() == [0, 1, 2, 3] * 2
    with refused(r"compiled for a cluster of \[4, 1, 1\], not \[2, 1, 1\]"):
        kernel.launch(8, 1, [out], cluster=2)
    with refused("not a multiple"):
        kernel.launch(6, 1, [out], cluster=4)


@on_fake_gpu("A100")
def test_a_cooperative_grid_runs_at_once_or_is_too_large():
    kernel, out = gpucompat.load(COUNT_BLOCKS).kernel("count_blocks"), np.zeros(6, "u4")
    kernel.launch(6, 1, [out, np.zeros(1, "u4")], cooperative=True)
    assert out.tolist() == [6] * 6
    with pytest.raises(gpucompat.DriverError, match="too many blocks in cooperative launch"):
        kernel.launch(2**20, 1, [out, None], cooperative=True)
    with refused("cooperative: "):
        kernel.launch(6, 1, [out, None], cooperative="no")


@on_fake_gpu("H100")
def test_tritons_grid_counts_programs_and_each_block_gets_scratch(tmp_path):
    def kernel(name, **metadata):
        return gpucompat.load(write_triton(tmp_path / name, **metadata)).kernel("k")

    kernel("new", num_ctas=2).launch((3, 5), args=[7])
    assert (last(), state().last_allocated) == (([6, 5, 1], [2, 1, 1], 0), 30 * 128)
    old = kernel("old", num_ctas=4, cluster_dims=[2, 2, 1])
    old.launch((3, 5), args=[7])
    assert last() == ([6, 10, 1], [2, 2, 1], 0)
    with refused("counted in blocks, grid y is 80000"):
        old.launch((1, 40000), args=[7])

    cooperative = kernel("cooperative", launch_cooperative_grid=True)
    cooperative.launch(3, args=[7])
    assert last() == ([3, 1, 1], [0, 0, 0], 1)
    with refused("compiled for a cooperative launch"):
        cooperative.launch(3, args=[7], cooperative=False)
