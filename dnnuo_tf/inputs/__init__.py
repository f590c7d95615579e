"""One encoder for each kind of input, used by training and serving alike."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from dnnuo_tf.inputs.array import Array
from dnnuo_tf.inputs.encoder import Encoder
from dnnuo_tf.inputs.scaling import Features
from dnnuo_tf.inputs.table import Table

__all__ = ["Array", "Encoder", "Features", "Table", "fit_encoder"]


def fit_encoder(x: Any, keep: Collection[Any] = ()) -> Encoder:
    """Returns the encoder for the training rows `x`."""
    return (Table if isinstance(x, pd.DataFrame) else Array).fit(x, keep)
