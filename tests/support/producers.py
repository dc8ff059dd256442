"""Stand-ins for other libraries' GPU arrays, over the memory of a `DeviceBuffer`."""

import ctypes

get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
EXCHANGE = b"dlpack_exchange_api"
_USED = b"used_dltensor_versioned"
# Where the `DLTensor` lies in each kind of capsule. It starts with its address and its device.
_TENSOR_OFFSET = {b"dltensor": 0, b"dltensor_versioned": 32}
_TENSOR_BYTES = 48
_CPU, _CUDA = 1, 2


def _tensor_in(capsule):
    name = b"dltensor_versioned" if "versioned" in repr(capsule) else b"dltensor"
    return get_pointer(capsule, name) + _TENSOR_OFFSET[name]


def _device_of(tensor):
    return (ctypes.c_int * 2).from_address(tensor + 8)


class Exported:
    """A real producer's capsule for `host`, with only its address and device changed.

    The tensor's layout, strides and deleter are therefore numpy's or torch's own.
    """

    def __init__(self, host, address, device=(_CUDA, 0), legacy=False):
        self.host, self.address, self.device, self.legacy = host, address, device, legacy
        self.streams = []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **options):
        if self.legacy and options:
            raise TypeError("unexpected keyword argument")
        self.streams.append(stream)
        return self.capsule(**options)

    def capsule(self, **options):
        capsule = self.host.__dlpack__(**options)
        ctypes.c_uint64.from_address(_tensor_in(capsule)).value = self.address
        _device_of(_tensor_in(capsule))[:] = self.device
        return capsule


# The protocol wants a table to last as long as the process.
_TABLES = []


def exchange_table(major=1, older=None, can_describe=True, status=0):
    """A `DLPackExchangeAPI` for `Exchanged` arrays. Exports fail unless `status` is 0."""
    of_array = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)

    @of_array
    def describe(array, out):
        array.kept = array.capsule()
        ctypes.memmove(out, _tensor_in(array.kept), _TENSOR_BYTES)
        return status

    @of_array
    def export(array, out):
        capsule = array.capsule(max_version=(1, 0))
        ctypes.c_void_p.from_address(out).value = get_pointer(capsule, b"dltensor_versioned")
        return _rename(capsule, _USED)

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
    def current_stream(kind, index, out):
        ctypes.c_void_p.from_address(out).value = Exchanged.current_stream
        return 0 if (kind, index) == (_CUDA, 0) else -1

    functions = [None, export, None, describe if can_describe else None, current_stream]
    addresses = [ctypes.cast(function, ctypes.c_void_p) for function in functions]
    table = (ctypes.c_void_p * 7)(major, older and get_pointer(older, EXCHANGE), *addresses)
    _TABLES.append((table, functions))
    return new_capsule(ctypes.addressof(table), EXCHANGE, None)


class Exchanged(Exported):
    """Also offers DLPack's C exchange API. `streams` then shows whether `__dlpack__` was called."""

    __dlpack_c_exchange_api__ = exchange_table()
    current_stream = 0


class Relabelled:
    """Offers a GPU's capsule as the CPU's, so that a consumer with no GPU reads and releases it."""

    def __init__(self, capsule):
        self.capsule, self.tensor = capsule, _tensor_in(capsule)
        self.device = tuple(_device_of(self.tensor))
        _device_of(self.tensor)[:] = (_CPU, 0)

    def __dlpack_device__(self):
        return (_CPU, 0)

    def __dlpack__(self, **options):
        return self.capsule


class Interfaced:
    """Offers numpy's description of `host` as a `__cuda_array_interface__`, the same format."""

    def __init__(self, host, address, **changes):
        interface = {**host.__array_interface__, "data": (address, False)}
        self.__cuda_array_interface__ = {**interface, **changes}
