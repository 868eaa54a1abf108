import numpy as np
import pytest

from stream_nb.errors import Refusal


def table(cells, delimiter=";"):
    return "".join(f"{cell}{delimiter}{'a' if i else 'label'}\n" for i, cell in enumerate(["x", *cells]))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "?", "NA", "None", "-2e3"], [1, None, None, None, -2000]),
        (["007", "120"], ["007", "120"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["EU", "NA", ""], ["EU", "NA", None]),
        (["Brick", "None", "NA", "?"], ["Brick", "None", None, None]),
        (["2", "3", "4", "5more"] * 2, ["2", "3", "4", "5more"] * 2),
        (["1.234,5", "1,234", "2 000"], [1234.5, 1.234, 2000]),
        (["1,234.5", "1,234", "\uff11.\uff15"], [1234.5, 1234, 1.5]),
        (["(1,234.5)", "2.5-", "3"], [-1234.5, -2.5, 3]),
        (["", ""], [None, None]),
    ],
)
def test_a_column_takes_the_kind_of_its_values(read, cells, values):
    assert read(table(cells)).column("x") == values


def test_numbers_keep_every_bit(read):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=500) * 10.0 ** rng.integers(-300, 99, 500)).tolist()
    assert read(table(map(repr, values))).column("x") == values


@pytest.mark.parametrize(
    ("cell", "why"),
    [("about 3", "not a number"), ("inf", "infinite"), ("1e101", "1e100"), ("007", "zeros"), ("2,5", "--decimal")],
)
def test_one_odd_cell_spoils_only_its_row(read, cell, why):
    result = read(table(["1.5", cell, "3.5"]))
    assert result.column("x") == [1.5, 3.5]
    assert why in result.bad[3] and cell in result.bad[3]


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_an_ambiguous_number_needs_the_flag(read, cell, point, comma):
    with pytest.raises(Refusal, match=f"line 3: '{cell}'.*--decimal"):
        read(table(["5", cell]))
    assert [read(table([cell]), decimal=mark).column("x") for mark in ".,"] == [[point], [comma]]


def test_a_kind_is_settled_by_the_first_values_and_kept(read, small_blocks):
    result = read(table([""] * 50 + ["1"] * 50 + ["word"] * 50 + ["2,5"]))
    assert result.column("x") == [None] * 50 + [1] * 50 + [2.5]
    assert list(result.bad) == list(range(102, 152))


def test_declared_types_win_in_any_letter_case(read):
    result = read("Zip,month,label\n1200,01,a\n", strings=frozenset({"zip"}), numbers=frozenset({"month"}))
    assert result.events[0]["features"] == {"zip": "1200", "month": 1}


def test_labels_stay_text(read):
    labels = ["1.0", "2,0", "3.000e+00", "007", "1.5", "1E5", " b "]
    result = read("x;label\n" + "".join(f"1;{label}\n" for label in labels))
    assert result.labels == ["1", "2", "3", "007", "1.5", "1E5", "b"]
    assert read("x,label\n1,NA\n2,None\n3,Some\n").labels == ["NA", "None", "Some"]


def test_na_among_numbered_classes_is_a_missing_label(read):
    assert read("x,label\n1,0\n2,NA\n3,1\n").bad == {3: "the label is missing"}


def test_a_formula_error_is_no_class(read):
    result = read("x,label\n1,a\n2,#REF!\n3,#1\n")
    assert (result.labels, list(result.bad)) == (["a", "#1"], [3])


def test_fields_are_never_features(read):
    rows = ["key,w,at,x,label", "k,2,1970-01-01T01:00:01+01:00,1,a", ",,1700000000000,2,", "k,-1,,3,a", "k,1,1/2/24,4,"]
    result = read("\n".join(rows), labelled=False, id="key", weight="w", timestamp="at")
    assert result.events == [
        {"id": "k", "features": {"x": 1}, "weight": 2, "timestamp": 1000},
        {"id": None, "features": {"x": 2}, "weight": 1, "timestamp": 1700000000000},
    ]
    assert result.keys == [b"k", None]
    assert "weight" in result.bad[4] and "ISO 8601" in result.bad[5]
