import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from dnnuo_tf.data.readers.images import read_image
from dnnuo_tf.inputs.image_bytes import decode_images

RAMP = np.dstack(
    [*np.mgrid[:90, :70] * 2, np.full((90, 70), 40), np.mgrid[:90, :70][0] + 160]
)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_served_graph_reads_a_file_as_training_does(channels, tmp_path):
    image, paths = Image.fromarray(RAMP.astype("uint8")), []
    for mode in "RGBA", "RGB", "L", "P", "LA":
        paths.append(tmp_path / f"{mode}.png")
        image.convert(mode).save(paths[-1])
    for turn in range(1, 9):
        exif = Image.Exif()
        exif[274], exif.endian = turn, "<>"[turn % 2]
        paths.append(tmp_path / f"{turn}.jpg")
        image.convert("L" if turn == 1 else "RGB").save(paths[-1], exif=exif)
    shape = (40, 30, channels)
    served = decode_images(tf.constant([path.read_bytes() for path in paths]), shape)
    for path, found in zip(paths, served.numpy(), strict=True):
        assert np.abs(found - read_image(path, shape)).max() <= 2, path.name
