"""scikit-learn classifiers that need no tuning."""

import contextlib
from collections.abc import Collection
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from dnnuo_tf.data.labels import encode_labels, match_labels
from dnnuo_tf.inputs import Table
from dnnuo_tf.inputs.encoder import is_strings
from dnnuo_tf.reporting.bars import Bars, TrainingBar
from dnnuo_tf.reporting.report import render_report
from dnnuo_tf.training import Recipe, train_classifier
from dnnuo_tf.training.summary import Summary


def _one_a_row(y: Any) -> Any:
    """Checks labels as scikit-learn does, without turning `None` or -1 into text."""
    if y is None:
        raise ValueError("`fit` requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series):
        return y
    return column_or_1d(np.asarray(y, object) if isinstance(y, list) else y, warn=True)


class _Classifier(ClassifierMixin, BaseEstimator):
    _automatic: str

    def __init__(
        self,
        *,
        recipe: str | Recipe = "auto",
        weight: float | None = None,
        epochs: int | None = None,
        backbone: Any = "auto",
        small: bool = False,
        class_weight: Any = None,
        keep: Collection[Any] = (),
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.recipe = recipe
        self.weight = weight
        self.epochs = epochs
        self.backbone = backbone
        self.small = small
        self.class_weight = class_weight
        self.keep = keep
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains on all rows; a label of -1, `None`, NaN or `""` is none."""
        y = _one_a_row(y)
        X = self._check(X, reset=True)
        check_consistent_length(X, y)
        labels = encode_labels(y)
        with Bars().listening() if self.verbose else contextlib.nullcontext():
            self.classifier_ = train_classifier(
                X,
                labels,
                self._automatic if self.recipe == "auto" else self.recipe,
                adjust=self._adjust,
                epochs=self.epochs,
                backbone=self.backbone,
                small=self.small,
                keep=self.keep,
                class_weight=self.class_weight,
                sample_weight=sample_weight,
                seed=int(check_random_state(self.random_state).randint(1 << 30)),
                announce=self._announce,
                callbacks=lambda: [TrainingBar("Training")],
            )
        # Answers keep the type of the labels, as `1.0` and `True` do.
        first = [np.argmax(labels.numbers == i) for i in range(len(labels.classes))]
        given = np.array(np.asarray(y, object)[first].tolist())
        self.classes_ = given if given.dtype.kind in "bf" else np.array(labels.classes)
        findings = self.classifier_.findings
        assert findings is not None
        self.transduction_ = self.classes_[findings.transduction]
        self.label_doubt_, self.estimate_ = findings.label_doubt, findings.estimate
        self._rows = X
        return self

    def _adjust(self, recipe: Recipe) -> Recipe:
        return recipe if self.weight is None else recipe.with_weight(self.weight)

    def _announce(self, summary: Summary) -> None:
        self.summary_ = summary
        if self.verbose:
            print(summary)

    def _check(self, X: Any, reset: bool) -> Any:
        if is_strings(X):
            if reset:
                for name in "feature_names_in_", "n_features_in_":
                    self.__dict__.pop(name, None)
            return X
        is_table = not reset and isinstance(self.classifier_.encoder, Table)
        if isinstance(X, pd.DataFrame) and (reset or is_table):
            validate_data(self, X, reset=reset, skip_check_array=True)
            self._columns: Any = X.columns if reset else self._columns
            return X.set_axis(self._columns, axis=1)
        X = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=False if is_table else "csr",
            allow_nd=True,
            dtype=None if is_table else [np.float64, np.float32, np.float16, np.uint8],
            ensure_all_finite=False if is_table else "allow-nan",
        )
        return pd.DataFrame(X, columns=self._columns) if is_table else X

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
        check_is_fitted(self)
        numbers = match_labels(_one_a_row(y), self.classifier_.classes)
        check_consistent_length(X, numbers, sample_weight)
        weights = (numbers >= 0) * (
            1 if sample_weight is None else np.asarray(sample_weight)
        )
        right = self.predict_proba(X).argmax(axis=1) == numbers
        return float(np.average(right, weights=weights))

    def familiarity(self, X: Any) -> np.ndarray:
        """Returns from 0 to 1 how like the labelled classes each row is."""
        check_is_fitted(self)
        return self.classifier_.answer(self._check(X, reset=False))[1]

    def report(self) -> str:
        """Returns a page of HTML on how the fit went. It shows some training rows."""
        check_is_fitted(self)
        if self.classifier_.findings is None:
            raise ValueError(
                "A pickled estimator keeps no training row, and so no report."
            )
        return render_report(self.classifier_, self._rows)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not (self.__sklearn_is_fitted__() and self.classifier_.findings):
            return super()._repr_mimebundle_(**kwargs)
        page = render_report(self.classifier_, self._rows, whole_page=False)
        return {"text/plain": repr(self), "text/html": page}

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_rows"}

    def export(self, folder: Any) -> Any:
        """Adds a version to a model folder, and returns its path."""
        check_is_fitted(self)
        return self.classifier_.save(folder)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.input_tags.sparse = True
        return tags


class DNNUOClassifier(_Classifier):
    """A neural network that learns from unlabelled rows too, by DNNUO.

    `X` is an array, which may hold images; a sparse matrix; a DataFrame of any
    columns; or a list of texts or of image files. NaN in it is a missing value. It
    needs no scaling.

    Args:
        recipe: A recipe or its name. `"auto"` chooses the scaling, network,
            target and number of steps from the data.
        weight: Overrides the recipe's λ.
        epochs: Overrides the recipe's number of epochs.
        backbone: A pretrained encoder: a KerasHub preset, `"auto"`, `"none"`, or a
            Keras model that takes the raw rows, as for `train_classifier`.
        small: Whether a small network learns to take that encoder's place.
        class_weight: By class, a factor on its probability; or `"balanced"`, to answer
            as if all classes were equally frequent.
        keep: Names of columns, or an array's positions, to use although they look
            like identifiers.
        random_state: As everywhere in scikit-learn.
        verbose: 1 shows the summary and a progress bar.

    Attributes:
        classes_: The labels, sorted.
        transduction_: For each training row, its label or else the model's answer.
        label_doubt_: For each training row, from 0 to 1 how unlikely its label is,
            given all the others; NaN if it has none.
        estimate_: The accuracy on held-out labels, with its interval.
        summary_: What was understood of the data; `print` shows it.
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
