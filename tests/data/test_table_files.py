import csv
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pyarrow import parquet

from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.tables import column_types, table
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
        "Run, 7\n" * 49 + "a,b,label\n1.5,-2,cat\n3,40,dog\n",
        "Notes\n" * 49 + "a;b;label\n1.5;-2;cat\n3;40;dog\n",
        "day,a,b,school,label\n2024-01-31,1.5,-2,11th,cat\n2024-02-01,3,40,college,dog\n",
        "a,b,seen,drive,label\n1.5,-2,31/01/24 10:00,4WD,cat\n3,40,1 Feb 2024,front,dog\n",
        "a,b,seen,label\n1.5,-2,1 2 2024 10 30,cat\n3,40,2 2 2024 11 30,dog\n",
        "a,b,gone,label\n1.5,-2,nan,cat\n\N{FULLWIDTH DIGIT THREE},40,nan,dog\n",
        "InvoiceNo,a,b,label\n536365,1.5,-2,cat\nC536379,3,40,dog\n",
        "a,b,label\n1.5,-2,cat\na,b,label\n3,40,dog\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    domain, labels = read(text)
    assert domain.is_vectors and domain.array.dtype == np.float32
    numbers = [name not in domain.types for name in domain.columns]
    assert domain.array[:, numbers].tolist() == [[1.5, -2], [3, 40]]
    assert np.array(domain.columns)[numbers].tolist() == ["a", "b"]
    assert labels.values == ("cat", "dog")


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
        ("a,b\n1,2\n\n3,inf\n", "line 4, column 'b': 'inf' is not a finite number"),
        ("a,label\n1,x\n2,x\n3O,y\n", "line 4, column 'a': '3O' .*--ignore_columns"),
        ("a,b,label\n1,5%,x\n2,7%,y\n", "line 2, column 'b': '5%'"),
        ("a,b,label\n1,2,x\n3\n", "line 3 has 1 values"),
        ("a,b\n1,1e39\n", "line 2, column 'b': '1e.?39'"),
        ("a,b\n1,2\n1,2,3\n", "line 3 has 3 values"),
        ("a;b\n1,234;2\n", "line 2: '1,234' may hold"),
        ("a;b\n1,5;1.200\n", "column 'b': '1.200'.*one kind of decimal mark"),
        ("lot_id,a,label\n7,1,x\n8,2,y\nTotal,3,\n", "line 4 holds totals"),
        ("lot,a\nB7,1\nB8,2\nTotal:,3\n,\n", "line 4 holds totals"),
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
    lines = [["label", *names]]
    lines += [
        [str(n), *(f"{v:.9e}".replace(".", marks[1]) for v in row)] for n, row in enumerate(x)
    ]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    with path.open("w", newline="") as file:
        rows = ([row[at] for at in order if at < len(row)] for row in lines)
        csv.writer(file, delimiter=marks[0]).writerows([title, *rows])
    domain, labels = read_domain(str(path), columns=names)
    np.testing.assert_array_equal(domain.array, x)
    assert labels.values == tuple(map(str, range(len(x))))


