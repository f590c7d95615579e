import numpy as np
import pytest

import dnnuo_tf as dn
from tests.helpers import CLASSIFIERS, MODELS, blobs, fit

X, Y, TRUTH = blobs()


@pytest.fixture(scope="module")
def ladder():
    model = CLASSIFIERS["ladder"]()
    fit(model, X, Y, epochs=2, validation_data=(X, Y))
    return model


def test_loss_terms(ladder, tmp_path):
    figure, logs = dn.plots.loss_terms(ladder.history), ladder.history.history
    curves = {
        ax.get_title(): [list(line.get_ydata()) for line in ax.lines]
        for ax in figure.axes
    }
    assert curves["loss"] == [logs["loss"], logs["val_loss"]]
    assert curves["denoising_1"] == [logs["denoising_1"]]
    figure.savefig(tmp_path / "f.png")


def test_error_by_labels_shows_medians():
    figure = dn.plots.error_by_labels({"a": {100: [1, 2, 9], 10: 20}})
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[10, 20], [100, 2]]


def test_feature_map(ladder):
    for model, layer in (ladder, 1), (CLASSIFIERS["dnnuo"](), None):
        groups = dn.plots.feature_map(model, X, Y, layer).axes[0].collections
        assert [len(group.get_offsets()) for group in groups] == [36, 4, 4, 4]


def test_target_components_are_the_principal_axes(ladder):
    figure = dn.plots.target_components(ladder.target, X, shape=(2, 3))
    shown = figure.axes[0].images[0].get_array().ravel()
    assert np.corrcoef(shown, ladder.target.components.numpy()[:, 0])[0, 1] > 0.999


def test_denoising(ladder):
    autoencoder = MODELS["autoencoder"]()
    fit(autoencoder, X)
    for model in ladder, autoencoder:
        axes = dn.plots.denoising(model, X, 2, (2, 3)).axes
        assert [ax.get_ylabel() for ax in axes[::2]] == [
            "clean",
            "corrupted",
            "denoised",
        ]
    with pytest.raises(ValueError, match="shape"):
        dn.plots.denoising(ladder, X)


def test_combinator():
    layer = dn.layers.LadderCombinator("sigmoid")
    layer.build([(None, 3)] * 2)
    z, estimate = dn.plots.combinator(layer).axes[0].lines[0].get_data()
    np.testing.assert_allclose(estimate, z + 1 / (1 + np.exp(-z)), atol=1e-5)


def test_confusion_matrix_leaves_out_unlabelled_rows_and_keeps_text(tmp_path):
    figure = dn.plots.confusion_matrix(
        ["$a_$", "b", "b", None], ["$a_$", "$a_$", "b", "b"]
    )
    assert figure.axes[0].images[0].get_array().tolist() == [[1, 0], [1, 1]]
    figure.savefig(tmp_path / "f.png")


def test_feature_map_takes_labels_as_the_readers_give_them(ladder):
    y = np.array([0, 1, 2, None])[Y]
    groups = dn.plots.feature_map(ladder, X, y).axes[0].collections
    assert [group.get_label() for group in groups] == ["unlabelled", "0", "1", "2"]
