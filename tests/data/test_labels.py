import numpy as np
import pandas as pd
import pytest

from dnnuo_tf.data import DataWarning
from dnnuo_tf.data.labels import encode_labels, match_labels


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([0, -1, 1], [0, 1]),
        ([0.0, np.nan, 1.0], [0, 1]),
        (pd.array([0, None, 1], "Int8"), [0, 1]),
        (pd.Series([False, None, True], dtype="boolean"), [False, True]),
        (pd.Series(["a", None, "b"], dtype="category"), ["a", "b"]),
        (["a", "", "b"], ["a", "b"]),
        (np.array(["a", -1, "b"]), ["a", "b"]),
        (np.array(["a", np.nan, "b"]), ["a", "b"]),
        (["a", "Unlabelled", "b"], ["a", "b"]),
        (["0.0", None, "1.0"], ["0", "1"]),
        (["007", None, "7"], ["007", "7"]),
        (["1.0", None, "1.5"], ["1.0", "1.5"]),
        ([[1, 0], [0, 0], [0, 1]], [0, 1]),
        ([[1, 0], [-1, -1], [0, 1]], [0, 1]),
    ],
)
def test_every_spelling_of_two_classes_and_a_gap(y, classes):
    labels = encode_labels(y)
    assert (labels.classes, labels.numbers.tolist()) == (classes, [0, -1, 1])


def test_spellings_of_one_number_or_truth_value_are_one_class():
    assert encode_labels(["0", "1.0", "0.0", "1"]).classes == ["0", "1"]
    assert match_labels(["0", "1", "1.0", ""], ["0.0", "1.0"]).tolist() == [0, 1, 1, -1]
    assert match_labels(["TRUE", "false"], [False, True]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", "NA"], "'NA', which may be a class or mean unlabelled"),
        (["a", "b", None, *["?"] * 9], "'\\?', which may be"),
        (["a", "b", *["unknown"] * 3], "leave it empty"),
        (np.array([0, 1, -1]).astype("uint8"), r"astype\(int\)"),
        ([0, 0.5], "continuous"),
        ([1, -1], "write ±1 as 0 and 1"),
    ],
)
def test_ambiguous_labels_say_how_to_settle_it(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y)


def test_words_that_are_plainly_classes_stay_classes():
    assert encode_labels(["EU", "NA", None]).classes == ["EU", "NA"]
    assert encode_labels(["mild", "none", "severe"]).classes == [
        "mild",
        "none",
        "severe",
    ]


def test_test_labels_that_match_no_class():
    for y in ["yes.", "no"], ["Y", "N"]:
        with pytest.raises(
            ValueError, match=f"labels are .*{y[0]}.*classes are 'no', 'yes'"
        ):
            match_labels(y, ["no", "yes"])
    with pytest.warns(DataWarning, match="1 labels match no class"):
        assert match_labels(["maybe", "no"], ["no", "yes"]).tolist() == [2, 0]
