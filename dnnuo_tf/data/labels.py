"""Labels: the one place that knows what "unlabelled" looks like."""

import dataclasses
import numbers
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd

from dnnuo_tf.data import limits
from dnnuo_tf.data.messages import DataWarning, spell
from dnnuo_tf.layers import arguments

UNLABELED = -1

_NO_LABEL = re.compile(r"(?i)|nan|(un|no[nt]?[ _-]?)label+(s|ed)?([ _-](data|images))?")
_MINUS_ONE = re.compile(r"[-−]1([.,]0*)?")
# Marks of a gap that are also, rarely, a class; and words that often are one.
_MARK = re.compile(r"(?i)#?n/?a|<na>|null|\?+|-+|\.")
_VAGUE = re.compile(r"(?i)none|unknown|unsorted|unclassified|missing|todo|tbd")
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:[.,]0{1,2}|\.0{4,})?")
_LOSSES_OF_QUANTITIES = "squared|absolute|huber|cosh|poisson|hinge|^m[sa][lp]?e$"


def _key(label: Any) -> str:
    """Spells a label so that `1`, `"1.0"` and `"1"` are equal, but not `"001"`."""
    if isinstance(label, numbers.Real | np.bool_) and label % 1 == 0:  # type: ignore[operator]
        return str(int(label))  # type: ignore[arg-type]
    text = str(label)
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else {"true": "1", "false": "0"}.get(text.lower(), text)


def means_unlabeled(label: Any) -> bool:
    """Whether a label, or a folder's name, says that there is no label."""
    if isinstance(label, str):
        return bool(_NO_LABEL.fullmatch(label.strip()) or _MINUS_ONE.fullmatch(label))
    return bool(pd.isna(label) or label == UNLABELED)


def refuse_minus_one(labels: Any, where: str) -> None:
    """In a file of text, which can leave a label empty, -1 may well be a class."""
    if any(_MINUS_ONE.fullmatch(label) for label in set(labels)):
        raise ValueError(
            f"{where} holds -1, which may be a class or mean unlabelled; empty "
            "those cells if they are unlabelled, or else rename the class."
        )


def read_labels(y: Any) -> np.ndarray:
    """Returns an object array of one plain label a row, `None` if it has none."""
    if isinstance(y, pd.Series) and y.hasnans:
        y = y.astype(object)
    y = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if y.ndim == 2:
        y = y[:, 0] if y.shape[1] == 1 else _from_one_hot(y.astype(float))
    if y.ndim != 1:
        raise ValueError(f"There must be one label a row. Received: shape {y.shape}")
    if y.dtype.kind == "u" and (top := np.iinfo(y.dtype).max) in y and top - 1 not in y:
        raise ValueError(
            f"The labels hold {top}, which is what -1 becomes in {y.dtype}. Convert "
            "them with `astype(int)`, and then write -1 in the unlabelled rows."
        )
    codes, found = pd.factorize(y)
    return np.array([*map(_plain, found), None], object)[codes]


def _plain(label: Any) -> Any:
    label = label.decode() if isinstance(label, bytes) else label
    label = label.item() if isinstance(label, np.generic) else label
    if means_unlabeled(label):
        return None
    if not isinstance(label, float):
        return label if isinstance(label, int) else str(label)
    if not label.is_integer():
        raise ValueError(
            f"Classes are texts or whole numbers, not continuous values. "
            f"Received: {label}"
        )
    return int(label)


def _from_one_hot(y: np.ndarray) -> np.ndarray:
    labeled = LabelRule(one_hot=True).has_label(y)
    if not (np.isin(y[labeled], (0, 1)).all() and (y[labeled].sum(axis=1) == 1).all()):
        raise ValueError(
            "There must be one class a row, but some rows of labels are not one-hot."
        )
    return np.where(labeled, y.argmax(axis=1), UNLABELED)


