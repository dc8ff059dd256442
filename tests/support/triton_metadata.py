"""A stand-in for one kernel in Triton's cache."""

import json


def write_triton(folder, **metadata):
    """Writes the kernel `k`, which takes one pointer before its two scratch pointers."""
    header = ".version 7.0\n.target sm_50\n.address_size 64\n"
    pointers = ", ".join(f".param .u64 .ptr p{n}" for n in range(3))
    folder.mkdir()
    (folder / "k.ptx").write_text(f"{header}.entry k({pointers}) {{ ret; }}")
    fields = {"name": "k", "num_warps": 2, "shared": 60000, "hash": folder.name}
    scratch = {"global_scratch_size": 128, "profile_scratch_size": 0}
    (folder / "k.json").write_text(json.dumps({**fields, **scratch, **metadata}))
    return folder
