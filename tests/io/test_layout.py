"""Whatever stands around a table, and however it is written, the table comes back."""

import contextlib
import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gsml_sdp.io import FileError, read_features, read_table

STYLES = st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ","), (" ", ".")])
CLASSES = st.sampled_from([("elm", "oak"), ("red oak", "a, b; c"), ("class 1", "class 2"), (3, 7)])
TITLES = st.lists(st.sampled_from(["Report", "# made in 2024", "", "Trial 7"]), max_size=2)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("layout") / "table"


@st.composite
def tables(draw):
    n, d = draw(st.sampled_from([6, 15, 15, 210])), draw(st.integers(4, 7))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    X = (random.normal(size=(n, d)) * 10.0 ** random.integers(0, 4, d)).round(2)
    frame = pd.DataFrame(X).add_prefix("v")
    frame.insert(draw(st.sampled_from([0, d])), "kind", np.resize(draw(CLASSES), n))
    return frame


def lines_of(frame, style, **options):
    return frame.to_csv(sep=style[0], decimal=style[1], **{"index": False} | options).splitlines()


def assert_reads_as(frame, path, lines, **options):
    path.write_text("\n".join(lines) + "\n")
    table = read_table(path, **options)
    np.testing.assert_array_equal(table.X, frame.drop(columns="kind"))
    assert table.y.tolist() == frame["kind"].tolist()
    return table


@given(tables(), STYLES, TITLES, st.booleans(), st.booleans(), st.data())
def test_titles_comments_and_footers_change_nothing(
    path, frame, style, titles, header, quote, data
):
    assume(header or style[0] != " " or "Trial 7" not in titles)  # That is a row cut short.
    quoting = csv.QUOTE_ALL if quote else csv.QUOTE_MINIMAL
    lines = lines_of(frame, style, header=header, quoting=quoting)
    for extra in data.draw(st.lists(st.sampled_from(["", "# remark", style[0] * 3]), max_size=3)):
        lines.insert(data.draw(st.integers(0, len(lines))), extra)
    table = assert_reads_as(frame, path, titles + lines + data.draw(st.sampled_from([[], ["End"]])))
    assert table.feature_names[-1].startswith("v" if header else "x")


@settings(max_examples=12)
@given(tables(), STYLES)
def test_a_transposed_table_is_the_same_table(path, frame, style):
    cells = frame.map(lambda cell: str(cell).replace(".", style[1])).T.add_prefix("s")
    assert_reads_as(
        frame, path, lines_of(cells, style, index=True, index_label="id"), transpose=True
    )


@given(tables(), STYLES, st.data())
def test_a_row_that_lost_a_cell_is_named_by_its_line(path, frame, style, data):
    lines = lines_of(frame, style)
    at = data.draw(st.integers(2, len(frame)))
    lines[at] = lines_of(frame.drop(columns="v1"), style)[at]
    path.write_text("\n".join(lines))
    with pytest.raises(FileError, match=f"line {at + 1} has {frame.shape[1] - 1} cells"):
        read_table(path)


@settings(max_examples=12)
@given(tables(), st.randoms(use_true_random=False))
def test_a_header_of_sample_numbers_is_never_data(path, frame, random):
    numbers = [str(number) for number in random.sample(range(1, 400), frame.shape[1])]
    names = ["group" if name == "kind" else numbers.pop() for name in frame]
    frame = frame.assign(kind="k" + frame["kind"].astype(str))
    assert_reads_as(frame, path, lines_of(frame, ",.", header=names))


@settings(max_examples=60)
@given(st.text('0123456789e.,;-\t |"#\n\n\nab?\x1f\x1e', max_size=60), st.booleans())
def test_any_text_gives_a_finite_table_or_a_file_error(path, text, transpose):
    path.write_text(text)
    with contextlib.suppress(FileError):
        table = read_table(path, labelled=False, transpose=transpose)
        assert np.isfinite(table.X).all()
        assert table.X.shape == (len(table.rows), len(table.feature_names))


