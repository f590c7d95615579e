import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dnnuo_tf.data import DataWarning, read_examples
from dnnuo_tf.inputs import Table


def mixed_table(seed, n=40):
    rng = np.random.default_rng(seed)
    days = pd.to_timedelta(rng.permutation(n) * 86_400 * 3 + 61 * np.arange(n), "s")
    table = pd.DataFrame(
        {
            "number": rng.normal(size=n).round(4),
            "count": rng.integers(0, 5, n).astype(float),
            "unix": 1.7e9 + rng.integers(0, 99, n),
            "flag": (rng.random(n) < 0.5).astype(object),
            "town": rng.choice(["Oslo", "Köln", "=1"], n).astype(object),
            "children": np.resize(["0", "1", "2", "3+"], n).astype(object),
            "when": pd.Timestamp("2023-12-20") + days,
        }
    )
    table = table.mask(rng.random(table.shape) < 0.1)
    return table.assign(label=np.resize(["a", "b", None], n))


WRITERS = {
    "t.csv": lambda t, p: t.to_csv(p),
    "t.csv.gz": lambda t, p: t.to_csv(p, index=False, na_rep=""),
    "de.csv": lambda t, p: t.to_csv(
        p, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S"
    ),
    "us.tsv": lambda t, p: t.to_csv(
        p, index=False, sep="\t", date_format="%m/%d/%Y %I:%M:%S %p"
    ),
    "words.csv": lambda t, p: t.to_csv(
        p, index=False, date_format="%a, %d %b %Y %H:%M:%S"
    ),
    "t.parquet": lambda t, p: t.to_parquet(p),
    "t.jsonl": lambda t, p: t.to_json(
        p, orient="records", lines=True, date_format="iso"
    ),
    "t.xlsx": lambda t, p: t.replace("=1", "one").to_excel(p, index=False),
}


@given(seed=st.integers(0, 1000), name=st.sampled_from(list(WRITERS)))
def test_a_table_in_any_file_format_encodes_the_same(seed, name, tmp_path_factory):
    table, path = (
        mixed_table(seed).replace("=1", "one"),
        tmp_path_factory.mktemp("t") / name,
    )
    WRITERS[name](table, path)
    encoder = Table.fit(table.drop(columns="label"))
    expected = encoder.encode(table)
    learned = read_examples(path).x
    np.testing.assert_array_equal(Table.fit(learned).encode(learned), expected)
    new = read_examples(path, need_labels=False, **encoder.reading()).x
    np.testing.assert_array_equal(encoder.encode(new), expected)


@given(seed=st.integers(0, 1000), dtype=st.sampled_from([object, "string", "nullable"]))
def test_a_row_encodes_the_same_in_any_dtype_order_and_company(seed, dtype):
    table = mixed_table(seed).drop(columns="label")
    encoder = Table.fit(table)
    expected = encoder.encode(table)
    other = table.convert_dtypes() if dtype == "nullable" else table.astype(dtype)
    assert Table.fit(other.sample(frac=1, random_state=seed)) == encoder
    rows = np.random.default_rng(seed).permutation(len(table))[: 1 + seed % 5]
    np.testing.assert_array_equal(
        encoder.encode(other.iloc[rows, ::-1]), expected[rows]
    )


def test_numbered_categories_do_not_change_beside_a_gap():
    encoder = Table.fit(pd.DataFrame({"c": pd.Categorical([1, 2, 1, 2])}))
    for cells in [1, 2, None], ["1.0", "2.0", ""]:
        assert encoder.encode(pd.DataFrame({"c": cells}))[:, 0].tolist() == [0, 1, -1]
    with pytest.warns(DataWarning, match="1 cell.*'c'.*'3'"):
        encoder.encode(pd.DataFrame({"c": [3]}))


def test_truth_values_and_categories_in_another_case():
    encoder = Table.fit(pd.DataFrame({"b": [True, False] * 2, "t": ["Yes", "no"] * 2}))
    new = pd.DataFrame({"b": ["TRUE", "false"], "t": ["YES", "No"]})
    assert encoder.encode(new).tolist() == [[1, 0], [0, 1]]
    genes = pd.DataFrame({"g": ["AA", "aa"] * 2})
    assert Table.fit(genes).encode(genes)[:2, 0].tolist() == [0, 1]


def test_times_are_exact_seconds():
    times = pd.Series(pd.date_range("1899-12-30", "2101-03-02", periods=999).round("s"))
    encoder = Table.fit(times.to_frame("t"))
    seconds = (times - pd.Timestamp(0)).dt.total_seconds() - encoder.columns["t"].origin
    np.testing.assert_array_equal(
        encoder.encode(times.to_frame("t"))[:, 0], np.float32(seconds)
    )


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(
        ValueError, match="column 'd', row 0: '01/02/2024' may have the day"
    ):
        Table.fit(pd.DataFrame({"d": ["01/02/2024", "03/04/2024"]}))
    encoder = Table.fit(pd.DataFrame({"d": ["01/02/2024", "30/04/2024"]}))
    spelled = encoder.encode(
        pd.DataFrame({"d": ["01/02/2024", "2024-02-01", "1 Feb 2024"]})
    )
    assert np.ptp(spelled) == 0
    with pytest.raises(ValueError, match="'soon' is not a date"):
        encoder.encode(pd.DataFrame({"d": ["soon"]}))


def test_identifiers_are_left_out_and_said_to_be(rng):
    n = 60
    table = pd.DataFrame(
        {
            "Id": np.arange(n),
            "shuffled": rng.permutation(n) + 1000,
            "customer_id": rng.choice(10**6, n, replace=False),
            "name": [f"n{i}x" for i in range(n)],
            "shop_id": np.arange(n) % 3,
            "price": np.sort(rng.choice(10**4, n, replace=False)),
            "same": 1,
        }
    )
    described = Table.fit(table).describe()
    assert {
        name: line for name, line in described.items() if "left out" not in line
    } == {
        "shop_id": "3 categories",
        "price": "numbers",
    }
    assert "shuffled" in Table.fit(table, keep=["shuffled"]).columns
    with pytest.raises(ValueError, match=r"No column is usable.*'Id'.*counts the rows"):
        Table.fit(table[["Id", "name"]])


def test_codes_among_numbers_and_lists_of_numbers():
    table = pd.DataFrame({"n": ["1", "2", "3+", "3+", "7", "A/5", "0"]})
    np.testing.assert_array_equal(
        Table.fit(table).encode(table).T,
        [[1, 2, 3, 3, 7, np.nan, 0], [-1, -1, 0, 0, -1, -1, -1]],
    )
    lists = pd.DataFrame({"e": [[0.5, 1.0], None, np.array([2.0, 3.0])]})
    for form in lists, pd.read_csv(io.StringIO(lists.to_csv()), index_col=0):
        np.testing.assert_array_equal(
            Table.fit(form).encode(form), [[0.5, 1], [np.nan] * 2, [2, 3]]
        )
    with pytest.raises(
        ValueError, match="column 'e', row 0: the list has 1 numbers, not 2"
    ):
        Table.fit(lists).encode(pd.DataFrame({"e": [[1.0]]}))
