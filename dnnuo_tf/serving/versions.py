"""Numbered model folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

RECORD = "record.json"


def _numbered(folder: Path) -> list[int]:
    names = (path.name for path in folder.iterdir())
    return sorted(int(name) for name in names if name.isascii() and name.isdigit())


def find_version(folder: str | Path) -> Path:
    """Returns `folder` if it is a version, or else its newest version."""
    folder = Path(folder)
    if (folder / RECORD).is_file():
        return folder
    for number in reversed(_numbered(folder) if folder.is_dir() else []):
        if (folder / str(number) / RECORD).is_file():
            return folder / str(number)
    raise FileNotFoundError(f"{folder} holds no model written by `dnnuo train`.")


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def add_version(folder: str | Path, write: Callable[[Path], None]) -> Path:
    """Has `write` fill a hidden folder, then renames it to the next free number."""
    folder = Path(folder)
    partial = folder / f".partial-{secrets.token_hex(4)}"
    partial.mkdir(parents=True)
    try:
        write(partial)
        _flush(partial)
        while True:
            version = folder / str(max(_numbered(folder), default=0) + 1)
            try:
                return partial.rename(version)
            except OSError:
                # Renaming onto a folder that another run has just filled fails.
                if not version.exists():
                    raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
