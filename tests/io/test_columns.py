"""Which column becomes the label, which are left out, and what happens to missing cells."""

import numpy as np
import pandas as pd
import pytest

from gsml_sdp.io import Coding, FileError, read_features, read_table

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
        ({"a": A, "Class": CODES, "flag": FLAGS, "word": np.sort(WORDS)}, "Class"),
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
        ({"drop": ["a", 2]}, "no feature is left"),
        ({"drop": ["word"]}, "no column looks like a label"),
        ({"missing": "mean"}, "'drop' or 'median'"),
        ({"decimal": ";"}, "decimal mark must be"),
    ],
)
def test_bad_options_are_refused(file_of, options, cause):
    with pytest.raises(FileError, match=cause):
        read_table(file_of(a=A, b=B, word=WORDS), **options)


def test_each_row_lies_together_in_memory(file_of):
    path = file_of(a=A, b=B, label=WORDS)
    assert read_table(path).X.flags.c_contiguous
    assert read_features(path, ["a", "b"]).X.flags.c_contiguous


@pytest.mark.parametrize(
    ("name", "values", "header"),
    [
        ("patient_id", RANDOM.integers(1, 9, N), True),
        ("PassengerId", LONG_NUMBERS, True),
        ("n", np.arange(N) + 1, True),
        ("n", np.r_[np.nan, 1:N], True),
        ("code", np.sort(LONG_NUMBERS), True),
        ("n", RANDOM.permutation(N), True),
        ("x1", np.r_[LONG_NUMBERS[:-1], LONG_NUMBERS[0]], False),
        ("x1", np.r_[LONG_NUMBERS[:-1], np.nan], False),
        ("x1", np.sort(RANDOM.choice(99, N, replace=False)), False),
    ],
)
def test_an_id_is_left_out_with_a_note_unless_kept(file_of, name, values, header):
    path = file_of(header, **{name: values, "a": A, "word": WORDS})
    table = read_table(path)
    np.testing.assert_array_equal(table.X, A[:, None])
    assert any(note.startswith("Left out column 1") and "--keep" in note for note in table.notes)
    np.testing.assert_array_equal(read_table(path, keep=[name]).columns[name], values)


def test_a_label_chosen_by_its_place_comes_with_the_alternatives(file_of):
    notes = read_table(file_of(a=A, flag=FLAGS, code=CODES)).notes
    assert any("column 2 'flag' could be classes too" in note for note in notes)


def test_measurements_are_not_taken_for_ids(file_of):
    table = read_table(file_of(income=LONG_NUMBERS, acid=FLAGS, body_index=FLAGS, ID=A, word=WORDS))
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


def test_incomplete_rows_can_be_dropped_with_a_note(save):
    table = read_table(save(GAPS), label=3, missing="drop")
    assert table.X.tolist() == [[3, 5], [4, 9], [6, 2]]
    assert table.y.tolist() == ["v", "none", "none"]
    assert (table.rows.tolist(), table.n_file_rows) == ([2, 4, 6], 7)
    assert "3 missing cells in 3 rows" in " ".join(table.notes)
    assert "1 row without a label" in " ".join(table.notes)


def test_missing_cells_are_filled_with_medians(save):
    table = read_table(save(GAPS), label=3)
    assert table.X.tolist() == [[4, 1], [2, 3.5], [3, 5], [10, 3.5], [4, 9], [6, 2]]
    assert any("filled" in note for note in table.notes)


def test_a_class_has_its_commonest_spelling_but_case_matters_in_a_code(file_of):
    table = read_table(
        file_of(a=A[:8], label=["Oak", "oak", "oak", "OAK.", "a", "A", "AaBb", "aaBb"])
    )
    assert table.y.tolist() == ["oak"] * 4 + ["a", "A", "AaBb", "aaBb"]


def test_a_code_typed_once_in_the_other_case_is_asked_about(file_of):
    with pytest.raises(FileError, match=r"line 25, column 2 'label': 'b' occurs once"):
        read_table(file_of(a=A, label=[*"AB" * 11, "B", "b"]))
    assert set(read_table(file_of(a=A, label=[*"AB" * 11, "b", "b"])).y) == {"A", "B", "b"}


def test_every_candidate_is_offered_whatever_its_name(file_of):
    columns = [(f"q{j}", np.array(["no", "yes"])[np.roll(FLAGS, j)]) for j in range(20)]
    columns.insert(14, ("default", FLAGS))
    with pytest.raises(FileError, match=r"cannot tell.*'default'"):
        read_table(file_of(a=A, **dict(columns)))


def test_an_id_that_repeats_is_offered_as_the_label(file_of):
    notes = read_table(file_of(a=A, person_id=np.arange(N) // 2, camera=FLAGS)).notes
    assert any("'person_id' could be classes too" in note for note in notes)
    with pytest.raises(FileError, match="--label from column 2 'person_id'"):
        read_table(file_of(a=A, person_id=np.arange(N) // 2))


def test_a_class_beside_its_copy_is_not_taken_for_the_label_and_no_copy_is_a_feature(file_of):
    alive = np.array(["no", "yes"])[FLAGS]
    path = file_of(survived=FLAGS, pclass=CODES, age=A, **{"class": WORDS}, alive=alive)
    with pytest.raises(FileError, match=r"--label from column 1 'survived'"):
        read_table(path)
    assert read_table(path, label="survived").coding.columns == ["pclass", "age", "class"]
    assert read_table(path, label="class").coding.columns == ["survived", "age", "alive"]


def test_the_names_of_many_numbered_classes_are_no_feature(file_of):
    y = np.arange(120) % 40
    path = file_of(a=RANDOM.normal(size=120), name=[f"n{k * 7 % 40}" for k in y], label=y)
    assert read_table(path).feature_names == ("a",)


def test_a_target_in_other_units_is_no_feature(file_of):
    a, price = RANDOM.normal(size=(2, 60))
    path = file_of(a=a, log_price=price, price=np.exp(price), rebate=-price, near=price + a / 9)
    table = read_table(path, label="price", continuous=None)
    assert table.feature_names == ("a", "near")
    np.testing.assert_array_equal(table.y, np.exp(price))


PEOPLE = np.arange(N) // 2


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [
        ("patient_id", PEOPLE + 70, {}),
        ("subject", PEOPLE, {}),
        ("who", [f"p{person}" for person in PEOPLE], {}),
        ("site", PEOPLE, {"group": "site"}),
    ],
)
def test_an_id_that_repeats_gives_the_groups_and_is_no_feature(file_of, name, cells, options):
    table = read_table(file_of(a=A, **{name: cells}, label=PEOPLE % 2), **options)
    assert (table.feature_names, table.groups.tolist()) == (("a",), PEOPLE.tolist())


def test_other_columns_give_no_groups(file_of):
    assert read_table(file_of(id=np.arange(N), age=PEOPLE, w=WORDS, label=FLAGS)).groups is None


def test_a_code_far_outside_a_column_is_a_gap_there_and_in_new_rows(file_of):
    co, wide = np.r_[-200, -200, A[2:]], np.r_[-200, 900 + 90 * B[1:]]
    path = file_of(co=co, wide=wide, debt=np.r_[-200, 90 * B[1:].clip(-2)], label=FLAGS)
    assert read_table(path, keep="co").X[0].tolist() == [-200] * 3
    table = read_table(path)
    filled = [np.median(co[2:]), np.median(wide[1:]), -200]
    assert table.X[0].tolist() == filled
    stored = Coding.from_dict(table.coding.to_dict())
    new = file_of(co=[-200], wide=[-200], debt=[-200])
    assert read_features(new, stored, missing="median").X.tolist() == [filled]
