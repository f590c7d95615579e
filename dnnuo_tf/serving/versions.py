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
    numbers = _numbered(folder) if folder.is_dir() else []
    if not numbers:
        raise FileNotFoundError(f"{folder} holds no model written by `dnnuo train`.")
    newest = folder / str(numbers[-1])
    if not (newest / RECORD).is_file():
        raise FileNotFoundError(
            f"{newest}, the newest version, has no {RECORD}: it is damaged or was not "
            "written by `dnnuo train`. Remove it, or give the path of another version."
        )
    return newest


def check_destination(folder: Path) -> None:
    """Raises unless `folder` can take a version that will be found as its newest."""
    folder = folder.absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise OSError(f"Cannot write to {folder}: {existing} is not a writable folder.")
    for path in folder, *folder.parents:
        is_beside_one = path.name.isdigit() and any(
            path.parent.glob("*/saved_model.pb")
        )
        if (path / "saved_model.pb").exists() or is_beside_one:
            raise ValueError(
                f"{path} is the place of one version. Give the model folder, such as "
                f"{path.parent}, and the version is numbered for you."
            )


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def add_version(folder: str | Path, write: Callable[[Path], None]) -> Path:
    """Has `write` fill a hidden folder, then renames it to the next free number."""
    folder = Path(folder)
    check_destination(folder)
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
