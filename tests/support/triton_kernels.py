"""Compiles Triton kernels ahead of time, with no GPU, into $TRITON_CACHE_DIR.

Run it with an interpreter that has Triton: python triton_kernels.py 80 gfx942 ...
A target may be followed by options, as JSON: '90 {"num_ctas": 2}'
"""

import json
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def saxpy(n, a, x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, a * tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@triton.jit
def total(x, BLOCK: tl.constexpr):
    """A reduction across warps, so it needs dynamic shared memory."""
    tl.store(x, tl.sum(tl.load(x + tl.arange(0, BLOCK))))


SIGNATURES = [
    (saxpy, {"n": "i32", "a": "fp32", "x": "*fp32", "y": "*fp32"}, 128),
    (total, {"x": "*fp32"}, 1024),
]

if __name__ == "__main__":
    for argument in sys.argv[1:]:
        arch, _, options = argument.partition(" ")
        if arch.isdigit():
            target = GPUTarget("cuda", int(arch), 32)
        else:
            target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
        for kernel, signature, block in SIGNATURES:
            types = {**signature, "BLOCK": "constexpr"}
            source = triton.compiler.ASTSource(kernel, types, {"BLOCK": block})
            triton.compile(source, target=target, options=json.loads(options or "{}"))