@pytest.mark.parametrize("mark", ["", "?", "NULL", "NaN", "#N/A", "-", "\\N"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_missing_values_are_nan(read, mark, delimiter):
    domain, _ = read(f"label,a,b\nx,{mark},2.5\ny,3,{mark}\nx,5,6\n".replace(",", delimiter))
    np.testing.assert_array_equal(domain.array, [[np.nan, 2.5], [3, np.nan], [5, 6]])


def test_columns_can_be_ignored_and_unused_ones_may_hold_anything(read):
    text = "a,Ticket No,b,label\n1,5%,2,x\n"
    assert read(text, ignore_columns=["ticket_no"])[0].columns == ("a", "b")
    with pytest.raises(UserError, match="Did you mean 'Ticket No'"):
        read(text, ignore_columns=["Tiket"])
    domain, _ = read("a,b\n1,C17\n", columns=["a", "b", "c"], unused={"b", "c"})
    np.testing.assert_array_equal(domain.array, [[1, np.nan, np.nan]])


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "numbers", "reason"),
    [
        ("customer_id", np.arange(5), "identifies rows"),
        ("PassengerId", RANDOM.integers(0, 9, 50), "identifies rows"),
        ("record", 10**12 + 10 * RANDOM.permutation(50), "identifies rows"),
        ("depth", np.cumsum(RANDOM.integers(1, 99, 50)), None),
        ("Serial No", RANDOM.integers(0, 10**9, 50), "identifies rows"),
        ("day", 20240101 + RANDOM.integers(0, 28, 50), column_types.HOLDS_DATES),
        ("timestamp", 1.7e9 + RANDOM.random(50), column_types.HOLDS_DATES),
        ("created_at", 1.7e12 + RANDOM.integers(0, 9, 50), column_types.HOLDS_DATES),
        ("Day", 45322 + RANDOM.integers(0, 9, 50), column_types.HOLDS_DATES),
        ("customerid", RANDOM.integers(0, 10**9, 50), "identifies rows"),
        ("amount_paid", RANDOM.integers(0, 10**6, 50), None),
        ("sales_to_date", RANDOM.random(50), None),
        ("reaction time", RANDOM.random(50), None),
        ("citric acid", RANDOM.integers(0, 20, 50), None),
        ("income", RANDOM.integers(10**4, 10**6, 50), None),
        ("Id current", RANDOM.random(50), None),
        ("age", np.sort(RANDOM.integers(18, 60, 50)), None),
    ],
)
def test_ids_and_dates_are_told_from_measurements(name, numbers, reason):
    assert column_types.why_no_feature(name, numbers.astype(float)) == reason


def test_parquet_reads_as_csv_does(tmp_path, monkeypatch, caplog):
    rows = pa.table(
        {
            "a": [1.5, None],
            "when": np.array(["2024-01-31", "2024-02-01"], "datetime64[D]"),
            "b": ["-2", "40"],
            "tags": [[1], [2, 3]],
            "label": pa.array(["cat", "dog"]).dictionary_encode(),
            "__index_level_0__": [4, 9],
        }
    )
    parquet.write_table(rows, path := tmp_path / "d.parquet")
    parquet.write_to_dataset(rows, tmp_path / "parts.parquet", ["label"])
    for name in ("d.parquet", "parts.parquet"):
        domain, labels = read_domain(str(tmp_path / name))
        np.testing.assert_array_equal(domain.array[:, [0, 2]], [[1.5, -2], [np.nan, 40]])
        assert (domain.columns, labels.values) == (("a", "when", "b"), ("cat", "dog"))
    assert domain.types == {"when": "date"} and "'tags' is left out" in caplog.text
    monkeypatch.setattr(table, "MAX_CELLS", 11)
    with pytest.raises(UserError, match="larger than the limit"):
        read_domain(str(path))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match="cannot be read as Parquet"):
        read_domain(str(path))


def test_a_row_of_missing_values_is_no_comment_and_no_header(read):
    assert read("a,label\n#N/A,x\n1,y\n")[1].values == ("x", "y")
    assert read("a,b\n1,?\n2,3\n4,5\n")[0].columns == ("a", "b")
    assert np.isnan(read("a,b\n?,?\n", columns=["a", "b"])[0].array).all()


WORDS = "red green blue pale dark very light deep".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2", "4", "5more"] * 3, "category"),
        (["True", "False", ""] * 3, "boolean"),
        (["yes", "NO"] * 3, "boolean"),
        (["F", "N"] * 3, "category"),
        (["2024-01-31", "2024-02-01 10:30", "NA"], "date"),
        (["31/01/2024", "01/02/2024"], "date_dmy"),
        (["1/31/2024 1:05 PM", "2/1/2024 9:00 AM"], "date_mdy"),
        ([" ".join(RANDOM.choice(WORDS, 4)) for _ in range(60)], "text"),
        ([f"city {number % 2000}" for number in range(6000)], "category"),
    ],
)
def test_each_column_gets_its_type(read, cells, kind):
    domain, _ = read("x,a,label\n" + "".join(f"{cell},0.5,cat\n" for cell in cells))
    assert domain.types == {"x": kind}


