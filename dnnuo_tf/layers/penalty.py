from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers.objective import Objective


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class Penalty(Objective):
    """Adds `weight * sum(values)`, averaged over the batch, and logs it by name.

    It is called on `[h, values]`, and returns `h`.
    """

    def call(self, inputs: Any) -> Any:
        hidden, values = inputs
        values = ops.cast(values, self.variable_dtype)
        self.add_cost(ops.sum(values, axis=tuple(range(1, len(values.shape)))))
        return hidden
