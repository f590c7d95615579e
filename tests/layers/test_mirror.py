import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import layers

from dnnuo_tf.layers import Mirror
from tests.helpers import array


@given(
    size=st.integers(7, 10),
    kernel=st.integers(1, 4),
    step=st.sampled_from([(1, 1), (2, 1), (3, 1), (1, 2)]),
    kind=st.sampled_from(
        [(1, "valid"), (1, "same"), (1, "causal"), (2, "valid"), (2, "same")]
    ),
)
def test_a_tied_convolution_is_the_exact_adjoint(size, kernel, step, kind):
    rng, (rank, padding) = np.random.default_rng(0), kind
    layer = (layers.Conv1D, layers.Conv2D)[rank - 1](
        3, kernel, step[0], padding, dilation_rate=step[1], use_bias=False
    )
    x = rng.normal(size=(2, *(size, 8)[:rank], 2)).astype("float32")
    forward = array(layer(x))
    y = rng.normal(size=forward.shape).astype("float32")
    back = array(Mirror(layer, x.shape[1:], tied=True)(y, kernel=layer.kernel))
    assert np.sum(back * x) == pytest.approx(np.sum(forward * y), abs=1e-3)


@pytest.mark.parametrize(
    ("layer", "pooled", "expected"),
    [
        (layers.MaxPooling1D(2), [1, 2], [1, 1, 2, 2, 0]),
        (layers.AveragePooling1D(2, padding="same"), [1, 2, 3], [1, 1, 2, 2, 3]),
        (layers.GlobalAveragePooling1D(keepdims=True), [7], [7] * 5),
        (layers.ZeroPadding1D((2, 1)), range(8), range(2, 7)),
    ],
)
def test_pooling_and_padding(layer, pooled, expected):
    back = Mirror(layer, (5, 1))(np.array(pooled, "float32").reshape(1, -1, 1))
    np.testing.assert_array_equal(array(back).ravel(), expected)
