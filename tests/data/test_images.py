import numpy as np
import pytest
from PIL import ExifTags, Image

from dnnuo_tf.data import limits
from dnnuo_tf.data.readers.folders import list_images
from dnnuo_tf.data.readers.images import ImageFiles, image_shape, read_image


def save(path, mode="L", size=(6, 4), colour=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)
    return path


def test_list_images(tmp_path):
    expected = {
        "007/b.JPG": "007",
        "007/deep/a.png": "007",
        "UnLabelled/c.png": None,
        "cat/d.bmp": "cat",
        "loose.png": None,
        "unlabeled/e.png": None,
    }
    for name in [*expected, "cat/._d.jpg", "__MACOSX/f.png", ".cache/g.png"]:
        save(tmp_path / name)
    (tmp_path / "cat/.DS_Store").touch()
    (tmp_path / "cat/Thumbs.db").touch()
    (tmp_path / "cat/loop").symlink_to(tmp_path)
    paths, labels = list_images(tmp_path)
    assert paths == [tmp_path / name for name in expected]
    assert labels == list(expected.values())


def test_a_folder_without_images(tmp_path):
    with pytest.raises(ValueError, match="no images"):
        list_images(tmp_path)


def test_image_shape(tmp_path):
    grey = save(tmp_path / "grey.png")
    deep = save(tmp_path / "deep.png", "I;16")
    photo = save(tmp_path / "photo.jpg", "RGB", (400, 300))
    assert image_shape([grey, deep]) == (4, 6, 1)
    assert image_shape([grey, photo, deep]) == (4, 6, 3)
    assert image_shape([photo, grey, photo]) == (48, 64, 3)
    assert image_shape([grey, photo] + [grey] * 200) == (4, 6, 3)
    assert image_shape([save(tmp_path / "line.png", size=(500, 1))]) == (1, 64, 1)
    assert image_shape([save(tmp_path / "a.gif", "P", colour=(9, 9, 9))])[2] == 1
    assert image_shape([save(tmp_path / "b.gif", "P", colour=(9, 0, 0))])[2] == 3


@pytest.mark.parametrize(
    ("name", "mode", "colour", "expected"),
    [
        ("a.png", "1", 1, [255, 255, 255]),
        ("a.png", "L", 70, [70, 70, 70]),
        ("a.png", "I;16", 100 * 257, [100, 100, 100]),
        ("a.tif", "F", 0.2, [51, 51, 51]),
        ("a.gif", "P", (10, 20, 30), [10, 20, 30]),
        ("a.png", "RGBA", (255, 0, 0, 51), [255, 204, 204]),
        ("a.png", "LA", (0, 0), [255, 255, 255]),
        ("a.jpg", "CMYK", (0, 255, 255, 0), [255, 0, 0]),
    ],
)
def test_modes(tmp_path, name, mode, colour, expected):
    path = save(tmp_path / name, mode, (40, 30), colour)
    image = read_image(path, (2, 3, 3))
    assert image.dtype == np.uint8
    np.testing.assert_array_equal(image, np.broadcast_to(expected, (2, 3, 3)))
    luma = np.dot(expected, [0.299, 0.587, 0.114])
    np.testing.assert_allclose(read_image(path, (1, 1, 1)), [[[luma]]], atol=1)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_rotation(tmp_path, suffix):
    pixels = np.zeros((16, 32), np.uint8)
    pixels[:, :16] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(pixels).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert image_shape([path]) == (32, 16, 1)
    upright = read_image(path, (32, 16, 1))[..., 0]
    np.testing.assert_allclose(upright, np.rot90(pixels, -1), atol=2)


def test_an_unreadable_image_is_named(tmp_path):
    Image.effect_noise((64, 64), 50).save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:900])
    (tmp_path / "text.png").write_text("not an image")
    for name in ["cut.jpg", "text.png", "absent.png"]:
        with pytest.raises(ValueError, match=f"{name}: unreadable image"):
            ImageFiles([tmp_path / name], (4, 4, 1))[:]


def test_too_many_pixels(tmp_path):
    # A header alone: the refusal must come before any decoding.
    (path := tmp_path / "huge.pgm").write_bytes(b"P5 100000 100000 255 ")
    with pytest.raises(ValueError, match=r"huge\.pgm: the image is over the limit"):
        image_shape([path])


def test_the_pixel_limit_does_not_rely_on_pillow(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_PIXELS", 23)
    with pytest.raises(ValueError, match="limit of 23 pixels"):
        read_image(save(tmp_path / "a.png"), (2, 2, 1))


def test_image_files_index_like_an_array(tmp_path):
    paths = [save(tmp_path / f"{i}.png", size=(3 + i, 5), colour=i) for i in range(4)]
    files = ImageFiles(paths, (2, 3, 1))
    array = np.tile(np.arange(4, dtype=np.uint8).reshape(4, 1, 1, 1), (1, 2, 3, 1))
    assert (len(files), files.shape, files.ndim) == (4, array.shape, 4)
    mask = np.array([True, False, False, True])
    for index in [np.s_[:], np.s_[::-2], np.s_[9:], np.array([3, 0, 3]), -1, [], mask]:
        np.testing.assert_array_equal(files[index], array[index], strict=True)
    with pytest.raises(IndexError):
        files[4]


def test_image_files_are_lazy_and_check_their_shape():
    assert ImageFiles(["absent.png"], (2, 2, 3)).shape == (1, 2, 2, 3)
    with pytest.raises(ValueError, match="1 or 3 channels"):
        ImageFiles([], (2, 2, 4))