@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
    """Labels as class numbers.

    Attributes:
        classes: The classes, sorted.
        numbers: Each row's place in `classes`, or -1.
    """

    classes: list[Any]
    numbers: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.numbers[self.numbers >= 0], minlength=len(self.classes))

    def weighted(self, sample_weight: Any) -> tuple[Labels, np.ndarray | None]:
        """Returns the labels less those of weight 0, and weights that average 1."""
        if sample_weight is None:
            return self, None
        weights = np.asarray(sample_weight, float)
        if weights.shape != self.numbers.shape or not np.all(
            (weights >= 0) & (weights < np.inf)
        ):
            raise ValueError(
                "`sample_weight` must be one finite number a row, 0 or more."
            )
        kept = Labels(self.classes, np.where(weights > 0, self.numbers, UNLABELED))
        if np.count_nonzero(kept.counts) < 2:
            raise ValueError(
                "`sample_weight` is zero for all labels, or for all but one class."
            )
        labeled = kept.numbers >= 0
        return kept, np.where(labeled, weights / weights[labeled].mean(), 1).astype(
            "float32"
        )

    def class_weights(self, class_weight: Any, shares: np.ndarray) -> np.ndarray:
        """Returns a factor for each class, from a mapping or from `"balanced"`."""
        factors = np.ones(len(self.classes))
        if class_weight == "balanced":
            return factors / shares
        places = _numbered(np.array([*(class_weight or ())], object), self.classes)
        if isinstance(class_weight, str) or (places == len(factors)).any():
            raise ValueError(
                f'`class_weight` must be "balanced", or a mapping from '
                f"{spell(self.classes)}. "
                f"Received: class_weight={class_weight!r}"
            )
        factors[places] = [
            arguments.non_negative("class_weight", w)
            for w in (class_weight or {}).values()
        ]
        return factors


def encode_labels(y: Any) -> Labels:
    """Finds the classes in training labels, which need at least two."""
    if isinstance(y, Labels):
        return y
    labels = read_labels(y)
    counts = Counter(labels)
    unlabeled = counts.pop(None, 0)
    _refuse_ambiguous(counts, unlabeled, counts.total())
    if len(counts) > limits.MAX_CLASSES:
        raise ValueError(
            f"There are {len(counts):,} classes, over the limit of "
            f"{limits.MAX_CLASSES:,}; is the label an identifier or a measurement?"
        )
    # Of several spellings, the commonest names the class.
    names = {_key(label): label for label, _ in reversed(counts.most_common())}
    if any(isinstance(name, str) for name in names.values()):
        whole = all(_WHOLE.fullmatch(str(name)) for name in names.values())
        names = {key: key if whole else str(name) for key, name in names.items()}
    classes = sorted(names.values())
    if len(classes) < 2:
        found = f"one class, {classes[0]!r}" if classes else "no labels"
        hint = "; -1 marks an unlabelled row, so write ±1 as 0 and 1" * (classes == [1])
        raise ValueError(
            f"Training needs labels of two classes or more. Found {found}{hint}."
        )
    return Labels(classes, _numbered(labels, classes))


def _refuse_ambiguous(counts: Counter, unlabeled: int, labeled: int) -> None:
    for label, count in counts.items():
        others = labeled - count
        if _MARK.fullmatch(str(label)):
            ambiguous = not unlabeled or count > max(2 * others, 3)
        else:
            ambiguous = (
                bool(_VAGUE.fullmatch(str(label))) and count > others + unlabeled
            )
        if ambiguous:
            raise ValueError(
                f"{count:,} rows have the label {label!r}, which may be a class "
                f"or mean unlabelled. If they have no label, leave it empty (a "
                f"folder of images: call it `unlabeled`); or else rename the class."
            )