BODY = "".join(f"{i}.5,{9 - i}.25,{i * i}.5,{i % 4}.75,{'uv'[i % 2]}\n" for i in range(8))


@pytest.mark.parametrize(
    "head",
    ["size,size,mass,mass,\nlong,wide,dry,wet,kind", "a,b,c,d,kind\nm,m,g,g,", "7,2,ctrl,31,kind"],
)
def test_headers_of_several_rows_or_with_numbers_are_read(save, head):
    expected = pd.read_csv(io.StringIO(BODY), header=None).iloc[:, :4]
    np.testing.assert_array_equal(read_table(save(f"{head}\n{BODY}")).X, expected)


@pytest.mark.parametrize(
    "content",
    [
        f"size,size,mass,mass,kind\n1,2,1,2,\n{BODY}",
        f"size,,mass,,kind\n2023,2024,2023,2024,name\n{BODY}",
        f"a,b,c,d,kind\n1,2,3,ctrl,name\n{BODY}",
        "gene,1,2,3,4\n" + "".join(f"g{i},{i},{9 - i},{i % 5},{i * i}\n" for i in range(9)),
        "400,410,420,430\n" + BODY.replace(",u", "").replace(",v", ""),
    ],
)
def test_doubt_about_the_header_names_the_header(save, content):
    with pytest.raises(FileError, match="header"):
        read_table(save(content), labelled=False)


@pytest.mark.parametrize("title", ["", "Survey 7,,\n"])
@pytest.mark.parametrize("head", ["", "tax,roads,party\n"])
def test_a_table_of_words_has_a_header_if_its_first_row_never_recurs(save, title, head):
    table = read_table(save(title + head + "y,n,red\nn,n,blue\ny,y,red\nn,y,blue\n"))
    assert table.X.tolist() == [[1, 0], [0, 0], [1, 1], [0, 1]]
    assert table.y.tolist() == ["red", "blue", "red", "blue"]


def test_letters_that_orange_uses_are_data_in_a_table_of_words(save):
    assert len(read_table(save("p,q,class\n\nn,t,d\n\ny,f,e\n\nn,f,d\n\ny,t,e\n")).X) == 4


def test_what_only_a_late_row_shows_applies_to_all_rows(save):
    path = save("1.200;007\n" * 1000 + "2,5;A1\n")
    found = read_features(path, ["x1"], header=False)
    assert found.X[[0, -1], 0].tolist() == [1200, 2.5]
    assert found.extra["x2"].iloc[[0, -1]].tolist() == ["007", "A1"]


def test_classes_keep_every_digit(save):
    for classes in (["0.50", "1.0"], ["9007199254740993", "9007199254740992"]):
        table = read_table(save("a,class\n1.5,{}\n2.5,{}\n".format(*classes)))
        assert table.y.tolist() == classes


CELLS = st.text('ab1 ,;"\n\N{NO-BREAK SPACE}é', max_size=4)


@given(st.lists(st.tuples(CELLS, CELLS, st.booleans()), min_size=1, max_size=6), st.booleans())
def test_cells_come_back_as_the_csv_module_wrote_them(path, rows, quote_all):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
        writer.writerows([["a", "b", "c", "p", "q"], *[[1.5, 2.5, 3.5, "u", "v"]] * 9])
        for p, q, is_longer in rows:
            writer.writerow([1.5, 2.5, 3.5, p, q, *[""] * is_longer])
    found = read_features(path, ["a", "b", "c"], decimal=".").extra[9:]
    assert found.to_numpy().tolist() == [[p.strip(), q.strip()] for p, q, _ in rows]


def test_a_column_of_letters_never_takes_the_digits_of_earlier_files(save):
    for count in range(20, 40):
        read_table(save("a,b,class\n" + "1.5,,7\n2.5,4,8\n" * count))
        table = read_table(save("a,b,class\n" + "1.5,3,u\n2.5,4,v\n" * count))
        assert table.y.tolist() == ["u", "v"] * count
