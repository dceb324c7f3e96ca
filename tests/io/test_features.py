import numpy as np
import pytest

from gsml_sdp.io import FileError, read_features, read_table


def test_columns_are_matched_by_name_and_the_rest_is_carried_unchanged(save):
    found = read_features(
        save("code,Petal.Width,a,z\n007,1,2,=x\n008,3,4,\n"), ["a", "petal_width"]
    )
    assert found.X.tolist() == [[2, 1], [4, 3]]
    assert found.extra.to_dict("list") == {"code": ["007", "008"], "z": ["=x", ""]}


def test_rows_with_missing_cells_keep_their_place(save):
    path = save("name,a,b\np,,\nq,1,2\nr,?,4\ns,5,9\n")
    found = read_features(path, ["a", "b"])
    assert found.complete.tolist() == [False, True, False, True]
    assert found.X[found.complete].tolist() == [[1, 2], [5, 9]]
    assert found.extra["name"].tolist() == list("pqrs")
    filled = read_features(path, ["a", "b"], missing="median")
    assert filled.X.tolist() == [[3, 4], [1, 2], [3, 4], [5, 9]]
    assert filled.complete.all()


def test_a_file_without_a_header_is_matched_by_place(save):
    path = save("u,1.5,2\nu,3,4\nv,5,6\nv,7,9\n")
    table = read_table(path)
    np.testing.assert_array_equal(read_features(path, table.feature_names).X, table.X)


def test_one_row_is_enough(save):
    assert read_features(save("a,b\n1,2\n"), ["b", "a"]).X.tolist() == [[2, 1]]
    assert read_features(save("1.5,2\n"), ["x1", "x2"]).X.tolist() == [[1.5, 2]]


def test_libsvm_features_that_never_occur_are_zeros(save):
    found = read_features(save("1 2:5\n-1 1:3\n"), ["x1", "x2", "x3"])
    assert found.X.tolist() == [[0, 5, 0], [3, 0, 0]]
    assert found.extra["label"].astype(str).tolist() == ["1", "-1"]
    assert read_features(save("1 1:5\n"), ["x0", "x1"]).X.tolist() == [[0, 5]]


@pytest.mark.parametrize(
    ("content", "names", "cause"),
    [
        ("a,b\n1,2\n", ["a", "c", "d"], "needs the columns 'c', 'd', but the file has 'a', 'b'"),
        ("1,2\n3,4\n", ["x2", "x3"], "'x3'"),
        ("a,b\n1,2\n3,4\n5,six\n", ["a", "b"], "line 4, column 2 'b': 'six'"),
        ("a,b\n1,2\n", ["a", "A"], "same column"),
        ("1 0:1 1:2\n", ["x1", "x2"], "counts features from 0"),
        ("1 1:1 2:2\n", ["x0", "x1"], "counts features from 0"),
    ],
)
def test_a_mismatch_is_named(save, content, names, cause):
    with pytest.raises(FileError, match=cause):
        read_features(save(content), names)
