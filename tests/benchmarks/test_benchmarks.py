import struct

import keras
import numpy as np

from benchmarks import handwriting, paired
from benchmarks.plain_ladder import PlainLadder


def test_a_reused_network_trains_as_a_fresh_one(rng):
    x, y = rng.normal(size=(40, 32)), np.arange(40) % 3

    def weights(**settings):
        return paired.Network("MLP", **settings).fit(x, y).model_.get_weights()

    fresh = weights(seed=1)
    assert not np.array_equal(weights(seed=2, weight=5, rate=0.003)[-3], fresh[-3])
    np.testing.assert_equal(weights(seed=1), fresh)


def test_the_plain_ladder_classifies_as_its_clean_path_does(rng):
    x = rng.normal(size=(50, 6)).astype("float32")
    model = PlainLadder((6, 5, 3), [1, 1, 1])
    for weight in model.gamma, *model.beta:
        weight.assign(rng.normal(size=weight.shape))
    expected = keras.ops.argmax(model.encode(x, noisy=False)[0], axis=1)
    np.testing.assert_array_equal(model.classify(x[:20], x), expected[:20])


def test_the_interval_is_students():
    assert paired.interval([1, 2, 3]) == "+2.0 [-0.5, +4.5]"


def test_pot_folders_are_split_by_writer_and_classes_chosen_by_code(tmp_path, rng):
    for writer in range(4):
        with (tmp_path / f"{1101 + writer}-c.pot").open("wb") as file:
            for low in 0xBF, 0xA2, 0xA1, 0xA3:
                points = [*rng.integers(0, 99, 12), -1, 0, -1, -1]
                file.write(struct.pack("<H4BH16h", 40, low, 0xB0, 0, 0, 1, *points))
    reduced, images, writers = handwriting.prepare(*handwriting.casia([tmp_path]))
    assert set(writers) == {"1101", "1102", "1103"}
    assert reduced[3].tolist() == ["阿", "啊", "埃"]
    assert (reduced[0].shape, images[2].shape) == ((9, 3), (3, 32, 32, 1))
