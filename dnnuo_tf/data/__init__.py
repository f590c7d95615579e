"""Files to arrays or streams, and batches of labelled and unlabelled rows."""

from dnnuo_tf.data.examples import Examples, digits, hide_labels, read_examples
from dnnuo_tf.data.images import ImageFiles, list_images
from dnnuo_tf.data.mnist import load_fashion_mnist, load_mnist
from dnnuo_tf.data.omniglot import load_omniglot
from dnnuo_tf.data.pipeline import semi_supervised_dataset
from dnnuo_tf.data.pointing04 import load_pointing04
from dnnuo_tf.data.pot import read_pot
from dnnuo_tf.data.strokes import direction_features, strokes_to_image
from dnnuo_tf.data.tables import read_table

__all__ = [
    "Examples",
    "ImageFiles",
    "digits",
    "direction_features",
    "hide_labels",
    "list_images",
    "load_fashion_mnist",
    "load_mnist",
    "load_omniglot",
    "load_pointing04",
    "read_examples",
    "read_pot",
    "read_table",
    "semi_supervised_dataset",
    "strokes_to_image",
]
