"""Classifiers that the benchmarks compare against and scikit-learn lacks."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.mixture import GaussianMixture
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class _DensityClassifier(ClassifierMixin, BaseEstimator):
    """Bayes' rule over a subclass's log p(x, class)."""

    classes_: NDArray

    def _log_joint(self, X: NDArray) -> NDArray:
        raise NotImplementedError

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Return each row's posterior over `classes_`."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return softmax(self._log_joint(rows), axis=1)

    def predict(self, X: ArrayLike) -> NDArray:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class MQDF(_DensityClassifier):
    """The modified quadratic discriminant function (MQDF2 of Kimura et al. 1987).

    Each class is a Gaussian that keeps its covariance's largest eigenvalues. One
    constant δ, shared by the classes, replaces the rest, which few rows estimate
    badly. Classes have equal priors.

    Args:
        n_components: The most eigenvalues that a class keeps. None is kept below δ, so
            a class may have fewer rows than this. 0 gives the nearest class mean.
        minor_variance: δ, as a fraction of the mean within-class variance of a feature.
    """

    def __init__(self, n_components: int = 10, minor_variance: float = 0.5) -> None:
        self.n_components = n_components
        self.minor_variance = minor_variance

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Estimate each class's mean and principal axes."""
        if self.n_components < 0 or self.minor_variance <= 0:
            raise ValueError(
                "`n_components` must be at least 0 and `minor_variance` above 0. "
                f"Received: {self.get_params()}"
            )
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        groups = [rows[labels == label] for label in self.classes_]
        self.means_ = np.array([group.mean(axis=0) for group in groups])
        # With one row a class there is no variance, and any δ predicts the same.
        variance = np.mean([group.var(axis=0) for group in groups]) or 1.0
        self.delta_ = self.minor_variance * variance
        self.axes_, self.variances_ = [], []
        for group, mean in zip(groups, self.means_, strict=True):
            _, singular, axes = np.linalg.svd(group - mean, full_matrices=False)
            variances = singular[: self.n_components] ** 2 / len(group)
            self.axes_.append(axes[: self.n_components])
            self.variances_.append(np.maximum(variances, self.delta_))
        return self

    def _log_joint(self, X: NDArray) -> NDArray:
        distances = []
        for mean, axes, variances in zip(
            self.means_, self.axes_, self.variances_, strict=True
        ):
            major = ((X - mean) @ axes.T) ** 2
            minor = ((X - mean) ** 2).sum(axis=1) - major.sum(axis=1)
            # Less the log-determinant of δI, which all classes share.
            volume = np.log(variances / self.delta_).sum()
            distances.append(major @ (1 / variances) + minor / self.delta_ + volume)
        return -0.5 * np.column_stack(distances)


class GaussianMixtureClassifier(_DensityClassifier):
    """One Gaussian mixture a class, which also learns from rows labelled -1.

    The mixtures are first fitted on the labelled rows. Then, until nothing changes,
    each unlabelled row joins its most probable class and the mixtures are fitted again
    (classification EM). Labelled rows keep their class, and alone set the priors.

    Args:
        n_components: Gaussians in each class, or fewer while it has fewer rows.
        covariance_type: As for scikit-learn's `GaussianMixture`.
        regularization: What is added to each covariance's diagonal, as a fraction of
            the mean variance of a feature. A few labelled rows need a large one.
        max_iter: The most times that the unlabelled rows are assigned. 0 ignores them.
        random_state: Seeds the mixtures' initialisation.
    """

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        regularization: float = 0.1,
        max_iter: int = 20,
        random_state: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.regularization = regularization
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the mixtures. `y` is -1 for an unlabelled row."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        unlabeled = labels == -1
        if unlabeled.all():
            raise ValueError("`y` must label at least one row. Received: only -1")
        check_classification_targets(labels[~unlabeled])
        assigned = np.full(len(rows), -1)
        self.classes_, assigned[~unlabeled], counts = np.unique(
            labels[~unlabeled], return_inverse=True, return_counts=True
        )
        self.priors_ = counts / counts.sum()

        self._fit_mixtures(rows, assigned)
        self.n_iter_ = 0
        while self.n_iter_ < self.max_iter:
            self.n_iter_ += 1
            guess = np.where(unlabeled, self._log_joint(rows).argmax(axis=1), assigned)
            if np.array_equal(guess, assigned):
                break
            assigned = guess
            self._fit_mixtures(rows, assigned)
        return self

    def _fit_mixtures(self, rows: NDArray, assigned: NDArray) -> None:
        ridge = self.regularization * (rows.var(axis=0).mean() or 1.0)
        self.mixtures_ = []
        for index in range(len(self.classes_)):
            group = rows[assigned == index]
            mixture = GaussianMixture(
                min(self.n_components, len(group)),
                covariance_type=self.covariance_type,
                reg_covar=ridge,
                random_state=self.random_state,
            )
            # It refuses a single row; the same row twice has the same fit.
            self.mixtures_.append(
                mixture.fit(group if len(group) > 1 else group[[0, 0]])
            )

    def _log_joint(self, X: NDArray) -> NDArray:
        densities = [mixture.score_samples(X) for mixture in self.mixtures_]
        return np.column_stack(densities) + np.log(self.priors_)
