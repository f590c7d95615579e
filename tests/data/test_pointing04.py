import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dnnuo_tf.data.datasets import pointing04
from dnnuo_tf.data.datasets.pointing04 import load_pointing04

PANS = list(range(-90, 91, 15))


def write_pose(folder, stem, shade):
    """A white surround, a centre of the given shade, and in it a red face."""
    pixels = np.full((288, 384, 3), 255, np.uint8)
    pixels[:, 84:300] = shade
    pixels[32:96, 96:128] = (200, 0, 0)
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(folder / f"{stem}.jpg", quality=95)
    (folder / f"{stem}.txt").write_text(f"{stem}.jpg\n\nFace\n112\n64\n32\n64\n")


def write_database(root, prefix="person"):
    for person in (1, 12):
        folder = root / f"{prefix.title()}{person:02}"
        for index, pan in enumerate(PANS):
            stem = f"{prefix}{person:02}1{40 + index}+0{pan:+}"
            write_pose(folder, stem, 10 * index + person)
        write_pose(folder, f"{prefix}{person:02}159+15+0", 0)
        write_pose(folder, f"{prefix}{person:02}246+0+0", 222)
    write_pose(root / "Front", f"{prefix}01146+0+0", 61)
    return root


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_database(tmp_path_factory.mktemp("faces"))


def test_poses_labels_and_split(folder):
    faces = load_pointing04(folder)
    assert (faces.images.shape, faces.images.dtype) == ((26, 48, 36, 1), np.uint8)
    assert faces.person.tolist() == [0] * 13 + [11] * 13
    assert faces.pan.tolist() == PANS * 2
    assert faces.train.tolist() == ([True] * 8 + [False] * 5) * 2


def test_centre_crop_leaves_out_the_surround(folder):
    bottom = load_pointing04(folder).images[:, -1, :, 0]
    shades = [[10 * index + person] * 36 for person in (1, 12) for index in range(13)]
    np.testing.assert_allclose(bottom, shades, atol=2)


def test_face_crop_in_colour(folder):
    images = load_pointing04(folder, crop="face", size=(8, 4), grey=False).images
    assert images.shape == (26, 8, 4, 3)
    np.testing.assert_allclose(images.reshape(-1, 3) - [200, 0, 0], 0, atol=8)


def test_second_series(folder):
    assert load_pointing04(folder, series=2).images[:, -1, 18, 0].tolist() == [222, 222]


def test_downloaded_archive_with_the_other_spelling(folder, tmp_path, monkeypatch):
    french = write_database(tmp_path / "french", "personne")
    archive = Path(shutil.make_archive(tmp_path / "faces", "gztar", french))
    monkeypatch.setenv("DNNUO_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(pointing04, "_URL", archive.as_uri())
    with pytest.raises(OSError, match="must have SHA-256") as error:
        load_pointing04()
    monkeypatch.setattr(pointing04, "_IMAGES_SHA256", str(error.value)[-64:])
    np.testing.assert_array_equal(
        load_pointing04(crop="face").images, load_pointing04(folder, crop="face").images
    )
    assert (tmp_path / "cache" / "pointing04.tar.gz").exists()

    archive.write_bytes(archive.read_bytes()[:2000])
    with pytest.raises(ValueError, match="intact tar archive"):
        load_pointing04(archive)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("crop", "center"),
        ("series", 3),
        ("size", 48),
        ("size", (0, 4)),
        ("size", (1.5, 4)),
    ],
)
def test_bad_arguments(folder, name, value):
    with pytest.raises(ValueError, match=f"Received: {name}="):
        load_pointing04(folder, **{name: value})


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(ValueError, match="which has none"):
        load_pointing04(tmp_path)
    write_pose(tmp_path, "person03146+0+0", 0)
    (tmp_path / "person03146+0+0.txt").unlink()
    assert load_pointing04(tmp_path).person.tolist() == [2]
    with pytest.raises(ValueError, match=r"needs a \.txt file.*person 3"):
        load_pointing04(tmp_path, crop="face")
    (tmp_path / "person03146+0+0.jpg").write_bytes(b"not a picture")
    with pytest.raises(ValueError, match=r"person 3.*is damaged"):
        load_pointing04(tmp_path)
