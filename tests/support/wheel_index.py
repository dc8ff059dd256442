"""A package index on loopback that serves small wheels, and can misbehave as real ones do."""

import base64
import hashlib
import io
import json
import os
import platform
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .packages import library

NATIVE = "py3-none-" + ("win_amd64" if os.name == "nt" else f"manylinux_2_17_{platform.machine()}")


def wheel(name, version, files=None, *, requires=(), tags=NATIVE):
    """Returns the file name and the bytes of a wheel that installers accept."""
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    members = {
        **(files or {}),
        f"{stem}.dist-info/METADATA": "\n".join(lines + [f"Requires-Dist: {r}" for r in requires]),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tags}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    members[record] = "".join(f"{path},,\n" for path in [*members, record])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, contents in members.items():
            archive.writestr(path, contents)
    return f"{stem}-{tags}.whl", buffer.getvalue()


def gpu_wheel(name, version, targets, *, more=None, **options):
    module = name.replace("-", "_")
    files = {f"{module}/__init__.py": "", f"{module}/kernels.so": library(targets), **(more or {})}
    return wheel(name, version, files, **options)


class WheelIndex:
    """`files` holds (file name, bytes) pairs. `sent` counts each file's bytes that were served."""

    def __init__(self, *files, ranges=True, login=None):
        self.files, self.ranges, self.login = dict(files), ranges, login
        self.sent = dict.fromkeys(self.files, 0)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.index = self
        self.base = f"http://{f'{login}@' if login else ''}127.0.0.1:{self._server.server_port}"
        self.url = f"{self.base}/simple"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def variables(self, cache):
        return {"UV_DEFAULT_INDEX": self.url, "UV_CACHE_DIR": cache, "UV_NO_CONFIG": "1"}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        index, name = self.server.index, self.path.strip("/").split("/")[-1]
        token = index.login and f"Basic {base64.b64encode(index.login.encode()).decode()}"
        if token and self.headers["Authorization"] != token:
            self._answer(401, b"")
        elif self.path.startswith("/simple/"):
            self._page(index, name)
        elif name.endswith(".metadata"):
            with zipfile.ZipFile(io.BytesIO(index.files[name.removesuffix(".metadata")])) as zipped:
                path = next(it for it in zipped.namelist() if it.endswith("/METADATA"))
                self._answer(200, zipped.read(path))
        elif name in index.files:
            self._file(index, name)
        else:
            self._answer(404, b"")

    def _page(self, index, project):
        files = [
            {
                "filename": name,
                "url": f"/files/{name}",
                "size": len(contents),
                "hashes": {"sha256": hashlib.sha256(contents).hexdigest()},
                "core-metadata": name.endswith(".whl"),
            }
            for name, contents in index.files.items()
            if name.split("-")[0] == project.replace("-", "_")
        ]
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": project, "files": files})
        kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
        self._answer(200 if files else 404, page.encode(), kind)

    def _file(self, index, name):
        contents, headers, status = index.files[name], {}, 200
        if index.ranges and (
            span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        ):
            start, end = map(int, span.groups())
            headers["Content-Range"] = f"bytes {start}-{end}/{len(contents)}"
            contents, status = contents[start : end + 1], 206
        index.sent[name] += len(contents) * (self.command == "GET")
        self._answer(status, contents, headers)

    def _answer(self, status, body, headers=None):
        self.send_response(status)
        for key, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