def _numbered(labels: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
    """A label of no class gets the number after the last class's."""
    places = {_key(name): place for place, name in enumerate(classes)}
    codes, found = pd.factorize(labels)
    known = [places.get(_key(label), len(classes)) for label in found]
    return np.array([*known, UNLABELED])[codes]


def match_labels(y: Any, classes: Sequence[Any]) -> np.ndarray:
    """Numbers test labels by a model's classes, with -1 for an unlabelled row.

    A class that the model does not know gets the number `len(classes)`, which no
    prediction equals. Labels that only look misspelled are an error.
    """
    labels = read_labels(y)
    found = _numbered(labels, classes)
    strangers = Counter(labels[found == len(classes)])
    _refuse_ambiguous(strangers, 0, int(np.sum(found >= 0)))
    if not (found >= 0).any():
        raise ValueError("No row has a label to compare with.")
    if not strangers:
        return found

    def bare(names: Any) -> set[str]:
        return {re.sub(r"[\W_]", "", str(name).casefold()) for name in names}

    given = spell(sorted(set(labels) - {None}, key=str))
    both = f"The labels are {given}; the model's classes are {spell(classes)}."
    if bare(strangers) & bare(classes) or strangers.total() == np.sum(found >= 0):
        raise ValueError(f"{spell(list(strangers))} match no class. {both}")
    warnings.warn(
        f"{strangers.total():,} labels match no class, and count as errors. {both}",
        DataWarning,
        stacklevel=2,
    )
    return found


def loss_name(loss: Any) -> str:
    """Returns the name of a loss given as a string, a function or an object."""
    return str(getattr(loss, "name", getattr(loss, "__name__", loss))).lower()


@dataclasses.dataclass(frozen=True)
class LabelRule:
    """How to read the numbers that Keras's `fit` takes as labels.

    NaN is an unknown entry in any kind of label.

    Attributes:
        n_classes: Set if labels are class numbers, among which -1 is unknown.
        one_hot: Whether each label is a row of probabilities. It is then unknown
            if it is all 0 or all -1.
    """

    n_classes: int | None = None
    one_hot: bool = False

    @classmethod
    def infer(cls, loss: Any, y: Any, output_shape: tuple) -> LabelRule:
        """Decides from the loss, or else the dtype, whether `y` holds class numbers."""
        if y is None:
            return cls()
        name = loss_name(loss)
        if "crossentropy" in name:
            classes = "sparse" in name or "binary" in name
        else:
            integers = "int" in keras.backend.standardize_dtype(y.dtype)
            classes = integers and not re.search(_LOSSES_OF_QUANTITIES, name)
        if not classes:
            return cls(one_hot="categorical" in name)
        same_shape = tuple(y.shape)[1:] == output_shape[1:]
        return cls(2 if same_shape or "binary" in name else max(output_shape[-1], 2))

    @property
    def range_message(self) -> str:
        return (
            f"The model has {self.n_classes} classes, so labels must be class numbers "
            f"from 0 to {(self.n_classes or 0) - 1}, or -1 for an unlabelled row."
        )

    def known(self, y: np.ndarray) -> np.ndarray:
        """Checks `y`, and marks its known entries."""
        if y.dtype.kind not in "biuf":
            raise ValueError(
                "Labels must be numbers; encode classes as 0, 1, 2, ... and "
                f"unlabelled rows as -1. Received: dtype={y.dtype}"
            )
        if np.isinf(y).any():
            raise ValueError("The labels hold infinite values.")
        missing = np.isnan(y)
        if self.one_hot:
            blank = [gap.all(-1, keepdims=True) for gap in (missing, y == 0, y == -1)]
            missing = np.broadcast_to(np.any(blank, axis=0), y.shape)
            if not (y[~missing] >= 0).all():
                raise ValueError(
                    "A one-hot label must hold probabilities, or for an unlabelled "
                    "row be all 0, all -1 or all NaN."
                )
        if self.n_classes:
            missing |= y == UNLABELED
            wrong = (y < 0) | (y > self.n_classes - 1)
            if self.n_classes > 2:  # Two classes may have soft labels.
                wrong |= y % 1 != 0
            if (wrong := y[wrong & ~missing]).size:
                raise ValueError(
                    f"{self.range_message} Received: {wrong[0]} ({y.dtype})"
                )
        return ~missing

    def has_label(self, y: np.ndarray) -> np.ndarray:
        """Checks `y`, and marks the rows of which any entry is known."""
        return np.asarray(self.known(y).any(axis=tuple(range(1, y.ndim))))

    def check_variety(self, y: np.ndarray) -> None:
        """Checks that there is something to tell apart among labelled rows."""
        if self.n_classes and len(np.unique(y)) == 1:
            hint = " -1 marks an unlabelled row, so write labels of ±1 as 0 and 1."
            raise ValueError(
                f"All labelled rows are of one class ({y.flat[0]}); at least two are "
                "needed." + hint * int(y.flat[0] == 1)
            )
