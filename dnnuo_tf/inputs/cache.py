"""Embeddings, kept on disk so that no row is embedded twice."""

import contextlib
import hashlib
import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from dnnuo_tf.data.messages import DataWarning

_DEFAULT_MEGABYTES = 2000


def digest(*parts: bytes) -> bytes:
    whole = hashlib.sha256()
    for part in parts:
        whole.update(part)
    return whole.digest()


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection | None]:
    """Opens the cache for one transaction. Without it, work is only slower."""
    folder = Path(os.environ.get("DNNUO_CACHE") or "~/.cache/dnnuo_tf/embeddings")
    with contextlib.ExitStack() as stack:
        try:
            folder.expanduser().mkdir(0o700, parents=True, exist_ok=True)
            database = sqlite3.connect(folder.expanduser() / "rows.sqlite", timeout=60)
            stack.callback(database.close)
            database.executescript(
                "PRAGMA auto_vacuum = FULL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS rows (key BLOB UNIQUE, used REAL, "
                "vector BLOB);CREATE INDEX IF NOT EXISTS by_use ON rows (used);"
            )
        except (OSError, sqlite3.Error) as error:
            _warn(folder, error)
            yield None
            return
        try:
            with database:
                yield database
        except sqlite3.Error as error:
            _warn(folder, error)


def _warn(folder: Path, error: Exception) -> None:
    message = (
        f"Embeddings are not cached in {folder} ({error}); DNNUO_CACHE names another "
        f"folder."
    )
    warnings.warn(message, DataWarning, stacklevel=1)


def _budget() -> int:
    return int(float(os.environ.get("DNNUO_CACHE_MB", _DEFAULT_MEGABYTES)) * 1e6)


def recall(keys: Sequence[bytes], vectors: np.ndarray) -> np.ndarray:
    """Fills the rows of `vectors` whose keys are stored, and marks them."""
    found, now = np.zeros(len(keys), bool), time.time()
    if _budget():
        with _database() as database:
            for i, key in enumerate(keys if database else ()):
                query = "UPDATE rows SET used = ? WHERE key = ? RETURNING vector"
                for (vector,) in database.execute(query, (now, key)):  # type: ignore[union-attr]
                    vectors[i], found[i] = np.frombuffer(vector, "float32"), True
    return found


def store(keys: Sequence[bytes], vectors: np.ndarray) -> None:
    """Keeps the rows, and forgets those that have gone unused longest if it must."""
    if not _budget():
        return
    with _database() as database:
        if database is None:
            return
        now = time.time()
        entries = [(k, now, v.tobytes()) for k, v in zip(keys, vectors, strict=True)]
        database.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", entries)
        used = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        oldest = (
            "DELETE FROM rows WHERE key IN (SELECT key FROM rows ORDER BY used "
            "LIMIT 16)"
        )
        while database.execute(used).fetchone()[0] > _budget():
            if not database.execute(oldest).rowcount:
                break
