"""Turn a pen trajectory into a feature vector or an image."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

# Chosen by cross-validation over Omniglot's drawers 1 to 15. Lengths are fractions of
# the character's size.
_STEP = 0.06  # Long enough to smooth away the staircase of a tablet's pixels.
_DOT = 0.1  # The ink that a dot counts for, and so the least that any stroke does.
_BLUR = 0.075  # The Gaussian's standard deviation.
_PEN_UP = 0.25  # The weight of a move between strokes, against 1 for ink.
_SPAN = 4.0  # How many standard deviations of the ink the grid covers.

_GRID = (np.arange(8) + 0.5) / 8 - 0.5
_OVERSAMPLING = 4


def direction_features(strokes: Iterable[ArrayLike]) -> NDArray[np.float32]:
    """Compute one character's 8-direction histogram, after Liu and Zhou (2006).

    The trajectory is centred and scaled by the moments of its ink. Each piece of it is
    split between the two nearest of 8 directions, and each direction's plane is blurred
    with a Gaussian and sampled on an 8×8 grid. The features are the samples' square
    roots. They do not depend on the character's position or size, or the pen's speed.

    A dot adds equally to all 8 planes. A move between strokes counts a quarter as much
    as ink, so the order of the strokes matters a little.

    Args:
        strokes: Arrays of shape `(points, 2)`: x and y, with y growing downward.

    Returns:
        512 float32 numbers, which reshape to `(direction, row, column)`. Direction 0
        points right, and each next one is 45° further clockwise.

    Example:
        >>> planes = direction_features([[(0, 0), (0, 9)]]).reshape(8, 8, 8)
        >>> int(planes.sum(axis=(1, 2)).argmax())  # Straight down.
        2
    """
    points, counts = _join(strokes)
    last = counts.cumsum() - 1
    first = last - counts + 1
    midpoints, moves, pen_down, lengths = _resample(points, first, last)
    dots = np.maximum(_DOT - lengths, 0)
    position = np.concatenate([midpoints, (points[first] + points[last]) / 2])

    ink = np.concatenate([np.hypot(*moves.T) * pen_down, dots])
    ink /= ink.sum()
    position -= ink @ position
    # The pen's own width keeps the spread of a line or a dot above zero.
    spread = np.sqrt(ink @ position**2 + (_DOT / 2) ** 2)
    # The narrow axis is stretched only halfway, so that a "1" stays thinner than a "0".
    scale = 1 / (_SPAN * np.sqrt(spread * spread.max()))

    lines = _decompose(moves * scale) * np.where(pen_down, 1, _PEN_UP)[:, None]
    planes = np.concatenate([lines, np.repeat(dots[:, None] / 8, 8, axis=1)])
    # A Gaussian is separable: one product blurs and samples, with no bitmap between.
    blur = np.exp(-0.5 * (((position * scale)[:, :, None] - _GRID) / _BLUR) ** 2)
    rows = (planes[:, :, None] * blur[:, None, 1]).reshape(-1, 64)
    return np.sqrt(rows.T @ blur[:, 0]).astype(np.float32).ravel()


def strokes_to_image(strokes: Iterable[ArrayLike], size: int) -> NDArray[np.uint8]:
    """Draw one character, centred and in proportion, in white on black.

    Args:
        strokes: Arrays of shape `(points, 2)`: x and y, with y growing downward.
        size: The image's height and width. The character spans 80% of it and the pen
            is 5% of it wide, but at least one pixel.

    Returns:
        An anti-aliased uint8 image of shape `(size, size, 1)`.

    Example:
        >>> strokes_to_image([[(0, 0), (0, 9), (6, 9)]], 32).shape
        (32, 32, 1)
    """
    if not isinstance(size, Integral) or size < 1:
        raise ValueError(f"`size` must be a positive integer. Received: size={size!r}")
    points, counts = _join(strokes)
    side = int(size) * _OVERSAMPLING
    pen = max(round(0.05 * side), _OVERSAMPLING)
    pixels = np.rint((0.8 * points + 0.5) * (side - 1))

    image = Image.new("L", (side, side))
    draw = ImageDraw.Draw(image)
    for stroke in np.split(pixels, counts.cumsum()[:-1]):
        draw.line(stroke.ravel().tolist(), fill=255, width=pen)
    # Discs round off ends and corners, and are all that shows of a dot.
    for point in pixels.tolist():
        draw.circle(point, (pen - 1) / 2, fill=255)
    return np.array(image.reduce(_OVERSAMPLING))[:, :, None]


def _join(strokes: Iterable[ArrayLike]) -> tuple[NDArray, NDArray]:
    """Return all points, fitted in the unit square about 0, and each stroke's count."""
    arrays = [np.asarray(stroke, np.float64) for stroke in strokes]
    drawn = [array for array in arrays if array.size]
    if not drawn or any(array.shape[1:] != (2,) for array in drawn):
        raise ValueError(
            "`strokes` must be arrays of shape (points, 2), with at least one point in "
            f"all. Received: shapes {[array.shape for array in arrays]}"
        )
    points = np.concatenate(drawn)
    low, high = points.min(0), points.max(0)
    if not np.isfinite([low, high]).all():
        raise ValueError(f"`strokes` must be finite. Received: from {low} to {high}")
    points = (points - (low + high) / 2) / ((high - low).max() or 1)
    return points, np.array([len(array) for array in drawn])


def _resample(
    points: NDArray, first: NDArray, last: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Cut each stroke, and each move between two, into equal pieces of about `_STEP`.

    Returns the pieces' midpoints, their vectors, whether the pen is down on each, and
    the strokes' lengths.
    """
    path = points[:, 0] + 1j * points[:, 1]
    arc = np.concatenate([[0], np.abs(path[1:] - path[:-1]).cumsum()])
    # Runs alternate: a stroke, the move to the next, a stroke, and so on.
    bounds = arc[np.column_stack([first, last]).ravel()]
    lengths = bounds[1:] - bounds[:-1]
    # The margin keeps rounding errors from adding a piece to an exact multiple.
    pieces = np.maximum(np.ceil(lengths / _STEP - 1e-4), 1).astype(int)
    edges = np.concatenate([[0], pieces.cumsum()])
    cuts = np.interp(np.interp(np.arange(edges[-1] + 1), edges, bounds), arc, path)
    ends = np.column_stack([cuts.real, cuts.imag])
    pen_down = np.repeat(np.arange(len(pieces)) % 2 == 0, pieces)
    return (ends[1:] + ends[:-1]) / 2, ends[1:] - ends[:-1], pen_down, lengths[::2]


def _decompose(moves: NDArray) -> NDArray:
    """Write each vector as a sum along the two compass directions on either side."""
    x, y = moves.T
    across, down = np.abs(x), np.abs(y)
    straight = np.where(across > down, np.where(x > 0, 0, 4), np.where(y > 0, 2, 6))
    diagonal = np.where(y > 0, np.where(x > 0, 1, 3), np.where(x > 0, 7, 5))
    planes = np.zeros((len(moves), 8))
    rows = np.arange(len(moves))
    planes[rows, straight] = np.abs(across - down)
    planes[rows, diagonal] = np.sqrt(2) * np.minimum(across, down)
    return planes
