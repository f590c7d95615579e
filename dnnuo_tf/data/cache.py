"""Find a data set's file: where the caller says, in the cache, or at its publisher."""

import hashlib
import http.client
import os
import shutil
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path

StrPath = str | os.PathLike[str]


def cache_folder() -> Path:
    """Return the folder that `DNNUO_DATA` names, by default `~/.cache/dnnuo_tf`."""
    return Path(os.environ.get("DNNUO_DATA") or "~/.cache/dnnuo_tf").expanduser()


def locate(path: StrPath | None, name: str, fetch: Callable[[Path], None]) -> Path:
    """Return the path of a data set, fetching it into the cache if need be.

    The cache is written to only when it lacks the file, so it may be read-only. A
    file appears there whole or not at all, even if several processes fetch it at once.

    Args:
        path: The caller's own file or folder, or `None` to use the cache.
        name: The file's name in the cache folder.
        fetch: Writes the file to the path that it is given.

    Raises:
        FileNotFoundError: If `path` is given and does not exist.
        OSError: If the file is not in the cache and cannot be fetched into it.
    """
    if path is not None:
        own = Path(path).expanduser()
        if not own.exists():
            raise FileNotFoundError(
                "`path` must be an existing file or folder, or None to use the cache. "
                f"Received: path={str(path)!r}"
            )
        return own

    cached = cache_folder() / name
    if not cached.exists():
        try:
            cached.parent.mkdir(parents=True, exist_ok=True)
            # A rename is atomic only within one file system.
            with tempfile.TemporaryDirectory(prefix=".", dir=cached.parent) as scratch:
                partial = Path(scratch, name)
                fetch(partial)
                partial.replace(cached)
        except OSError as error:
            raise OSError(
                f"{cached} does not exist and could not be fetched. Put a copy there, "
                "set DNNUO_DATA to a folder that has one, or give the loader a path. "
                f"Cause: {error}"
            ) from error
    return cached


def download(url: str, target: Path, sha256: str | None = None) -> None:
    """Copy `url` to `target`.

    Args:
        url: Where the file is published.
        target: The file to write.
        sha256: The hexadecimal digest that the file must have, if one is known.

    Raises:
        OSError: If the transfer fails or delivers something other than the file.
    """
    try:
        with urllib.request.urlopen(url, timeout=60) as reply, target.open("wb") as out:
            shutil.copyfileobj(reply, out)
            headers, size = reply.headers, out.tell()
    except (OSError, http.client.HTTPException) as error:
        raise OSError(f"Downloading {url} failed: {error}") from error

    # Neither a sign-in page nor a dropped connection raises by itself.
    if headers.get_content_type() == "text/html":
        raise OSError(f"{url} must serve a data file. Received: a web page")
    announced = int(headers.get("Content-Length", size))
    if size != announced:
        raise OSError(f"{url} must deliver {announced} bytes. Received: {size}")
    if sha256 is not None:
        digest = hashlib.sha256(target.read_bytes()).hexdigest()
        if digest != sha256:
            raise OSError(f"{url} must have SHA-256 {sha256}. Received: {digest}")
