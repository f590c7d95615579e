from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers.objective import Objective


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class DenoisingCost(Objective):
    """Adds `weight * mean((reconstruction - clean)²)`, over rows and units.

    It is called on `[reconstruction, clean]`, returns `reconstruction`, and
    logs the term under its name. The gradient reaches both inputs.

    Args:
        weight: The factor λ. Assign to the attribute between epochs to change it.
    """

    def call(self, inputs: Any) -> Any:
        reconstruction, clean = (ops.cast(x, self.variable_dtype) for x in inputs)
        self.add_cost(ops.square(reconstruction - clean))
        return inputs[0]
