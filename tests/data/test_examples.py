import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dnnuo_tf.data import digits, hide_labels, limits
from dnnuo_tf.data.examples import read_examples

X = np.arange(6, dtype=np.uint8).reshape(3, 2)
Y = np.array([0, -1, 2])


@pytest.fixture
def npz(tmp_path):
    def npz(**arrays):
        np.savez_compressed(tmp_path / "d.npz", **arrays)
        return tmp_path / "d.npz"

    return npz


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "d.csv").write_text(text)
        return tmp_path / "d.csv"

    return table


@pytest.fixture
def folder(tmp_path):
    def folder(*names):
        for shade, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (3, 2), shade).save(tmp_path / name)
        return tmp_path

    return folder


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (Y, [0, None, 2]),
        (Y[:, None], [0, None, 2]),
        ([0, np.nan, 2], [0, None, 2]),
        (np.uint8([0, 254, 255]), [0, 254, 255]),
        ([[0, 1], [0, 0], [-1, -1]], [1, None, None]),
        ([True, False, True], [1, 0, 1]),
        (["007", "", "NA"], ["007", None, "NA"]),
        (["é".encode(), b"", b"b"], ["é", None, "b"]),
    ],
)
def test_npz_labels(npz, y, expected):
    examples = read_examples(npz(x=X, y=y))
    np.testing.assert_array_equal(examples.x, X, strict=True)
    assert examples.y.tolist() == expected
    assert list(map(type, examples.y)) == list(map(type, expected))
    assert examples.test is None
    assert examples.label_column is None


def test_npz_in_the_layout_of_keras(npz):
    examples = read_examples(npz(x_train=X, y_train=Y, x_test=X[2:], y_test=[2]))
    assert examples.y.tolist() == [0, None, 2]
    assert (examples.test.x.tolist(), examples.test.y.tolist()) == ([[4, 5]], [2])
    assert read_examples(npz(x_train=X, y_train=Y, x_test=X)).test is None


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, r"no array named 'y'.*\['x'\]"),
        ({"x": X, "y": Y[:2]}, "x has 3 rows and y has 2"),
        ({"x": [[0], [np.nan], [1]], "y": Y}, r"x\[1\] holds NaN"),
        ({"x": [[0], [1], [-np.inf]], "y": Y}, r"x\[2\] holds an infinite"),
        ({"x": X.astype(str), "y": Y}, "real numbers"),
        ({"x": X[:0], "y": Y[:0]}, "not empty"),
        ({"x": X, "y": [0, 0.5, 1]}, "continuous values. Received: 0.5"),
        ({"x": X, "y": [0, np.inf, 1]}, "Received: inf"),
        ({"x": X, "y": np.tri(3)}, "not one-hot"),
        ({"x": X, "y": np.uint8([0, 255, 2])}, "what -1 becomes in uint8"),
        ({"x": X, "y": [-1, 1, 1]}, r"only -1 and \+1"),
        ({"x": X, "y": ["-1", "a", "b"]}, "holds -1"),
        ({"x": X, "y": [-1, -1, -1]}, "no labels"),
        ({"x": X, "y": Y.astype(object)}, "never unpickled"),
        ({"x": X, "y": Y, "x_test": X.T}, r"x_test have shape \(3,\)"),
    ],
)
def test_bad_npz(npz, arrays, message):
    with pytest.raises(ValueError, match=f"d.npz: .*{message}"):
        read_examples(npz(**arrays))


def test_damaged_npz(npz):
    path = npz(x=X, y=Y)
    content = path.read_bytes()
    path.write_bytes(content[:-30])
    with pytest.raises(ValueError, match="truncated"):
        read_examples(path)
    path.write_bytes(content[:70] + bytes(20) + content[90:])
    with pytest.raises(ValueError, match="x is damaged"):
        read_examples(path)


def test_npz_limit(npz, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NPZ_BYTES", 10_000)
    with pytest.raises(ValueError, match="over the limit of 10,000"):
        read_examples(npz(x=np.zeros((3, 1000)), y=Y))


def test_npz_for_prediction_ignores_labels(npz):
    for arrays in [{"x": X}, {"x": X, "y": [0.5]}]:
        assert read_examples(npz(**arrays), need_labels=False).y.tolist() == [None] * 3


def test_table(table):
    path = table("a,Label,b\n1,007,x\n2,,y\n3,NA,z\n")
    examples = read_examples(path)
    assert examples.x.to_dict("list") == {"a": [1, 2, 3], "b": ["x", "y", "z"]}
    assert examples.y.tolist() == ["007", None, "NA"]
    assert examples.label_column == "Label"
    assert read_examples(path, label="b").y.tolist() == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("text", "label", "message"),
    [
        ("a,b\n1,2\n", None, "`label=`. The columns are 'a', 'b'"),
        ("a,b\n1,2\n", "c", "no column named 'c'"),
        ("a,label\n1,-1\n2,0\n", None, "holds -1.*empty those cells"),
        ("a,label\n1,-1.0\n2,0\n", None, "holds -1"),
        ("a,label\n1,\n", None, "no labels"),
        ("label\nx\n", None, "no column besides"),
    ],
)
def test_bad_table_labels(table, text, label, message):
    with pytest.raises(ValueError, match=message):
        read_examples(table(text), label=label)


