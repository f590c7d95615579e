import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from dnnuo_tf.layers import LadderCombinator
from tests.helpers import array
from tests.reference import COMBINATORS


@pytest.mark.parametrize("kind", COMBINATORS)
@given(shape=st.lists(st.integers(1, 3), min_size=2, max_size=5))
def test_matches_the_formula_at_any_rank(kind, shape):
    rng = np.random.default_rng(0)
    z, u = rng.normal(size=(2, *shape))
    layer = LadderCombinator(kind)
    layer.build([z.shape, u.shape])
    a = rng.normal(size=layer.coefficients.shape)
    layer.set_weights([a])
    np.testing.assert_allclose(
        array(layer([z, u])), COMBINATORS[kind](a, z, u), atol=1e-4
    )


@pytest.mark.parametrize("kind", ["gaussian", "sigmoid", "additive"])
def test_initial_function(kind, rng):
    z, u = rng.normal(size=(2, 4, 3))
    expected = 0 * z if kind == "gaussian" else z + expit(z)
    np.testing.assert_allclose(
        array(LadderCombinator(kind)([z, u])), expected, atol=1e-6
    )


def test_bad_input():
    with pytest.raises(ValueError, match="kind"):
        LadderCombinator("linear")
    with pytest.raises(ValueError, match="same shape"):
        LadderCombinator()([np.ones((2, 3)), np.ones((2, 4))])
    with pytest.raises(ValueError, match="lateral, top_down"):
        LadderCombinator()(np.ones((2, 3)))
