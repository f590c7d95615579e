"""Files to arrays or streams, and batches of labelled and unlabelled rows."""

from dnnuo_tf.data.batches.tf_dataset import semi_supervised_dataset
from dnnuo_tf.data.datasets.few_labels import digits, hide_labels
from dnnuo_tf.data.datasets.mnist import load_fashion_mnist, load_mnist
from dnnuo_tf.data.datasets.omniglot import load_omniglot
from dnnuo_tf.data.datasets.pointing04 import load_pointing04
from dnnuo_tf.data.datasets.pot import read_pot
from dnnuo_tf.data.examples import Examples, read_examples
from dnnuo_tf.data.messages import DataWarning
from dnnuo_tf.data.readers.folders import list_images
from dnnuo_tf.data.readers.images import ImageFiles
from dnnuo_tf.data.readers.tables import read_table
from dnnuo_tf.data.strokes import direction_features, strokes_to_image

__all__ = [
    "DataWarning",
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
