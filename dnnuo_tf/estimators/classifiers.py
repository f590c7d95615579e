"""scikit-learn classifiers that need no tuning."""

import numbers
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dnnuo_tf.layers import arguments
from dnnuo_tf.training import Recipe, train_classifier


def is_labeled(y: Any) -> np.ndarray:
    """Marks the rows whose label is not -1, `None` or NaN."""
    labels = pd.Series(np.asarray(y, object).ravel())
    # NumPy turns -1 and NaN into text when it puts them in an array of strings.
    return ~(labels.isna() | labels.isin([-1, "-1", "nan"])).to_numpy()


def _known_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mask of labelled rows, and their labels in a plain dtype."""
    if isinstance(y, pd.Series | list) and pd.isna(y).any():
        y = np.asarray(y, object)
    y = column_or_1d(y, warn=True)
    labeled = is_labeled(y)
    known = y[labeled]
    if known.dtype == object and all(
        isinstance(v, numbers.Number | np.bool_) for v in known
    ):
        known = np.array(known.tolist())
    return labeled, known


class _Classifier(ClassifierMixin, BaseEstimator):
    _automatic: str

    def __init__(
        self,
        *,
        recipe: str | Recipe = "auto",
        weight: float | None = None,
        epochs: int | None = None,
        backbone: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.recipe = recipe
        self.weight = weight
        self.epochs = epochs
        self.backbone = backbone
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Trains on all rows; -1, `None` or NaN in `y` marks an unlabelled one."""
        if y is None:
            raise ValueError("`fit` requires y to be passed, but the target y is None.")
        X = self._check(X, reset=True)
        labeled, known = _known_labels(y)
        check_consistent_length(X, labeled)
        check_classification_targets(known)
        self.classes_, codes = np.unique(known, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                f"Training needs two classes or more. Found {len(self.classes_)} "
                "class(es); -1 marks an unlabelled row, so write ±1 as 0 and 1."
            )
        names = self.classes_.tolist()
        if self.classes_.dtype.kind == "f":
            names = [int(name) for name in names]
        labels = np.full(len(labeled), None)
        labels[labeled] = np.array(names, object)[codes]
        self.classifier_ = train_classifier(
            X,
            labels,
            self._automatic if self.recipe == "auto" else self.recipe,
            adjust=self._adjust,
            epochs=self.epochs,
            backbone=self.backbone,
            seed=int(check_random_state(self.random_state).randint(1 << 30)),
            verbose=self.verbose,
        )
        return self

    def _adjust(self, recipe: Recipe) -> Recipe:
        if self.weight is None:
            return recipe
        return recipe.with_weight(arguments.non_negative("weight", self.weight))

    def _check(self, X: Any, reset: bool) -> Any:
        schema: Any = None if reset else self.classifier_.schema
        if isinstance(X, pd.DataFrame) and (reset or schema):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X if reset else X.set_axis(list(schema.columns), axis=1)
        X = validate_data(
            self,
            X,
            reset=reset,
            allow_nd=True,
            dtype=[np.float32, np.uint8],
            ensure_all_finite="allow-nan",
        )
        return pd.DataFrame(X, columns=list(schema.columns)) if schema else X

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns each row's probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        probabilities = self.classifier_.predict_proba(self._check(X, reset=False))
        probabilities = probabilities.astype(float)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Returns each row's likeliest class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy on the labelled rows."""
        labeled, known = _known_labels(y)
        check_consistent_length(X, labeled, sample_weight)
        if not labeled.any():
            raise ValueError("`score` needs at least one labelled row.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return float(
            accuracy_score(known, self.predict(X)[labeled], sample_weight=weights)
        )

    def export(self, folder: Any) -> Any:
        """Adds a version to a model folder, and returns its path."""
        check_is_fitted(self)
        return self.classifier_.save(folder)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


class DNNUOClassifier(_Classifier):
    """A neural network that learns from unlabelled rows too, by DNNUO.

    `X` is an array, which may hold images, or a DataFrame, which may hold
    text columns. NaN in it is a missing value. It needs no scaling.

    Args:
        recipe: A recipe or its name. `"auto"` chooses the scaling, network,
            target and number of steps from the data.
        weight: Overrides the recipe's λ.
        epochs: Overrides the recipe's number of epochs.
        backbone: A pretrained Keras model that takes the raw rows. A head is
            trained on its outputs. If it has trainable weights, a copy of it
            is then fine-tuned.
        random_state: As everywhere in scikit-learn.
        verbose: 1 shows a progress bar.

    Attributes:
        classes_: The labels, sorted.
        classifier_: The trained `dnnuo_tf.serving.Classifier`.

    Example:

    >>> X, y = [[0.0], [0.1], [0.9], [1.0]], ["low", None, None, "high"]
    >>> DNNUOClassifier(random_state=0).fit(X, y).predict([[0.05]]).tolist()
    ['low']
    """

    _automatic = "auto"


class LadderClassifier(_Classifier):
    """A Ladder network that learns from unlabelled rows too.

    It takes the same data and arguments as `DNNUOClassifier`, except that
    `weight` multiplies the recipe's denoising weights.
    """

    _automatic = "ladder-auto"
