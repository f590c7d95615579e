"""The Pointing'04 head pose images, as a face recognition task across poses."""

import hashlib
import io
import re
import tarfile
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dnnuo_tf.data.datasets.cache import StrPath, download, locate

_URL = "http://crowley-coutaz.fr/HeadPoseDataSet/HeadPoseImageDatabase.tar.gz"
# Person, series, index, tilt 0, pan. Indices 40 to 52 are the tilt-0 poses; asking for
# them keeps out the extra frontal images that some copies hold.
_NAME = r"person(?:ne)?(\d\d){series}(?:4\d|5[0-2])[+-]0([+-]\d+)\.(jpg|txt)"
_LAST_TRAINING_PAN = 15
# Of the images that are read. Copies of the archive differ in what else they hold.
_IMAGES_SHA256 = "d32d82a5dddb500fbd5dad1688821ec938eba8e7505f6780d5de29a44c47b77b"


@dataclass(frozen=True, eq=False)
class Faces:
    """Face images, ordered by person and then by pan.

    Attributes:
        images: uint8, of shape `(n, height, width, channels)`.
        person: The class label, 0 to 14: the number in the file's name, less one.
        pan: The head's horizontal angle in degrees, -90 to 90 in steps of 15.
    """

    images: NDArray[np.uint8]
    person: NDArray[np.int64]
    pan: NDArray[np.int64]

    @property
    def train(self) -> NDArray[np.bool_]:
        """Mask of the training poses, pan -90 to 15. The others are the test set."""
        return self.pan <= _LAST_TRAINING_PAN


def load_pointing04(
    path: StrPath | None = None,
    *,
    crop: Literal["centre", "face"] = "centre",
    series: int = 1,
    size: tuple[int, int] = (48, 36),
    grey: bool = True,
) -> Faces:
    """Load the tilt-0 poses of Pointing'04: 15 people at 13 pan angles.

    The images are © 2004 INRIA, free for any purpose if you cite Gourier, Hall and
    Crowley, "Estimating Face Orientation from Robust Detection of Salient Facial
    Features", Pointing 2004.

    Args:
        path: The tar archive or a folder, with files named `person…` or `personne…`.
            By default `pointing04.tar.gz` in the cache folder, downloaded if it is
            missing.
        crop: `"centre"` keeps the middle of the picture, 288 high and 216 wide, where
            clothes and background give the person away. `"face"` keeps the annotated
            box, which makes a much harder task.
        series: Which of each person's two sittings to load, 1 or 2.
        size: The `(height, width)` that the crop is resized to.
        grey: Whether to return one channel rather than RGB.

    Returns:
        195 `Faces`, of which the mask `train` selects 120.

    Example:
        >>> faces = load_pointing04(crop="face")  # doctest: +SKIP
        >>> faces.images[faces.train].shape  # doctest: +SKIP
        (120, 48, 36, 1)
    """
    if crop not in ("centre", "face"):
        raise ValueError(f"`crop` must be 'centre' or 'face'. Received: crop={crop!r}")
    if series not in (1, 2):
        raise ValueError(f"`series` must be 1 or 2. Received: series={series!r}")
    if np.shape(size) != (2,) or np.array(size).dtype.kind not in "iu" or min(size) < 1:
        raise ValueError(
            "`size` must be two positive integers, (height, width). "
            f"Received: size={size!r}"
        )
    source = locate(
        path, "pointing04.tar.gz", partial(download, _URL, check=_check_digest)
    )
    files = _read_files(source, re.compile(_NAME.format(series=series)))
    poses = sorted((person, pan) for person, pan, kind in files if kind == "jpg")
    if not poses:
        raise ValueError(
            f"`path` must hold images named like person01{series}46+0+0.jpg. "
            f"Received: {source}, which has none"
        )

    images = []
    for person, pan in poses:
        where = f"person {person}, series {series}, pan {pan:+} in {source}"
        try:
            picture = Image.open(io.BytesIO(files[person, pan, "jpg"]))
            image = picture.convert("L" if grey else "RGB")
        except OSError as error:
            raise ValueError(f"The image of {where} is damaged: {error}") from error
        if crop == "face":
            x, y, width, height = _face_box(files.get((person, pan, "txt"), b""), where)
        else:
            x, y = image.width / 2, image.height / 2
            width, height = image.height * 3 / 4, image.height
        image = image.crop(
            (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        )
        image = image.resize((size[1], size[0]), Image.Resampling.BILINEAR)
        images.append(np.atleast_3d(np.asarray(image)))
    people, pans = np.array(poses, np.int64).T
    return Faces(np.stack(images), people - 1, pans)


def _check_digest(archive: Path) -> None:
    digest = hashlib.sha256()
    for series in 1, 2:
        files = _read_files(archive, re.compile(_NAME.format(series=series)))
        digest.update(b"".join(files[key] for key in sorted(files) if key[2] == "jpg"))
    if (found := digest.hexdigest()) != _IMAGES_SHA256:
        raise ValueError(
            f"its images must have SHA-256 {_IMAGES_SHA256}. Received: {found}"
        )


def _read_files(
    source: Path, name: re.Pattern[str]
) -> dict[tuple[int, int, str], bytes]:
    """Map `(person, pan, extension)` to the contents of each file that matches."""
    found = []
    if source.is_dir():
        for file in sorted(source.rglob("person*")):
            if match := name.fullmatch(file.name):
                found.append((match, file.read_bytes()))
    else:
        try:
            with tarfile.open(source) as archive:
                for member in archive:
                    match = name.fullmatch(member.name.rpartition("/")[2])
                    if match and (stream := archive.extractfile(member)):
                        found.append((match, stream.read()))
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise ValueError(
                f"`path` must be a folder or an intact tar archive. Received: {source}"
            ) from error
    return {(int(match[1]), int(match[2]), match[3]): data for match, data in found}


def _face_box(annotation: bytes, where: str) -> list[float]:
    """Return the face's centre x, centre y, width and height."""
    box = [float(word) for word in annotation.split()[-4:] if word.isdigit()]
    if len(box) != 4 or min(box[2:]) == 0:
        raise ValueError(
            "`crop='face'` needs a .txt file beside each image that ends in the face's "
            f"centre x, centre y, width and height. "
            f"Received: {annotation!r} for {where}"
        )
    return box
