import pytest

from gsml_sdp.io import FileError, read_table

DATA = "code,name,a\n14,p,1.5\n11,q,2.5\n13,r,3.5\n12,s,4.5\n"
Y = ["red oak", "red oak", "old elm", "old elm"]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(Y),
        "\n".join(["kind", *Y]),
        ",".join(Y),
        ",0\n" + "".join(f"{i},{name}\n" for i, name in enumerate(Y)),
        "code,kind\n11,red oak\n12,old elm\n13,old elm\n14,red oak\n15,ash\n",
        "sample;kind\ns;old elm\nr;old elm\nq;red oak\np;red oak\n",
        's "old elm"\nr "old elm"\nq "red oak"\np "red oak"\n',
    ],
)
def test_labels_are_matched_by_id_or_else_in_order(save, content):
    table = read_table(save(DATA), labels=save(content, "y"))
    assert table.y.tolist() == Y
    assert ("code" in table.feature_names) != content.startswith("code")


def test_a_row_that_the_labels_do_not_mention_is_dropped(save):
    labels = save("name,p,q\ns,1,7\nq,2,7\np,1,8\n", "y")
    table = read_table(save(DATA), labels=labels, label="q")
    assert (table.y.tolist(), table.rows.tolist()) == ([8, 7, 7], [0, 1, 3])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\n2\n1\n", "3 labels and no header, for 4 rows"),
        ("kind\nu\nv\nu\n", "3 labels under a header"),
        ("name,kind\nw,u\nx,u\ny,v\nz,v\n", "none of the IDs"),
        ("id\n1\n2\n3\n4\n", "no column looks like a label"),
    ],
)
def test_labels_that_do_not_fit_are_refused(save, content, cause):
    with pytest.raises(FileError, match=cause):
        read_table(save(DATA), labels=save(content, "y"))
