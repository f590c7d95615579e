"""Image files, decoded a batch at a time."""

import contextlib
import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dnnuo_tf.data import limits

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".pbm", ".pgm", ".ppm", ".pnm", ".avif"),
    # Pillow cannot read these. Listing them gets a phone's photographs named as
    # unreadable instead of silently left out.
    *(".heic", ".heif"),
)
# Pillow goes by content, and some of its other formats run an external program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_LONGEST_SIDE = 64
_SAMPLE_SIZE = 101


def image_shape(
    paths: Sequence[str | Path], longest: int = _LONGEST_SIDE
) -> tuple[int, int, int]:
    """Chooses the `(height, width, channels)` at which to train on these images.

    The size is the median of an evenly spaced sample, scaled down until its longer
    side is at most `longest`. There is one channel if every image is grey, else three.
    """
    if not len(paths):
        raise ValueError("`paths` must name at least one image. Received none.")
    sample = paths[:: -(-len(paths) // _SAMPLE_SIZE)]
    sizes = zip(*map(_upright_size, sample), strict=True)
    width, height = map(statistics.median_low, sizes)
    scale = min(1, longest / max(height, width))
    # The sample comes first, since it nearly always settles that there is colour.
    grey = all(map(_is_grey, sample)) and all(map(_is_grey, paths))
    return max(1, round(height * scale)), max(1, round(width * scale)), 1 if grey else 3


def read_image(path: str | Path, shape: Sequence[int]) -> np.ndarray:
    """Reads an image as a viewer shows it: upright, and on white where transparent.

    Args:
        path: The file.
        shape: `(height, width, channels)`, with 1 or 3 channels. The image is
            stretched to it.

    Returns:
        A uint8 array of that shape.

    Raises:
        ValueError: If the image is unreadable or too large. The message names it.
    """
    height, width, channels = _checked_shape(shape)
    with _open(path) as file:
        # A JPEG decodes much faster at a fraction of its size. The request is
        # square because the image may be about to turn on its side.
        file.draft(None, (2 * max(height, width),) * 2)
        ImageOps.exif_transpose(file, in_place=True)
        image = _flatten(file).convert("L" if channels == 1 else "RGB")
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.array(image).reshape(height, width, channels)


class ImageFiles:
    """Image files that index like a uint8 array, and are decoded only when indexed.

    Nothing is cached, so the images may be larger than memory.

    Args:
        paths: The files.
        shape: `(height, width, channels)` of each image, as for `read_image`.

    Example:

    ```python
    paths, labels = list_images("photos")
    images = ImageFiles(paths, image_shape(paths))
    batch = images[np.array([7, 0, 3])]
    ```
    """

    dtype = np.dtype(np.uint8)
    ndim = 4

    def __init__(self, paths: Sequence[str | Path], shape: Sequence[int]) -> None:
        self.paths = [Path(path) for path in paths]
        self.shape = (len(self.paths), *_checked_shape(shape))

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, index: np.ndarray) -> ImageFiles:
        """Returns some of the files, still undecoded."""
        return ImageFiles([self.paths[row] for row in index], self.shape[1:])

    def __getitem__(
        self, index: int | slice | Sequence[int] | np.ndarray
    ) -> np.ndarray:
        if isinstance(index, slice):
            rows = np.arange(*index.indices(len(self)))
        else:
            rows = np.asarray(index)
        if rows.dtype == bool:
            rows = np.arange(len(self))[rows]
        paths = [self.paths[row] for row in rows.flat]
        shape = self.shape[1:]
        images = np.empty((len(paths), *shape), self.dtype)
        # Pillow releases the interpreter lock while it decodes and resizes.
        with ThreadPoolExecutor() as pool:
            for i, image in enumerate(pool.map(lambda p: read_image(p, shape), paths)):
                images[i] = image
        return images.reshape(*rows.shape, *shape)


def _checked_shape(shape: Sequence[int]) -> tuple[int, int, int]:
    if len(shape) != 3 or min(shape) < 1 or shape[2] not in (1, 3):
        raise ValueError(
            "An image shape must be (height, width, channels) with 1 or 3 channels. "
            f"Received: shape={tuple(shape)}"
        )
    return int(shape[0]), int(shape[1]), int(shape[2])


@contextlib.contextmanager
def _open(path: str | Path) -> Iterator[Image.Image]:
    """Opens an image's header, and names the file in any failure to read it."""
    try:
        # Given a path, Pillow maps the file to memory and scrambles a rotated TIFF.
        with Path(path).open("rb") as file, Image.open(file, "r", _FORMATS) as image:
            if image.width * image.height > limits.MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise ValueError(
            f"{path}: the image is over the limit of "
            f"{limits.MAX_IMAGE_PIXELS:,} pixels."
        ) from None
    except Image.UnidentifiedImageError:
        raise ValueError(
            f"{path}: unreadable image (damaged, or none of {', '.join(_FORMATS)})."
        ) from None
    except Exception as error:
        # Pillow's decoders have no common error type for a damaged file.
        raise ValueError(f"{path}: unreadable image ({error}).") from error


def _upright_size(path: str | Path) -> tuple[int, int]:
    with _open(path) as image:
        # Pillow already reports a TIFF's size upright.
        if image.format != "TIFF" and (
            image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        ):
            return image.height, image.width
        return image.size


def _is_grey(path: str | Path) -> bool:
    with _open(path) as image:
        if image.mode in ("P", "PA"):
            palette = image.getpalette() or []
            return palette[0::3] == palette[1::3] == palette[2::3]
        return Image.getmodebase(image.mode) == "L"


def _flatten(image: Image.Image) -> Image.Image:
    """Brings an image to 8 bits a channel, without transparency."""
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit image white.
        pixels = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" else 1 if pixels.max() <= 1 else 255
        pixels = np.rint(pixels * (255 / white)).clip(0, 255)
        return Image.fromarray(pixels.astype(np.uint8))
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(background, image.convert("RGBA"))
    return image
