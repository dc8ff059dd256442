"""Writes small DLLs that Windows really loads. They hold tables and data, and no code."""

import struct

_PAGE = 4096
_EXPORTS, _IMPORTS, _RESOURCES = range(3)
_READ_AND_WRITE_DATA = 0xC0000040
# Windows ignores an import that names no function, so every DLL has and takes this one.
_ANY = "present"


class _Section:
    def __init__(self, name, address, data=b""):
        self.name, self.address, self.data = name, address, bytearray(data)

    def add(self, data):
        """Appends `data`, and returns its address."""
        self.data += bytes(-len(self.data) % 8)
        address = self.address + len(self.data)
        self.data += data
        return address

    def add_table(self, data):
        return self.add(data), len(data)

    def add_text(self, text):
        return self.add(text.encode() + b"\0")

    @property
    def size(self):
        return len(self.data) + -len(self.data) % _PAGE


def _exports(section, names):
    names, count = sorted(names), len(names)
    own_name, value = section.add_text("made.dll"), section.add(bytes(8))
    lists = (
        section.add(struct.pack("<I", value) * count),
        section.add(struct.pack(f"<{count}I", *map(section.add_text, names))),
        section.add(struct.pack(f"<{count}H", *range(count))),
    )
    return section.add_table(struct.pack("<12x7I", own_name, 1, count, count, *lists))


def _imports(section, needs):
    rows = b""
    for name, functions in needs.items():
        hints = [section.add_text("\0\0" + it) for it in functions.split() or [_ANY]]
        table = struct.pack(f"<{len(hints) + 1}Q", *hints, 0)
        rows += struct.pack(
            "<I8xII", section.add(table), section.add_text(name), section.add(table)
        )
    return section.add_table(rows + bytes(20))


def _version_resource(address, version):
    """A tree of one resource: its type is "version", its number 1, and its language English."""
    major, minor = map(int, version.split("."))
    fixed = struct.pack("<3I40x", 0xFEEF04BD, 0x10000, major << 16 | minor)
    info = struct.pack("<3H", 92, 52, 0) + "VS_VERSION_INFO\0\0".encode("utf-16-le") + fixed
    levels = ((16, 1 << 31 | 24), (1, 1 << 31 | 48), (0x409, 72))
    tree = b"".join(struct.pack("<14xHII", 1, *entry) for entry in levels)
    return _Section(".rsrc", address, tree + struct.pack("<II8x", address + 88, 92) + info)


def dll(*, defines="", needs=None, sections=None, version=None):
    """`needs` maps DLLs' names to the functions taken from each. `sections` maps names to bytes."""
    tables = _Section(".data", _PAGE)
    directories = {_EXPORTS: _exports(tables, [_ANY, *defines.split()])}
    directories[_IMPORTS] = _imports(tables, needs or {})
    parts = [tables]
    for name, data in (sections or {}).items():
        parts.append(_Section(name, parts[-1].address + parts[-1].size, data))
    if version:
        parts.append(_version_resource(parts[-1].address + parts[-1].size, version))
        directories[_RESOURCES] = (parts[-1].address, len(parts[-1].data))

    head = struct.pack("<2s58xI4s", b"MZ", 64, b"PE")
    # For x86-64, and a DLL.
    head += struct.pack("<HH12xHH", 0x8664, len(parts), 240, 0x2022)
    # Its preferred address, its alignments, and the oldest Windows for it.
    head += struct.pack("<H22xQIIH6xH6x", 0x20B, 0x180000000, _PAGE, _PAGE, 6, 6)
    # Its size and that of its headers. It is for the console, and may be moved.
    head += struct.pack("<II4xHH36xI", parts[-1].address + parts[-1].size, _PAGE, 3, 0x160, 16)
    head += b"".join(struct.pack("<II", *directories.get(index, (0, 0))) for index in range(16))
    for part in parts:
        place = (len(part.data), part.address, part.size, part.address)
        head += struct.pack("<8s4I12xI", part.name.encode(), *place, _READ_AND_WRITE_DATA)
    return head.ljust(_PAGE, b"\0") + b"".join(part.data.ljust(part.size, b"\0") for part in parts)
