"""The first stages of the way, to find the rows to label next."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from dnnuo_tf.data import rows
from dnnuo_tf.data.labels import UNLABELED, encode_labels, read_labels
from dnnuo_tf.guessing import suggestions
from dnnuo_tf.guessing.committee import guess, sample_for
from dnnuo_tf.guessing.space import Space
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.layers import arguments
from dnnuo_tf.serving.classifier import ranked
from dnnuo_tf.training.recipes import Recipe
from dnnuo_tf.training.scaling import scale


def suggest(
    x: Any,
    y: Any,
    count: int,
    seed: int,
    backbone: Any = "auto",
    keep: Collection[Any] = (),
) -> pd.DataFrame:
    """Returns the rows' present guesses, if there are any, indexed by position."""
    count = arguments.positive_integer("count", count)
    inputs = Prepared.of(x, backbone, keep, seed).described()
    found = np.full(inputs.shape[0], None) if y is None else read_labels(y)
    rows.check_lengths(x=inputs.features, y=found)
    if not pd.isna(found).any():
        raise ValueError("Every row has a label already.")
    labels = encode_labels(found) if len({*found} - {None}) > 1 else None
    y = labels.numbers if labels else np.where(pd.isna(found), UNLABELED, 0)
    scaled = scale(inputs, Recipe(scaling="standard"), y)[1]
    if labels is None:
        index = sample_for(scaled, y, 1)
        chosen = suggestions.first_rows(
            Space(rows.view(scaled, index)), y[index], count, seed
        )
        return pd.DataFrame(
            index=index[chosen], columns=["prediction", "confidence", "second"]
        )
    made = guess(scaled, y, len(labels.classes))
    chosen = suggestions.next_rows(made, count, seed)
    return ranked(made.probabilities[chosen], labels.classes).set_axis(
        made.rows[chosen]
    )