def test_a_type_can_be_given_and_dates_are_never_guessed(read, caplog):
    text = "zip,day,label\n1010,01/02/2024,x\n2020,03/04/2024,y\n"
    assert read(text)[0].columns == ("zip",)
    assert "--column_types=day:date_dmy" in caplog.text
    domain, _ = read(text, column_types=[("zip", "category"), ("day", "date_mdy")])
    assert domain.cells["zip"].tolist() == ["1010", "2020"]
    assert domain.cells["day"][0].startswith("2024-01-02")


FRAME = pd.DataFrame(
    {
        "size": [1.5, np.nan, 3.0],
        "colour": ["red", "grün", None],
        "sold": [True, False, True],
        "day": pd.to_datetime(["2024-01-31", None, "2023-12-01"]),
        "label": ["cat", "dog", "cat"],
    }
)


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "xlsx", "parquet", "tsv"]
)
def test_every_format_gives_the_same_table(read, tmp_path, suffix):
    path = tmp_path / f"other.{suffix}"
    if "sv" in suffix:
        FRAME.to_csv(path, sep="\t" if suffix == "tsv" else ",", index=False)
    else:
        (FRAME.to_excel if suffix == "xlsx" else FRAME.to_parquet)(path, index=False)
    expected, expected_labels = read(FRAME.to_csv(index=False))
    domain, labels = read_domain(str(path))
    assert domain.types == {"colour": "category", "sold": "boolean", "day": "date"}
    np.testing.assert_array_equal(domain.array, expected.array)
    assert (domain.ids, labels.values) == (expected.ids, expected_labels.values)


def test_sentences_line_breaks_and_long_cells_are_no_header(read):
    rows = [f"I bought {n} of these and would buy {n + 1} more,{n % 2}" for n in range(40)]
    domain, labels = read("\n".join(["text,label", *rows, "so long " * 20_000 + ",1"]))
    assert (domain.types, len(labels)) == ({"text": "text"}, 41)
    assert read('"size\n(cm)",label\n1,x\n2,y\n')[0].columns == ("size (cm)",)


def test_a_table_from_r(read):
    domain, labels = read(
        '"a" "kind" "label"\n"1" 1.5 "u v" "cat"\n"2" NA "w" NA\n"3" 2 NA "dog"\n'
    )
    np.testing.assert_array_equal(domain.array[:, 0], [1.5, np.nan, 2])
    assert (domain.cells["kind"].tolist(), labels.values) == (["u v", "w", ""], ("cat", "", "dog"))


def test_classes_and_row_numbers_stay_as_written(read_source, tmp_path):
    text = "a,label\n1.5,001\n,\n\n2.5,002\n"
    (tmp_path / "d.csv").write_text(text)
    assert read_source(tmp_path / "d.csv") == [("0", "001"), ("2", "002")]
    assert pd.read_csv(io.StringIO(text)).a[2] == 2.5


def test_a_source_without_classes_is_refused_for_the_true_reason(read_source, tmp_path):
    (tmp_path / "d.csv").write_text("a,kind\n1,cat\n2,dog\n")
    with pytest.raises(UserError, match=r"no column named 'label'.*'a', 'kind'"):
        read_source(tmp_path / "d.csv")
    counts = np.random.default_rng(0).integers(0, 600, 1500)
    (tmp_path / "d.csv").write_text("a,label\n" + "".join(f"0.5,{n}\n" for n in counts))
    with pytest.raises(UserError, match="only classif"):
        read_source(tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.arff", b"@relation r\n@attribute a numeric\n@data\n1\n2\n"),
        ("d.libsvm", b"1 1:0.5 2:1\n0 1:0.25 3:1\n"),
        ("d.txt", b"1 1:0.5 2:1\n0 1:0.25 3:1\n"),
        ("d.dcm", bytes(128) + b"DICM" + bytes(64)),
    ],
)
def test_an_unknown_format_is_told_which_are_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match="CSV") as refusal:
        read_domain(str(tmp_path / name))
    assert "Parquet" in str(refusal.value) and "header row" not in str(refusal.value)


