"""Models as they are served: stripped, versioned, and fed raw values."""

from dnnuo_tf.serving.classifier import Classifier
from dnnuo_tf.serving.strip import strip_auxiliary

__all__ = ["Classifier", "strip_auxiliary"]