def test_prediction_checks_only_the_named_columns(table):
    path = table("a,b,c,c,,d,label\n1,07,1,1,x,inf,-1\n2,08,1,1,y,1,\n3,,1,1,z,no,\n")
    examples = read_examples(
        path, numeric_columns=["a"], text_columns=["b"], need_labels=False
    )
    assert examples.x.astype(object).fillna("").to_dict("list") == {
        "a": [1, 2, 3],
        "b": ["07", "08", ""],
        "d": ["inf", "1", "no"],
    }
    assert examples.y.tolist() == [None] * 3
    with pytest.raises(ValueError, match="more than one column is named 'c'"):
        read_examples(path, numeric_columns=["c"], need_labels=False)


def test_image_folder(folder):
    path = folder("car/a.png", "train/b.png", "unlabeled/c.png")
    examples = read_examples(path)
    assert examples.x.shape == (3, 2, 3, 1)
    assert examples.y.tolist() == ["car", "train", None]
    assert read_examples(path, need_labels=False).y.tolist() == [None] * 3
    with pytest.raises(ValueError, match="no labels"):
        read_examples(path / "car")
    one = read_examples(path / "train/b.png", image_shape=(1, 1, 3), need_labels=False)
    assert one.x[:].tolist() == [[[[1, 1, 1]]]]


def test_image_folder_with_a_test_set(folder):
    path = folder("Train/a/1.png", "Train/b/2.png", "unlabeled/3.png", "test/b/4.png")
    examples = read_examples(path)
    assert examples.y.tolist() == ["a", "b", None]
    assert examples.x[:][:, 0, 0, 0].tolist() == [0, 1, 2]
    assert examples.test.y.tolist() == ["b"]
    assert examples.test.x[:][:, 0, 0, 0].tolist() == [3]
    with pytest.raises(ValueError, match=r"beside other folders.*extra"):
        read_examples(folder("extra/5.png"))


def test_paths_that_are_not_data(tmp_path):
    with pytest.raises(FileNotFoundError, match="no such file"):
        read_examples(tmp_path / "absent.csv")
    (tmp_path / "d.pkl").touch()
    with pytest.raises(ValueError, match=r"must be an \.npz"):
        read_examples(tmp_path / "d.pkl")


def test_digits():
    examples = digits(labels_per_class=3, seed=1)
    assert (examples.x.shape, examples.test.x.shape) == ((1347, 64), (450, 64))
    assert (examples.x.dtype, examples.x.max()) == (np.float32, 16)
    known = [label for label in examples.y if label is not None]
    assert sorted(known) == sorted(list(range(10)) * 3)
    assert {type(label) for label in [*known, *examples.test.y]} == {int}
    assert np.ptp(np.bincount(examples.test.y.astype(int))) <= 3
    assert digits(3, seed=1).y.tolist() == examples.y.tolist()


def test_hide_labels():
    y = np.repeat(np.uint8([0, 1, 2]), [50, 2, 50])
    hidden = hide_labels(y, 12, seed=0)
    kept = hidden != -1
    assert np.bincount(hidden[kept]).tolist() == [5, 2, 5]
    np.testing.assert_array_equal(hidden[kept], y[kept])
    assert kept[hide_labels(y, 6, seed=0) != -1].all()
    assert (hide_labels(y, 12, seed=1) != hidden).any()
    with pytest.raises(ValueError, match="12 labelled rows"):
        hide_labels(hidden, 13, seed=0)


@pytest.mark.parametrize(
    ("train", "test"),
    [("training_set", "test_set"), ("seg_train/seg_train", "seg_test/seg_test")],
)
def test_parts_of_a_data_set_are_not_classes(folder, train, test):
    names = [
        f"{part}/{name}/1.png" for part in (train, test) for name in ("cat", "dog")
    ]
    examples = read_examples(folder(*names, "no_label/2.png"))
    assert examples.y.tolist() == ["cat", "dog", None]
    assert examples.test.y.tolist() == ["cat", "dog"]


def test_an_empty_row_keeps_its_place_in_prediction(table):
    examples = read_examples(table("x,z\n0,0\n,\n\n10,10\n"), need_labels=False)
    assert examples.places().tolist() == [2, 3, 5]
    assert read_examples(
        table("x\n0\n\n1\n\n"), need_labels=False
    ).places().tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "5.1,3.5,setosa\n4.9,3,setosa\n6,3,virginica\n",
            "no header: row 1 holds data",
        ),
        ("ham,See you\nspam,Win now\nham,On my way\n", "no header"),
        ("1.5,2,\n2.5,3,a\n3.5,4,b\n", "row 2 has 3 cells but the header names 2"),
        ("label,text,,\nham,a,b,c\n", "row 2 has 4 cells but the header names 2"),
        ("label,text,,\nham,hi,,\nspam,a,b,c\nham,ho,,\n", "row 3 has 4 cells"),
        ("a,label\n1,x\na,label\n2,y\n", "row 3 repeats the header"),
    ],
)
def test_a_data_row_never_becomes_the_header(table, text, message):
    with pytest.raises(ValueError, match=message):
        read_examples(table(text))


def test_years_may_name_columns(table):
    assert list(read_examples(table("2023,2024,label\n1,2,a\n3,4,a\n5,6,a\n")).x) == [
        "2023",
        "2024",
    ]


def test_the_sheet_with_the_labels_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"column": ["a", "label"], "meaning": ["size", "kind"]}).to_excel(
            book, sheet_name="notes", index=False
        )
        pd.DataFrame({"a": [1, 2], "label": ["x", "y"]}).to_excel(
            book, sheet_name="data", index=False
        )
    examples = read_examples(tmp_path / "t.xlsx")
    assert examples.y.tolist() == ["x", "y"]
    assert examples.remarks == ("Read the sheet 'data', and not 'notes'.",)
