"""scikit-learn classifiers."""

from dnnuo_tf.estimators.classifiers import DNNUOClassifier, LadderClassifier
from dnnuo_tf.estimators.selection import choose_weight
from dnnuo_tf.estimators.suggestions import suggest_rows

__all__ = ["DNNUOClassifier", "LadderClassifier", "choose_weight", "suggest_rows"]
