"""The `.pot` format of the CASIA online handwriting databases (OLHWDB)."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dnnuo_tf.data.datasets.cache import StrPath

Character = tuple[str, list[NDArray[np.float32]]]

# The record's size with this header, the tag, and the number of strokes.
_HEADER = struct.Struct("<H4sH")
_END_OF_STROKE = (-1, 0)
_END_OF_CHARACTER = (-1, -1)


def read_pot(path: StrPath) -> list[Character]:
    """Read one writer's characters from a CASIA-OLHWDB `.pot` file.

    Args:
        path: The file, named like `1101-c.pot`.

    Returns:
        `(character, strokes)` pairs in the file's order, which differs between
        writers. `character` is a string such as `"啊"`. `strokes` is a list of float32
        arrays of shape `(points, 2)`: x and y on the page, with y growing downward.

    Raises:
        ValueError: If the file is damaged. The message gives the byte offset of the
            first bad record.

    Example:
        >>> for character, strokes in read_pot("1101-c.pot"):  # doctest: +SKIP
        ...     print(character, len(strokes))
    """
    data = Path(path).expanduser().read_bytes()
    characters = []
    offset = 0
    while offset < len(data):
        try:
            character, size = _read_record(data, offset)
        except ValueError as error:
            raise ValueError(
                f"{path} has a damaged record at byte offset {offset}. {error}"
            ) from None
        characters.append(character)
        offset += size
    return characters


def _read_record(data: bytes, offset: int) -> tuple[Character, int]:
    """Return the character at `offset` and the size of its record."""
    left = len(data) - offset
    if left < _HEADER.size:
        raise ValueError(f"A header must have {_HEADER.size} bytes. Received: {left}")
    size, tag, n_strokes = _HEADER.unpack_from(data, offset)
    if size % 4 or not _HEADER.size < size <= left:
        raise ValueError(
            f"Its size must be a multiple of 4, more than {_HEADER.size} and within "
            f"the {left} bytes that remain. Received: {size}"
        )

    body = data[offset + _HEADER.size : offset + size]
    points = np.frombuffer(body, "<i2").reshape(-1, 2).astype(np.float32)
    markers = offset + _HEADER.size + 4 * _find(points, _END_OF_CHARACTER)
    if markers.tolist() != [offset + size - 4]:
        raise ValueError(
            f"Its one end marker {_END_OF_CHARACTER} must be at {offset + size - 4}. "
            f"Received: end markers at {markers.tolist()}"
        )
    ends = _find(points, _END_OF_STROKE).tolist()
    starts = [0, *(end + 1 for end in ends)]
    unclosed = len(points) - 1 - starts.pop()
    if len(ends) != n_strokes or unclosed:
        raise ValueError(
            f"It must hold the {n_strokes} strokes that it declares, each closed by "
            f"{_END_OF_STROKE}. Received: {len(ends)} strokes, {unclosed} more points"
        )
    strokes = [points[start:end] for start, end in zip(starts, ends, strict=True)]
    return (_decode(tag), strokes), size


def _find(points: NDArray, marker: tuple[int, int]) -> NDArray[np.intp]:
    return np.flatnonzero((points == marker).all(axis=1))


def _decode(tag: bytes) -> str:
    # The two bytes of the GBK code are swapped, and an ASCII code is padded with zero.
    # GB 18030 agrees with GBK on its characters and also fills its unassigned codes.
    character = tag[1::-1].strip(b"\0").decode("gb18030", errors="replace")
    if len(character) != 1 or character == "\N{REPLACEMENT CHARACTER}":
        raise ValueError(f"Its tag must be one GBK character. Received: {tag.hex(' ')}")
    return character
