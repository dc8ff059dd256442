"""Reads parts of a wheel from its URL, without downloading the whole file."""

from __future__ import annotations

import base64
import functools
import http.client
import netrc
import re
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable

from .. import _core

SILENCE_SECONDS = 15.0
"""How long a server may send nothing."""
_REQUEST_SECONDS = 300.0
_CHUNK_BYTES = 4 << 20
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


class RemoteError(Exception):
    """A wheel could not be read. The message never holds the URL's credentials."""


def read_wheel(
    url: str, size: int | None, *, windows: bool, on_bytes: Callable[[int], None]
) -> tuple[str, str]:
    """Returns the wheel's contents and its symbols, as JSON."""

    def fetch(offset: int, length: int) -> bytes:
        return _get(url, offset, length, on_bytes)[0]

    return _core.read_wheel(size or _get(url, 0, 1, on_bytes)[1], fetch, windows)


def with_login(url: str, settings: str) -> str:
    """Adds the credentials that `settings` has for the URL's server. uv's output never has them."""
    parts = urllib.parse.urlsplit(url)
    server = re.escape(parts.netloc)
    found = re.search(rf"{re.escape(parts.scheme)}://([^\s/\"]+@{server})(?![\w.:-])", settings)
    return parts._replace(netloc=found[1]).geturl() if found else url


def _get(url: str, offset: int, length: int, on_bytes: Callable[[int], None]) -> tuple[bytes, int]:
    """Returns the bytes, and the size of the whole file."""
    host = urllib.parse.urlsplit(url).hostname
    try:
        request = _request(url, f"bytes={offset}-{offset + length - 1}")
        with urllib.request.urlopen(request, timeout=SILENCE_SECONDS, context=_tls()) as response:
            span = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
            if response.status != http.client.PARTIAL_CONTENT or not span or int(span[1]) != offset:
                raise RemoteError(f"{host} does not serve parts of a file (HTTP ranges)")
            return _body(response, length, on_bytes), int(span[2])
    except urllib.error.HTTPError as error:
        raise RemoteError(f"{host} answered with HTTP status {error.code}") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, TimeoutError):
            raise RemoteError(f"{host} did not answer in time") from None
        proxy = " through the proxy" if _uses_proxy(url) else ""
        why = getattr(cause, "strerror", None) or type(cause).__name__
        raise RemoteError(f"{host} could not be reached{proxy}: {why}") from None


def _body(
    response: http.client.HTTPResponse, length: int, on_bytes: Callable[[int], None]
) -> bytes:
    chunks, deadline = [], time.monotonic() + _REQUEST_SECONDS
    while length > 0:
        chunk = response.read(min(length, _CHUNK_BYTES))
        if not chunk:
            raise http.client.IncompleteRead(b"")
        if time.monotonic() > deadline:
            raise TimeoutError
        chunks.append(chunk)
        length -= len(chunk)
        on_bytes(len(chunk))
    return b"".join(chunks)


def _request(url: str, span: str) -> urllib.request.Request:
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise RemoteError("its address is not an HTTP URL")
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
    request = urllib.request.Request(bare, headers={"Range": span, "User-Agent": "gpucompat"})
    if login := _login(parts):
        # A redirect to another host, such as a storage bucket, must not carry the password.
        token = base64.b64encode(login.encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    return request


def _login(parts: urllib.parse.SplitResult) -> str | None:
    """`user:password` from the URL, or else from the user's `.netrc`."""
    if parts.username is not None:
        return urllib.parse.unquote(f"{parts.username}:{parts.password or ''}")
    try:
        entry = netrc.netrc().authenticators(parts.hostname or "")
    except (OSError, netrc.NetrcParseError):
        return None
    return entry and f"{entry[0]}:{entry[2]}"


def _uses_proxy(url: str) -> bool:
    parts = urllib.parse.urlsplit(url)
    is_set = parts.scheme in urllib.request.getproxies()
    return is_set and not urllib.request.proxy_bypass(parts.hostname or "")


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
