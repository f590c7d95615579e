import keras

from dnnuo_tf.models import graph
from dnnuo_tf.models.backbone import check_backbone


def strip_auxiliary(model: keras.Model) -> keras.Model:
    """Returns a Functional or Sequential model without what only training uses.

    Auxiliary heads and denoising costs go, in nested models too, and with them
    every layer and input that led only to them. The result shares the
    remaining layers, and so their weights, with `model`.

    Example:

    >>> inputs = keras.Input((8,))
    >>> h = AuxiliaryHead()([Dense(4)(inputs), inputs])
    >>> len(strip_auxiliary(keras.Model(inputs, Dense(2)(h))).weights)
    4
    """
    if hasattr(model, "inference_model"):
        return model.inference_model()
    return graph.for_inference(check_backbone(model, "model"), prune_inputs=True)
