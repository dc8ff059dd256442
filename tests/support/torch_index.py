"""A stand-in on loopback for PyTorch's index, which the tests do not reach.

    with TorchIndex() as index:
        variables = {"GPUCOMPAT_TORCH_INDEX": index.url}    # pages are at URL/cu126/torch/

It serves PyPI's own wheels with a label added, and only under the label of the CUDA version that
they were really built for. A wheel is downloaded and relabelled when it is first asked for, and
kept in the tests' cache. Its metadata is served apart (PEP 658), so resolving downloads no wheel.
Every other name is redirected to PyPI.

uv caches wheels by their index's address. Pass a fixed `port`, or each run unpacks torch again.
"""

import base64
import copy
import functools
import hashlib
import html
import json
import re
import shutil
import struct
import sys
import tempfile
import threading
import urllib.parse
import urllib.request
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .provision import CACHE

PYPI = "https://pypi.org/simple"
NAMES = ("torch", "torchvision", "torchaudio")
# The end of a wheel's name, unless it is for a free-threaded Python.
_LINUX_TAGS = r"((\w+)-\w+[^t]-manylinux.*x86_64)\.whl"
THIS_PYTHON = f"cp{sys.version_info.major}{sys.version_info.minor}"


@dataclass(frozen=True)
class Build:
    """The versions of `NAMES` that are served under `label`.

    `made_from` gives PyPI's versions, if those are served under other version numbers.
    """

    label: str
    versions: tuple[str, str, str]
    made_from: tuple[str, str, str] | None = None


REAL_BUILDS = (
    Build("cu124", ("2.5.1", "0.20.1", "2.5.1")),
    Build("cu124", ("2.6.0", "0.21.0", "2.6.0")),
    Build("cu126", ("2.7.1", "0.22.1", "2.7.1")),
    Build("cu128", ("2.8.0", "0.23.0", "2.8.0")),
    Build("cu132", ("2.16.0", "0.29.2", "2.11.1")),
)
# PyPI has no cu126 build after 2.7.1. This is that build, with the version numbers of the last one.
RENUMBERED_CU126 = Build("cu126", ("2.14.1", "0.29.1", "2.11.0"), ("2.7.1", "0.22.1", "2.7.1"))


@dataclass(frozen=True)
class _Relabelled:
    """One of PyPI's wheels, as the index serves it."""

    name: str
    build: Build
    pypi_url: str
    tags: str
    # Its hash is not known until it is made.
    fragment = ""

    def _version_of(self, name):
        return self.build.versions[NAMES.index(name)]

    @property
    def version(self):
        return f"{self._version_of(self.name)}+{self.build.label}"

    @property
    def file_name(self):
        return f"{self.name}-{self.version}-{self.tags}.whl"

    def metadata(self):
        with urllib.request.urlopen(f"{self.pypi_url}.metadata", timeout=60) as response:
            return self._new_metadata(response.read())

    def _new_metadata(self, old):
        text = re.sub(r"(?m)^Version: .*$", f"Version: {self.version}", old.decode(), count=1)
        pin = r"(?m)^(Requires-Dist: torch ?\(?==)[0-9.]+"
        return re.sub(pin, rf"\g<1>{self._version_of('torch')}", text).encode()

    def _new_version_file(self, old):
        line = f"__version__ = '{self.version}'"
        return re.sub(r"(?m)^__version__ = .*$", line, old.decode()).encode()

    def path(self):
        """The relabelled file, which is made on first use."""
        path = CACHE / "torch-index" / self.file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        # Windows lacks this module, and its tests use only small wheels of their own.
        import fcntl

        with open(f"{path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                with (
                    tempfile.TemporaryFile(dir=path.parent) as original,
                    urllib.request.urlopen(self.pypi_url, timeout=600) as response,
                ):
                    shutil.copyfileobj(response, original, 1 << 20)
                    self._relabel(original, path.with_suffix(".part"))
                path.with_suffix(".part").rename(path)
        return path

    def _relabel(self, original, path):
        with zipfile.ZipFile(original) as source, zipfile.ZipFile(path, "w") as target:
            old_info = next(
                name.partition("/")[0]
                for name in source.namelist()
                if re.fullmatch(r"[^/]+\.dist-info/RECORD", name)
            )
            new_info = f"{self.name}-{self.version}.dist-info"
            version_file = f"{self.name}/version.py"
            changed = {
                f"{new_info}/METADATA": self._new_metadata(source.read(f"{old_info}/METADATA")),
                version_file: self._new_version_file(source.read(version_file)),
            }
            record = source.read(f"{old_info}/RECORD").decode().replace(old_info, new_info)
            lines = [line for line in record.splitlines() if line.split(",")[0] not in changed]
            lines += [record_line(name, contents) for name, contents in changed.items()]
            changed[f"{new_info}/RECORD"] = "\n".join([*lines, ""]).encode()
            for member in source.infolist():
                name = member.filename.replace(old_info, new_info)
                if name in changed:
                    target.writestr(zipfile.ZipInfo(name), changed[name])
                else:
                    _copy_compressed(original, member, target, name)


def record_line(name, contents):
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}"


