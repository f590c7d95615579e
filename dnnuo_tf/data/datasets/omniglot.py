"""The pen trajectories of Omniglot."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dnnuo_tf.data.datasets.cache import StrPath, download, locate

# A commit, not a branch, so that the files cannot change.
_URL = (
    "https://raw.githubusercontent.com/brendenlake/omniglot/"
    "ceffff1ba059df9c19f12021b738dd1e0d8dd650/python/strokes_background_{}.zip"
)
# Alphabet, character, drawer. The `._` files that macOS adds to archives do not match.
_NAME = re.compile(r"([^/]+)/character(\d+)/\d+_(\d+)\.txt$")


@dataclass(frozen=True, eq=False)
class Drawings:
    """Handwritten characters, ordered by alphabet, character and drawer.

    Attributes:
        strokes: For each drawing, a list of float32 arrays of shape `(points, 2)`. The
            columns are x and y, and y grows downward.
        alphabet: The alphabet's name, such as `"Greek"`.
        character: The class label, from 0, counted across all the loaded alphabets.
        drawer: The drawer's number, 1 to 20. It means one person only within one
            alphabet.
    """

    strokes: list[list[NDArray[np.float32]]] = field(repr=False)
    alphabet: NDArray[np.str_]
    character: NDArray[np.int64]
    drawer: NDArray[np.int64]


def load_omniglot(paths: StrPath | Iterable[StrPath] | None = None) -> Drawings:
    """Load Omniglot's strokes (Lake, Salakhutdinov and Tenenbaum 2015; MIT).

    Args:
        paths: One or more zip archives or folders of
            `<alphabet>/characterNN/<id>_<drawer>.txt` files. A drawing that several
            of them hold is loaded once. By default `omniglot_strokes_small1.zip` and
            `omniglot_strokes_small2.zip` in the cache folder, downloaded if they are
            missing: 8 alphabets, 242 characters and 4,840 drawings.

    Returns:
        The `Drawings`.

    Example:
        >>> drawings = load_omniglot()  # doctest: +SKIP
        >>> train = drawings.drawer <= 15  # doctest: +SKIP
    """
    drawings = {}
    for source in _sources(paths):
        files = list(_read_files(source))
        if not files:
            raise ValueError(
                "Each of `paths` must hold <alphabet>/characterNN/<id>_<drawer>.txt "
                f"files. Received: {source}, which has none"
            )
        for match, text in files:
            key = match[1], int(match[2]), int(match[3])
            if key not in drawings:
                drawings[key] = _parse(text, f"{match[0]} in {source}")

    keys = sorted(drawings)
    labels: dict[tuple[str, int], int] = {}
    return Drawings(
        strokes=[drawings[key] for key in keys],
        alphabet=np.array([key[0] for key in keys]),
        character=np.array([labels.setdefault(key[:2], len(labels)) for key in keys]),
        drawer=np.array([key[2] for key in keys]),
    )


def _sources(paths: StrPath | Iterable[StrPath] | None) -> list[Path]:
    def find(path: StrPath | None, part: str = "small1") -> Path:
        name = f"omniglot_strokes_{part}.zip"
        return locate(
            path, name, partial(download, _URL.format(part), check=load_omniglot)
        )

    if paths is None:
        return [find(None, "small1"), find(None, "small2")]
    if isinstance(paths, str | os.PathLike):
        return [find(paths)]
    if sources := [find(path) for path in paths]:
        return sources
    raise ValueError("`paths` must name an archive or a folder. Received: no paths")


def _read_files(source: Path) -> Iterator[tuple[re.Match[str], bytes]]:
    if source.is_dir():
        # Resolved, so that the alphabet has its name even if `source` is ".".
        for file in sorted(source.resolve().rglob("*.txt")):
            if match := _NAME.search(file.as_posix()):
                yield match, file.read_bytes()
        return
    try:
        with zipfile.ZipFile(source) as archive:
            for name in archive.namelist():
                if match := _NAME.search(name):
                    yield match, archive.read(name)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            "Each of `paths` must be a folder or an intact zip archive. "
            f"Received: {source}"
        ) from error


def _parse(text: bytes, where: str) -> list[NDArray[np.float32]]:
    rule = f"{where} must be START, then x,y,t lines with BREAK after each stroke"
    *blocks, tail = text.removeprefix(b"START").split(b"BREAK")
    try:
        strokes = [
            np.loadtxt(lines, np.float32, delimiter=",", usecols=(0, 1), ndmin=2)
            for block in blocks
            if (lines := block.decode().split())
        ]
    except ValueError as error:
        raise ValueError(f"{rule}. Reading it gave: {error}") from error
    if tail.strip() or not strokes:
        raise ValueError(f"{rule}. Received: a file that ends in {text[-40:]!r}")
    # The files' y points up; that of images and of `.pot` files points down.
    return [stroke * np.array([1, -1], np.float32) for stroke in strokes]
