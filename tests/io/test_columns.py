"""Which column becomes the label, which are left out, and what happens to missing cells."""

import numpy as np
import pandas as pd
import pytest

from gsml_sdp.io import FileError, read_table

N = 24
RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, N)).round(2)
CODES, FLAGS = np.arange(N) % 3, np.arange(N) % 2
WORDS = np.array(["u", "v", "w"])[CODES]
LONG_NUMBERS = RANDOM.integers(10**6, 10**7, N)


@pytest.fixture
def file_of(save):
    return lambda header=True, **columns: save(
        pd.DataFrame(columns).to_csv(index=False, header=header)
    )


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ({"a": A, "Class": CODES, "flag": FLAGS, "word": WORDS}, "Class"),
        ({"a": A, "outcome": FLAGS, "code": CODES}, "outcome"),
        ({"x": A, "y": CODES, "word": WORDS}, "word"),
        ({"a": A, "flag": FLAGS, "code": CODES}, "code"),
        ({"code": CODES, "a": A, "b": B}, "code"),
        ({"id": LONG_NUMBERS, "code": CODES, "a": A}, "code"),
        ({"a": A, "word": WORDS, "b": B}, "word"),
    ],
)
def test_the_label_is_found(file_of, columns, label):
    table = read_table(file_of(**columns))
    assert table.label == label
    assert table.y.tolist() == columns[label].tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"p": FLAGS, "a": A, "q": 1 - FLAGS},
        {"p": WORDS, "a": A, "q": WORDS},
        {"p": WORDS, "a": A, "q": FLAGS},
        {"label": CODES, "a": A, "target": FLAGS},
    ],
)
def test_doubt_about_the_label_lists_the_candidates(file_of, columns):
    path = file_of(**columns)
    with pytest.raises(FileError, match="--label") as refusal:
        read_table(path)
    assert ["column 1" in str(refusal.value), "column 3" in str(refusal.value)] == [True, True]
    assert "column 2" not in str(refusal.value)
    first = next(iter(columns))
    for label in (1, "1", first, first.upper()):
        assert read_table(path, label=label).label == first


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": "nope"}, "no column 'nope'.*'a', 'b', 'word'"),
        ({"label": 0}, "from 1 to 3"),
        ({"drop": [4]}, "from 1 to 3"),
        ({"label": "a"}, "measurements"),
        ({"label": 3, "drop": "word"}, "more than one"),
        ({"drop": ["a", 2]}, "no numeric feature"),
        ({"drop": ["word"]}, "no column looks like a label"),
        ({"missing": "mean"}, "'drop' or 'median'"),
    ],
)
def test_bad_options_are_refused(file_of, options, cause):
    with pytest.raises(FileError, match=cause):
        read_table(file_of(a=A, b=B, word=WORDS), **options)


@pytest.mark.parametrize(
    ("name", "values", "header"),
    [
        ("patient_id", RANDOM.integers(1, 9, N), True),
        ("PassengerId", LONG_NUMBERS, True),
        ("n", np.arange(N) + 1, True),
        ("n", RANDOM.permutation(N), True),
        ("x1", np.r_[LONG_NUMBERS[:-1], LONG_NUMBERS[0]], False),
        ("x1", np.sort(RANDOM.choice(99, N, replace=False)), False),
    ],
)
def test_an_id_is_left_out_with_a_note_unless_kept(file_of, name, values, header):
    path = file_of(header, **{name: values, "a": A, "word": WORDS})
    table = read_table(path)
    np.testing.assert_array_equal(table.X, A[:, None])
    assert any(note.startswith("Left out column 1") and "--keep" in note for note in table.notes)
    np.testing.assert_array_equal(read_table(path, keep=[name]).X[:, 0], values)


def test_a_label_chosen_by_its_place_comes_with_the_alternatives(file_of):
    notes = read_table(file_of(a=A, flag=FLAGS, code=CODES)).notes
    assert any("column 2 'flag' could be classes too" in note for note in notes)


def test_measurements_are_not_taken_for_ids(file_of):
    table = read_table(file_of(income=LONG_NUMBERS, acid=CODES, body_index=CODES, ID=A, word=WORDS))
    assert table.feature_names == ("income", "acid", "body_index", "ID")
    assert any("'income', though it may be an ID" in note for note in table.notes)


def test_each_column_left_out_is_named(file_of):
    thin = np.where(CODES == 0, A, np.nan)
    path = file_of(a=A, b=B, word=WORDS, void="", thin=thin, yes=FLAGS == 1, label=CODES)
    table = read_table(path, drop="b")
    assert table.feature_names == ("a", "yes")
    np.testing.assert_array_equal(table.X[:, 1], FLAGS)
    for name in ("b", "word", "void", "thin"):
        assert any(note.startswith("Left out") and repr(name) in note for note in table.notes)


def test_a_file_may_have_no_label(file_of):
    table = read_table(file_of(a=A, code=CODES, label=FLAGS), labelled=False)
    assert (table.y, table.label, table.feature_names) == (None, None, ("a", "code"))


def test_repeated_names_are_told_apart(save):
    assert read_table(save("a,a,class\n1.5,2,u\n3,4,v\n")).feature_names == ("a", "a_2")


GAPS = "?,1,u\n2,NA,u\n3,5,v\n10,,v\n4,9,none\n5,7,?\n6,2,none\n"


def test_incomplete_rows_are_dropped_with_a_note(save):
    table = read_table(save(GAPS), label=3)
    assert table.X.tolist() == [[3, 5], [4, 9], [6, 2]]
    assert table.y.tolist() == ["v", "none", "none"]
    assert (table.rows.tolist(), table.n_file_rows) == ([2, 4, 6], 7)
    assert "3 missing cells in 3 rows" in " ".join(table.notes)
    assert "1 row without a label" in " ".join(table.notes)


def test_missing_cells_can_be_filled_with_medians(save):
    table = read_table(save(GAPS), label=3, missing="median")
    assert table.X.tolist() == [[4, 1], [2, 3.5], [3, 5], [10, 3.5], [4, 9], [6, 2]]
    assert any("filled" in note for note in table.notes)


def test_classes_that_are_spelled_alike_are_pointed_out(save):
    table = read_table(save("a,class\n1.5,Oak\n2,oak\n3,elm\n"))
    assert table.y.tolist() == ["Oak", "oak", "elm"]
    assert any("'Oak' and 'oak'" in note for note in table.notes)


@pytest.mark.parametrize(("name", "place"), [("verdict", 20), ("risk_group", 14), ("verdict", 14)])
def test_among_many_candidates_the_likeliest_are_listed(file_of, name, place):
    columns = [(f"q{j}", np.array(["no", "yes"])[np.roll(FLAGS, j)]) for j in range(20)]
    columns.insert(place, (name, WORDS))
    with pytest.raises(FileError, match="cannot tell") as refusal:
        read_table(file_of(a=A, **dict(columns)))
    assert name in ",".join(str(refusal.value).split(",")[:2])


def test_an_id_that_repeats_is_offered_as_the_label(file_of):
    notes = read_table(file_of(a=A, person_id=np.arange(N) // 2, camera=FLAGS)).notes
    assert any("'person_id' could be classes too" in note for note in notes)
    with pytest.raises(FileError, match="--label from column 2 'person_id'"):
        read_table(file_of(a=A, person_id=np.arange(N) // 2))
