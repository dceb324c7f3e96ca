import csv
import gzip

import pandas as pd
import pytest

from gsml_sdp.io import FileError
from gsml_sdp.io.writing import atomic_path, write_csv, write_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.txt"
    write_text("old", target)

    def fail_halfway():
        with atomic_path(target) as temporary:
            assert (temporary.parent, temporary.suffix) == (tmp_path, ".txt")
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_permissions_are_the_usual_ones_or_those_of_the_replaced_file(tmp_path):
    usual, target = tmp_path / "usual", tmp_path / "target"
    usual.touch()
    write_text("a", target)
    assert target.stat().st_mode == usual.stat().st_mode
    target.chmod(0o600)
    write_text("b", target)
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_text("é", tmp_path / "link")
    assert (tmp_path / "real").read_bytes() == "é".encode()


@pytest.mark.parametrize(("name", "cause"), [("no/out.csv", "does not exist"), (".", "a folder")])
def test_a_bad_target_is_named(tmp_path, name, cause):
    with pytest.raises(FileError, match=cause):
        write_text("a", tmp_path / name)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_stays_text_and_numbers_stay_numbers(tmp_path, dtype):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "a\r=1", "-1", "plain"]
    frame = pd.DataFrame({"=head": pd.Series(cells, dtype=dtype), "z": -0.1})
    write_csv(frame, tmp_path / "out.csv.gz")
    with gzip.open(tmp_path / "out.csv.gz", "rt", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=head", "z"]
    assert [row[0] for row in rows] == ["'" + cell for cell in cells[:6]] + ["a\n=1", "-1", "plain"]
    assert {row[1] for row in rows} == {"-0.1"}
    assert list(frame["=head"]) == cells
