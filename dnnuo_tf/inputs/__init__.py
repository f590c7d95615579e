"""One encoder for each kind of input, used by training and serving alike."""

from dnnuo_tf.inputs.array import Array
from dnnuo_tf.inputs.encoder import Encoder
from dnnuo_tf.inputs.prepared import Prepared
from dnnuo_tf.inputs.scaling import Features
from dnnuo_tf.inputs.table import Table

__all__ = ["Array", "Encoder", "Features", "Prepared", "Table"]
