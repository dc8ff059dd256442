"""Asks servers for the sizes of the files that a resolver named without one."""

import base64
import html
import http.client
import os
import re
import threading
import time
import urllib.request
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from . import mirror

# A size is only shown, so a slow server costs no more than this.
_DEADLINE_SECONDS = 10
_THREADS = 8
_LARGEST_PAGE_BYTES = 32 << 20


def measure(queries: list[dict[str, Any]]) -> list[int | None]:
    """Each query has a file's `address`, or the `address` of an index's page and a `file_name`."""
    sizes: list[int | None] = [None] * len(queries)

    def work(first: int) -> None:
        for position in range(first, len(queries), _THREADS):
            sizes[position] = _size(**queries[position])

    threads = [threading.Thread(target=work, args=(n,), daemon=True) for n in range(_THREADS)]
    deadline = time.monotonic() + _DEADLINE_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return list(sizes)


def _size(address: str, file_name: str | None) -> int | None:
    try:
        if file_name is not None:
            address = _link(address, file_name)
        if address.startswith("file:"):
            return os.path.getsize(urllib.request.url2pathname(urlsplit(address).path))
        with _open(address, "HEAD") as response:
            return int(response.headers["Content-Length"])
    except (OSError, ValueError, TypeError, http.client.HTTPException):
        return None


def _link(page: str, file_name: str) -> str:
    with _open(page, "GET") as response:
        text, base = response.read(_LARGEST_PAGE_BYTES).decode(errors="replace"), response.url
    for link in map(html.unescape, re.findall(r'href="([^"#]+)', text)):
        if unquote(link).endswith(file_name):
            return str(urljoin(base, link))
    raise ValueError(file_name)


def _open(address: str, method: str) -> Any:
    headers = {"Accept": "text/html, */*;q=0.1", "User-Agent": "gpucompat"}
    request = urllib.request.Request(address, headers=headers, method=method)
    if (login := mirror.login()) and login.host == urlsplit(address).hostname:
        token = base64.b64encode(f"{login.user}:{login.password}".encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    return urllib.request.urlopen(request, timeout=_DEADLINE_SECONDS)
