"""Find a data set's file: where the caller says, in the cache, or at its publisher."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import keras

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


def download(
    url: str,
    target: Path,
    sha256: str | None = None,
    check: Callable[[Path], object] = Path.stat,
) -> None:
    """Copy `url` to `target`.

    Args:
        url: Where the file is published.
        target: The file to write.
        sha256: The hexadecimal digest that the file must have, if one is known.
        check: Otherwise, a reader that raises unless it gets the right file.

    Raises:
        OSError: If the transfer fails or delivers something other than the file.
    """
    try:
        keras.utils.get_file(
            target.name, url, file_hash=sha256, cache_dir=target.parent, cache_subdir=""
        )
        check(target)
    except Exception as error:
        # Keras raises a bare `Exception` for a failed transfer.
        raise OSError(f"Downloading {url} failed: {error}") from error
