import numpy as np
import pytest

from dnnuo_tf.data.strokes import direction_features, strokes_to_image

CHARACTER = [np.array([(0, 0), (3, 50), (40, 45)]), np.array([(30, 10)])]


def planes(strokes):
    """Undo the square root, so that values add up as ink does."""
    return direction_features(strokes).reshape(8, 8, 8) ** 2


def shares(strokes):
    totals = planes(strokes).sum(axis=(1, 2))
    return totals / totals.sum()


@pytest.mark.parametrize("direction", range(8))
def test_a_compass_line_fills_one_plane(direction):
    angle = direction * np.pi / 4
    line = [(0, 0), (np.cos(angle), np.sin(angle))]
    np.testing.assert_allclose(shares([line]), np.eye(8)[direction], atol=1e-6)


def test_other_lines_split_by_the_parallelogram_rule():
    # The cross makes the ink as tall as it is wide, so that scaling keeps the angles.
    right, diagonal = shares([[(-2, -1), (2, 1)], [(1, -2), (-1, 2)]])[:2]
    assert diagonal / right == pytest.approx(np.sqrt(2), rel=1e-4)


def test_planes_are_laid_out_like_images():
    letter = planes([[(0, 0), (0, 9), (9, 9)]])
    assert letter[2].sum(axis=0).argmax() < 3
    assert letter[0].sum(axis=1).argmax() > 4


def test_a_move_between_strokes_counts_a_quarter():
    there_and_back = shares([[(0, 0), (9, 0)], [(0, 0), (9, 0)]])
    assert there_and_back[4] / there_and_back[0] == pytest.approx(0.25 / 2)


def test_position_size_speed_and_empty_strokes_do_not_matter():
    expected = direction_features(CHARACTER)
    assert (expected.shape, expected.dtype) == ((512,), np.float32)
    line, dot = CHARACTER
    slow = np.concatenate([np.linspace(line[0], line[1], 300), line[1:]])
    for strokes in (
        [(stroke * 1200 - 30000).astype(np.int16) for stroke in CHARACTER],
        [slow, dot.repeat(5, axis=0)],
        [[], line, np.empty((0, 2)), dot],
    ):
        np.testing.assert_allclose(direction_features(strokes), expected, atol=1e-6)


def test_a_dot_is_central_and_has_no_direction():
    dot = planes([[(5, 7)]])
    np.testing.assert_allclose(dot, np.broadcast_to(dot[0].T[::-1], dot.shape))
    assert dot[0, 3, 3] == dot.max() > 0


def test_characters_of_dots_keep_their_arrangement():
    colon = direction_features([[(0, 0)], [(0, 10)]])
    slanted = direction_features([[(0, 0)], [(1, 10)]])
    level = direction_features([[(0, 0)], [(10, 0)]])
    assert np.linalg.norm(colon - slanted) < np.linalg.norm(colon - level) / 2


def test_image_is_upright_centred_and_in_proportion():
    image = strokes_to_image([[(0, 0), (0, 10), (5, 10)]], 40)
    assert (image.shape, image.dtype) == ((40, 40, 1), np.uint8)
    rows, columns = np.nonzero(image[:, :, 0] > 127)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (3, 36, 11, 28)
    assert image[20, 12] == image[35, 20] == 255
    assert image[4, 20] == image[20, 28] == 0


@pytest.mark.parametrize("size", [16, 64])
def test_dots_are_drawn_and_not_joined(size):
    image = strokes_to_image([[(0, 0)], [(0, 10)]], size)
    assert image[: size // 4].any()
    assert image[-size // 4 :].any()
    assert not image[size // 4 : -size // 4].any()
    assert strokes_to_image([[(3, 3)]], size)[size // 2, size // 2] > 0


@pytest.mark.parametrize(
    "strokes", [[], [[]], [(0, 0), (1, 1)], [[(0, 0, 0)]], [[(0, 0), (np.nan, 1)]]]
)
def test_bad_strokes(strokes):
    with pytest.raises(ValueError, match=r"`strokes` must be.*Received"):
        direction_features(strokes)
    with pytest.raises(ValueError, match=r"`strokes` must be.*Received"):
        strokes_to_image(strokes, 32)


@pytest.mark.parametrize("size", [0, 2.5, (8, 8)])
def test_bad_size(size):
    with pytest.raises(ValueError, match="Received: size="):
        strokes_to_image(CHARACTER, size)