def _copy_compressed(source, member, target, name):
    """Copies a member without unpacking it. Compressing torch again would take minutes."""
    source.seek(member.header_offset + 26)
    source.seek(sum(struct.unpack("<HH", source.read(4))), 1)
    entry = copy.copy(member)
    # The sizes go into the header, so no data descriptor follows the data.
    entry.filename, entry.extra, entry.flag_bits = name, b"", member.flag_bits & ~8
    entry.header_offset = target.fp.tell()
    target.fp.write(entry.FileHeader())
    _copy_bytes(source, target.fp, member.compress_size)
    target.filelist.append(entry)
    target.start_dir = target.fp.tell()


def _copy_bytes(source, target, count):
    while count and (chunk := source.read(min(count, 1 << 20))):
        target.write(chunk)
        count -= len(chunk)


@dataclass(frozen=True)
class _Local:
    """A wheel that a test made."""

    file: Path

    @property
    def file_name(self):
        return self.file.name

    @property
    def fragment(self):
        return f"#sha256={hashlib.sha256(self.file.read_bytes()).hexdigest()}"

    def metadata(self):
        with zipfile.ZipFile(self.file) as wheel:
            return wheel.read(next(n for n in wheel.namelist() if n.endswith("-info/METADATA")))

    def path(self):
        return self.file


@functools.cache
def _pypi_files(name):
    accept = {"Accept": "application/vnd.pypi.simple.v1+json"}
    request = urllib.request.Request(f"{PYPI}/{name}/", headers=accept)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["files"]


class TorchIndex:
    """Serves `builds` for Linux on x86-64 and these `pythons`, while it is entered.

    `requests` lists the method, path and range of each request. A request for which
    `refuses(method, path)` is true gets status 500. With `others=None`, no name goes to PyPI.
    `logins` maps a label to the `user:password` that it asks for.
    """

    def __init__(self, builds=REAL_BUILDS, *, pythons=(THIS_PYTHON,), port=0, others=PYPI):
        self.builds, self.pythons, self.others = builds, {*pythons, "py3"}, others
        self.requests = []
        self.refuses = lambda method, path: False
        self.logins = {}
        self._local = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.index = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, label, wheel):
        """Also serves this file, under `label`."""
        name = wheel.name.partition("-")[0].replace("_", "-").lower()
        self._local.setdefault((label, name), []).append(_Local(wheel))

    def wheels(self, label, name):
        found = list(self._local.get((label, name), ()))
        for build in self.builds if name in NAMES else ():
            start = f"{name}-{(build.made_from or build.versions)[NAMES.index(name)]}-"
            for file in _pypi_files(name) if build.label == label else ():
                tags = re.fullmatch(re.escape(start) + _LINUX_TAGS, file["filename"])
                if tags and tags[2] in self.pythons:
                    found.append(_Relabelled(name, build, file["url"], tags[1]))
        return found


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_GET(self):
        index, path = self.server.index, urllib.parse.unquote(self.path.partition("?")[0])
        index.requests.append((self.command, path, self.headers["Range"]))
        label, name, file_name = [*path.strip("/").split("/"), "", ""][:3]
        if index.refuses(self.command, path):
            return self._send(500)
        login = base64.b64encode(index.logins.get(label, "").encode()).decode()
        if login and self.headers["Authorization"] != f"Basic {login}":
            return self._send(401, **{"WWW-Authenticate": "Basic"})
        wheels = index.wheels(label, name)
        if not wheels and name and not file_name and name not in NAMES and index.others:
            return self._send(302, Location=f"{index.others}/{name}/")
        if wheels and not file_name:
            return self._send(200, _page(wheels), **{"Content-Type": "text/html"})
        for wheel in wheels:
            if file_name == wheel.file_name:
                return self._send_file(wheel.path())
            if file_name == f"{wheel.file_name}.metadata":
                return self._send(200, wheel.metadata())
        return self._send(404)

    do_HEAD = do_GET

    def _send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def _send_file(self, path):
        size = path.stat().st_size
        status, start, end = 200, 0, size
        headers = {"Accept-Ranges": "bytes", "Cache-Control": "max-age=365000000, immutable"}
        if asked := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or ""):
            first, last = asked.groups()
            start = int(first) if first else max(size - int(last), 0)
            end = min(int(last) + 1, size) if first and last else size
            if start >= end:
                return self._send(416, **{"Content-Range": f"bytes */{size}"})
            status, headers["Content-Range"] = 206, f"bytes {start}-{end - 1}/{size}"
        self._send(status, **headers, **{"Content-Length": end - start})
        if self.command == "GET":
            with path.open("rb") as file:
                file.seek(start)
                _copy_bytes(file, self.wfile, end - start)
        return None


def _page(wheels):
    def link(wheel):
        address, text = urllib.parse.quote(wheel.file_name), html.escape(wheel.file_name)
        # Like the real index, it has the attribute's old name too, which old pips act on.
        marks = 'data-core-metadata="true" data-dist-info-metadata="true"'
        return f'<a href="{address}{wheel.fragment}" {marks}>{text}</a><br>'

    return "\n".join(["<!DOCTYPE html><html><body>", *map(link, wheels), "</body></html>"]).encode()
