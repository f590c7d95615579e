from typing import Any

import keras
from keras import ops

from dnnuo_tf.layers import arguments
from dnnuo_tf.layers.objective import Objective


def likeliest(scores: Any) -> Any:
    """Marks each row's largest score, in float: `one_hot` would leave a GPU."""
    marks = ops.cast(scores == ops.max(scores, axis=-1, keepdims=True), scores.dtype)
    return marks / ops.sum(marks, axis=-1, keepdims=True)


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class ConfidenceCost(Objective):
    """Adds the cross-entropy of a prediction against a guess, where that is confident.

    It is called on `[prediction, guess]`, two matrices of class probabilities, returns
    `prediction`, and logs the term under its name. The label is the guess's likeliest
    class `c`, and counts if its probability reaches `τ · p_c / max(p)`. There `τ` is
    the moving average of the guesses' confidence and `p` that of the guesses, so the
    bar rises as the model learns, and is lower for a class that it seldom gives
    (FreeMatch, Wang et al., 2023).

    Args:
        weight: The factor λ.
        momentum: Of both moving averages.
    """

    def __init__(
        self, weight: float = 1.0, momentum: float = 0.99, **kwargs: Any
    ) -> None:
        super().__init__(weight, **kwargs)
        self.momentum = arguments.momentum(momentum)

    def build(self, input_shape: Any) -> None:
        classes = input_shape[0][-1]
        # Nothing passes until the averages have come down to the model's own level.
        self.confidence = self.add_state("confidence", (), 1.0)
        self.shares = self.add_state("shares", (classes,), 1 / classes)

    def call(self, inputs: Any, training: bool = False) -> Any:
        prediction, guess = (ops.cast(p, self.variable_dtype) for p in inputs)
        guess = ops.stop_gradient(guess)
        confidence = ops.max(guess, axis=-1)
        label = likeliest(guess)
        bars = self.confidence * self.shares / ops.max(self.shares)
        counts = ops.cast(confidence >= ops.sum(label * bars, axis=-1), guess.dtype)
        if training:
            for average, new in (self.confidence, confidence), (self.shares, guess):
                average.assign_add((1 - self.momentum) * (ops.mean(new, 0) - average))
        # The floor keeps the logarithm finite where a probability has underflowed.
        self.add_cost(-counts * ops.log(ops.sum(label * prediction, axis=-1) + 1e-30))
        return inputs[0]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "momentum": self.momentum}
