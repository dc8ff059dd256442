"""Makes real torch present its CPU tensors as if they were on GPU 0, through its own exports."""

import ctypes
import sys
from pathlib import Path

from . import fake_build
from .producers import EXCHANGE, Exported, get_pointer, new_capsule
from .provision import provide


def import_torch(recipe):
    sys.path.append(str(next(provide(recipe).glob("lib/python*/site-packages"))))
    sys.dont_write_bytecode = True
    import torch

    return torch


def through_exchange(torch, host, buffer, can_describe=True):
    """Views of the tensor `host` get the matching addresses in `buffer`.

    Returns torch's supposed current stream, whose `value` may be set.
    """
    include = Path(torch.__file__).with_name("include")
    shim = ctypes.CDLL(fake_build.library("libtorch_on_gpu.so", "torch_on_gpu.c", f"-I{include}"))
    shim.wrap.restype = ctypes.c_void_p
    theirs = ctypes.c_void_p(get_pointer(torch.Tensor.__dlpack_c_exchange_api__, EXCHANGE))
    table = shim.wrap(theirs, can_describe)
    torch.Tensor.__dlpack_c_exchange_api__ = new_capsule(table, EXCHANGE, None)
    ctypes.c_uint64.in_dll(shim, "shift").value = buffer.address - host.data_ptr()
    return ctypes.c_void_p.in_dll(shim, "stream")


def through_dlpack(torch, address):
    """The same for a torch with only `__dlpack__`. Every tensor gets `address`."""
    theirs = torch.Tensor.__dlpack__

    class Unchanged:
        def __init__(self, tensor):
            self.__dlpack__ = lambda **options: theirs(tensor, **options)

    def export(tensor, **options):
        return Exported(Unchanged(tensor), address).__dlpack__(**options)

    torch.Tensor.__dlpack__ = export
    torch.Tensor.__dlpack_device__ = lambda tensor: (2, 0)
