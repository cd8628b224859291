import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "d.csv").write_bytes(text.encode())
        return read_domain(str(tmp_path / "d.csv"), **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a,b,label\n1.5,-2,cat\n3,4e1,dog",
        "\ufeffLabel, a, b\r\n\r\ncat, 1.5, -2\r\ndog, 3, 40\r\n",
        "Run 7;;\n;;\na;b;LABEL\n1,5;−2;cat\n3;40,0;dog\n;;\n",
        'a,b,label\n"1,5",-2,cat\n3,40,dog\n',
        "a\tb\tlabel\t\n1.5\t-2\tcat\t\n# checked\n3\t40\tdog\t\n",
        "a   b  label\n1.5 -2 cat\n3   40 dog\n",
        ",ID,a,b,label\n0,x1,1.5,-2,cat\n1,x2,3,40,dog\n",
        "a,Remarks,b,label\n1.5,checked,-2,cat\n3,,40,dog\n",
        "a,b,label\n1.5,-2,cat\na,b,label\n3,40,dog\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    domain, labels = read(text)
    assert domain.is_vectors and domain.array.dtype == np.float32
    assert domain.array.tolist() == [[1.5, -2], [3, 40]]
    assert (domain.columns, domain.ids, labels.values) == (("a", "b"), ("0", "1"), ("cat", "dog"))


def test_a_target_is_matched_to_the_source_by_column_name(read):
    domain, labels = read("note,B,a\nhello,2,1\n", columns=["a", "b"])
    assert (domain.array.tolist(), domain.columns, labels) == ([[1, 2]], ("a", "b"), None)
    assert read("T,t\n2,1\n", columns=["t", "T"])[0].array.tolist() == [[1, 2]]
    assert read("1,0\n0,1\n1,0\n", columns=["0", "1"])[0].array.tolist() == [[1, 0], [0, 1]]
    assert read("my a\n1\n2\n", columns=["my a"])[0].array.tolist() == [[1], [2]]
    with pytest.raises(UserError, match="line 1 lacks the source's columns 'b'"):
        read("a,c\n1,2\n", columns=["a", "b"])


def test_a_table_from_numpy(tmp_path):
    np.savetxt(tmp_path / "d.csv", [[12, 0.5], [0, 2]], delimiter=",", header="label,a")
    domain, labels = read_domain(str(tmp_path / "d.csv"))
    assert (domain.array.tolist(), labels.values) == ([[0.5], [2]], ("12", "0"))


def test_the_label_column_can_be_named(read):
    domain, labels = read("0,1,Quality\n1,2,5.0\n3,4,6.0\n", label_column="quality")
    assert (domain.columns, labels.values) == (("0", "1"), ("5", "6"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,NaN\n", "line 4, column 'b': 'NaN' is not a finite number"),
        ("a,b\n1,\n3,4\n5,6\n", "line 2, column 'b': ''"),
        ("a,b,label\n1,2,x\n3\n", "line 3, column 'b': ''"),
        ("a,b\n1,1e39\n", "line 2, column 'b': '1e39'"),
        ("a,kind\n1,cat\n", "column 'kind'.*--label_column"),
        ("a,b\n1,2\n1,2,3\n", "line 3 has 3 values"),
        ("a;b\n1,234;2\n", "line 2: '1,234' may hold"),
        ("a;b\n1,5;1.200\n", "column 'b': '1.200'.*one kind of decimal mark"),
        ("a,a\n1,2\n", "names 'a' twice"),
        ("1,2\n3,4\n", "line 1 .* Add a header row"),
        ("1,cat\n3,dog\n", "line 1 .* Add a header row"),
    ],
)
def test_doubtful_tables_are_refused_by_row_and_column(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    x=arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=4),
        elements={"allow_nan": False, "allow_infinity": False},
    ),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    title=st.sampled_from([[], ["Sensors, day 2"]]),
    order=st.permutations(range(5)),
)
def test_any_written_table_reads_back(tmp_path_factory, x, marks, title, order):
    names = [f"f {column}" for column in range(x.shape[1])]
    table = [["label", *names]]
    table += [
        [str(n), *(f"{v:.9e}".replace(".", marks[1]) for v in row)] for n, row in enumerate(x)
    ]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", newline="") as file:
        rows = ([row[at] for at in order if at < len(row)] for row in table)
        csv.writer(file, delimiter=marks[0]).writerows([title, *rows])
    domain, labels = read_domain(str(path), columns=names)
    np.testing.assert_array_equal(domain.array, x)
    assert labels.values == tuple(map(str, range(len(x))))