def test_parquet_as_the_hub_serves_it(tmp_path):
    names = {"info": {"features": {"label": {"names": ["cat", "dog"]}}}}
    metadata = {"huggingface": json.dumps(names)}
    Image.new("RGB", (4, 3)).save(picture := io.BytesIO(), "PNG")
    columns = {
        "embedding": [[0.5, 1.0], [2.0, 3.0]],
        "image": [{"bytes": picture.getvalue(), "path": None}] * 2,
    }
    for name, cells in columns.items():
        rows = pa.table({name: cells, "label": [1, 0]}, metadata=metadata)
        parquet.write_table(rows, tmp_path / "d.parquet")
        domain, labels = read_domain(str(tmp_path / "d.parquet"))
        assert (labels.values, domain.is_vectors) == (("dog", "cat"), name == "embedding")
        assert not domain.is_vectors or domain.array.tolist() == cells


def test_parquet_parts_may_differ_and_outer_folders_are_no_columns(tmp_path):
    (folder := tmp_path / "year=2020").mkdir()
    first = {"a": [1], "b": pa.nulls(1), "label": np.float32([0.1])}
    second = {"a": [1.5], "b": [2], "c": ["3"], "label": np.float32([0.2])}
    for at, part in enumerate((first, second)):
        parquet.write_table(pa.table(part), folder / f"part-{at}.parquet")
    (folder / "_SUCCESS").touch()
    assert read_domain(str(folder / "part-1.parquet"))[0].columns == ("a", "b", "c")
    domain, labels = read_domain(str(folder.rename(tmp_path / "out")))
    np.testing.assert_array_equal(domain.array, [[1, np.nan, np.nan], [1.5, 2, 3]])
    assert labels.values == ("0.1", "0.2")


@pytest.mark.parametrize(
    ("labels", "message"),
    [([[0], [1]], "holds lists"), ([b"x", b"y"], "bytes"), ([0] * 3, "2 rows")],
)
def test_unusable_parquet_is_refused(tmp_path, monkeypatch, labels, message):
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    parquet.write_table(pa.table({"a": range(len(labels)), "label": labels}), tmp_path / "d.pq")
    with pytest.raises(UserError, match=message):
        read_domain(str(tmp_path / "d.pq"))


def test_a_stray_quotation_mark_swallows_no_rows(read):
    with pytest.raises(UserError, match="line 3 opens a quotation mark"):
        read('text\tlabel\nfine\tx\n"Great\tx\ndull\ty\n"Bad he said\ty\n')
    long = "word " * 30_000
    _, labels = read(f'text,label\n"a ""b""\nc",x\n"{long}\nd",y\n')
    assert labels.values == ("x", "y")


def test_total_may_be_a_category_or_a_class(read):
    assert len(read("loss,a\nTotal,1\nPartial,2\nTotal,3\n")[0]) == 3
    assert len(read("label,a\nPartial,1\nPartial,2\nTotal,3\n")[0]) == 3


@pytest.mark.parametrize(
    "form",
    [
        "({}.5)",
        "{}.5-",
        "1\xa0{}.5",
        "1\u202f{}",
        "1\u2019{}",
        "₹{}",
        "{}\xa0€",
        "{}.5 kg",
        "{}.5°C",
    ],
)
def test_formatted_numbers_are_no_ids_or_categories(read, form):
    rows = [f"{form.format(number)},x\n" for number in range(100, 130)]
    with pytest.raises(UserError, match=r"line 2, column 'a': .* Write plain numbers"):
        read("a,label\n" + "".join(rows))


def test_a_few_sizes_are_categories():
    assert column_types.infer_type("engine", pd.Series(["1.6L", "2.0L"] * 20)) == "category"


def test_a_duration_is_a_number_of_seconds(tmp_path):
    pd.DataFrame({"stay": pd.to_timedelta(["90s", "1h"])}).to_parquet(tmp_path / "d.parquet")
    domain, _ = read_domain(str(tmp_path / "d.parquet"))
    assert domain.array.tolist() == [[90], [3600]]


def test_parquet_may_be_named_after_its_compression(tmp_path):
    pd.DataFrame({"a": [1.5, 2]}).to_parquet(tmp_path / "d.parquet.gzip", compression="gzip")
    assert read_domain(str(tmp_path / "d.parquet.gzip"))[0].array.tolist() == [[1.5], [2]]


def test_json_lines_are_no_csv(read):
    with pytest.raises(UserError, match="in the JSON format"):
        read('{"a":1,"b":2}\n{"a":3,"b":4}\n')
