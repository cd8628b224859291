import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fisher_da_tf import files
from fisher_da_tf.data.readers import text_files
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

A, B = "Real World/Alarm_Clock/1.jpg", "Real World/Bike/2 b.JPG"


@pytest.fixture
def write(make_images):
    make_images(A, B)

    def write(text, encoding="utf-8"):
        Path("list.txt").write_bytes(text.encode(encoding))
        return "list.txt"

    return write


@pytest.mark.parametrize(
    "text",
    [
        f"{A} 0\n{B} 1",
        f"{A} 1\n{B} 7\n",
        f"{A} 0.0\n{B} 01\n",
        f"{A} Alarm_Clock\n{B}\tBike\n",
        f"\ufeff{A} 0\r\n\r\n  {B}   1 \r\n".replace("/", "\\"),
        f'"./{A}" 0\n# old.jpg 2\n"{B}" 1\n',
        f"My images, 2024\npath label\n{A} 0\n{B} 1\n",
        f"{A},0\n{B},1\n",
        f"0;{A}\n1;{B}\n",
        f"My images;;\n;;\nPath;Width;LABEL\n{A};4;Alarm_Clock\n;;\n{B};4;Bike\n",
        f"file\tspecies\n{A}\t3\nfile\tspecies\n{B}\t4\n",
        f",image,Class,split\n0,{A},5,train\n1,{B},6,train\n",
        f'path, note, label\n{A}, "two\nlines", 0\n{B}, "a, b", 1\n',
    ],
)
def test_lists_as_people_save_them(write, read_source, text):
    assert read_source(write(text)) == [(A, "Alarm_Clock"), (B, "Bike")]


@pytest.mark.parametrize("text", [f"{B}\n{A}\n", f"id,path\n1,{B}\n2,{A}\n", f"{B},\n{A},\n"])
def test_a_list_needs_no_labels(write, text):
    domain, labels = read_domain(write(text))
    assert (domain.ids, labels) == ((B, A), None)


def test_paths_are_absolute_or_relative_to_the_list(write, tmp_path):
    Path("Real World/list.txt").write_text(f"Alarm_Clock/1.jpg\n{tmp_path / B}\n")
    assert read_domain("Real World/list.txt")[0].ids == (A, str(tmp_path / B))


def test_accents_match_however_they_are_stored(write, make_images):
    make_images("caf\u00e9.jpg")
    assert read_domain(write("cafe\u0301.jpg\n"))[0].paths[0].samefile("caf\u00e9.jpg")


def test_labels_win_over_folders(write, read_source):
    assert read_source(write(f"{A} Bike\n{B} wall clock\n")) == [(A, "Bike"), (B, "wall clock")]
    assert read_source(write(f"{A} 0\n{A} 1\n{B} 1\n")) == [(A, "0"), (A, "1"), (B, "1")]


def test_folders_name_numbers_despite_subfolders_and_a_corrected_label(make_images, read_source):
    make_images("cat/a.jpg", "cat/more/b.jpg", "dog/a.jpg")
    Path("list.txt").write_text("cat/a.jpg 0\ncat/more/b.jpg 0\ndog/a.jpg 1\n" * 4 + "cat/a.jpg 1")
    assert [name for _, name in read_source("list.txt")] == ["cat", "cat", "dog"] * 4 + ["dog"]


def test_the_label_column_can_be_named(write, read_source):
    spec = write(f"path,label,Fine kind\n{A},x,p\n{B},x,q\n")
    assert read_source(spec, label_column="fine_kind") == [(A, "p"), (B, "q")]
    assert read_domain(spec, label_column="absent")[1] is None


def test_a_skipped_file_takes_its_label_along(write, read_source):
    spec = write(f"{A} a\ngone.jpg c\n{B} b\n")
    assert read_source(spec, skip_unreadable=True) == [(A, "a"), (B, "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{A} 0\n\ngone.jpg 1\n", "line 3: gone.jpg: no such file\n.*--skip_unreadable"),
        ("x/1.jpg 0\nx/2.jpg 1\n", "line 1: x/1.jpg: .* relative to the list"),
        (f"{A} 0\n{B}\n", "line 2: .* has no label"),
        (f"{A},0\n{B},NA\n", "line 2: .* has no label"),
        (f"{A},0\n,1\n", "line 2 has no path"),
        (f"{A} 0 1\n{B} 1 1\n", "line 1 has more values"),
        (f"path,label\n{A},a\n{B},b,c\n", "line 3 has more values"),
        (f"{A},0,4\n{B},1,4\n", "line 1 has several values .* header"),
        (f"path,a,b\n{A},0,4\n{B},1,4\n", "no labels.*--label_column"),
        (f"path,label,Label\n{A},0,4\n", "two columns named 'label'"),
        (f'path,label\n{A},"a\n{B},b\n', "line 2 is not valid CSV"),
        ("\n \n", "is empty"),
        ("Dear reader\n", "no rows below its header"),
    ],
)
def test_doubtful_lists_are_refused_by_line(write, read_source, text, message):
    with pytest.raises(UserError, match=message):
        read_source(write(text))


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_other_encodings_are_named_as_the_cause(write, encoding, line):
    with pytest.raises(UserError, match=f"line {line} is not UTF-8"):
        read_domain(write(f"{A} tea\n{B} café\n", encoding))


def test_limits_on_text(write):
    with pytest.raises(UserError, match="line 1 is longer than the limit"):
        read_domain(write("a" * (text_files.MAX_LINE_LENGTH + 1)))
    with Path("list.txt").open("wb") as file:
        file.truncate(text_files.MAX_TEXT_BYTES + 1)
    with pytest.raises(UserError, match="larger than the limit"):
        read_domain("list.txt")


STEMS = ["a", "b c", "d,e", "f;g", "#h", "it's", "é 1", "x.jpg y", "=1+1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for stem in STEMS:
        Image.new("L", (1, 1)).save(folder / f"{stem}.png")
    return folder


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(st.sampled_from(STEMS), st.sampled_from(["cat", "big dog", "a,b", "<b>", "7"])),
        min_size=1,
        max_size=5,
    ),
    delimiter=st.sampled_from([",", ";", "\t", None]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    top=st.sampled_from([[], [["Path", "LABEL"]], [["My list"], ["file", "label"]]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_any_written_list_reads_back(folder, rows, delimiter, end, top, encoding):
    table = top + [[f"{stem}.png", label] for stem, label in rows]
    text = io.StringIO()
    if delimiter:
        csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(table)
    else:
        text.writelines(" ".join(row) + end for row in table)
    (folder / "list.txt").write_bytes(text.getvalue().encode(encoding))
    domain, labels = read_domain(str(folder / "list.txt"))
    assert [path.stem for path in domain.paths] == [stem for stem, _ in rows]
    assert list(labels.values) == [label for _, label in rows]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["a.png", "z.jpg", "label", "1", "2.5", *' \t,;"#/\n\n']), max_size=14)
)
def test_any_text_is_read_or_refused_with_a_message(folder, pieces):
    (folder / "any.txt").write_text("".join(pieces))
    try:
        domain, labels = read_domain(str(folder / "any.txt"))
    except UserError as error:
        assert "any.txt" in str(error)
    else:
        assert len(domain) and (labels is None or len(labels) == len(domain))


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n1,cat\n2,dog\n007,cat\n",
        "label,id\n1,1\n2,2\n1,7\n",
        "image_id;breed\n1.png;cat\n2.jpg;dog\n007.png;cat\n",
        "image,cat,dog,split\n1,1.0,0.0,a\n2,0.0,1.0,a\n007,1.0,0.0,b\n",
        "path,width,cat,dog\ntrain/1.png,4,1,0\ntrain/2.jpg,4,0,1\ntrain/007.png,4,1,0\n",
    ],
)
def test_ids_and_marks_as_competitions_publish_them(make_images, text):
    names = "train/1.png", "train/2.jpg", "train/007.png"
    make_images(*names, "test/1.png", "test/2.jpg")
    Path("trainLabels.csv").write_text(text)
    domain, labels = read_domain("trainLabels.csv")
    assert domain.ids == names
    assert labels.values in (("cat", "dog", "cat"), ("1", "2", "1"))


def test_doubtful_ids_and_marks(make_images, read_source):
    make_images("a/1.jpg", "a/2.jpg", "a/3.jpg", "b/3.jpg", "a/4.jpg")
    path = Path("list.csv")
    for text, message in {
        "id,label\n1,x\n2,y\n3,x\n": "'3' could be a/3.jpg or b/3.jpg",
        "id,label\n9,x\n1,x\n2,y\n": "line 2: 9: no such file",
        "id,x,y\n1,1,0\n2,1,1\n4,0,1\n": "line 3: .* both 'x' and 'y'",
    }.items():
        path.write_text(text)
        with pytest.raises(UserError, match=message):
            read_source(path)
    path.write_text("id,width,label\n1,0.5,x\n2,0.7,y\n")
    assert read_domain("list.csv")[0].is_vectors
    assert not read_domain("list.csv", expects_images=True)[0].is_vectors


def test_our_own_predictions_read_back_from_anywhere(make_images, tmp_path, monkeypatch):
    names = ["=a/1.jpg", "photos/caf\udce9.jpg"]
    make_images(*(f"work/{name}" for name in names))
    rows = [(names[0], "-x", 0.5), (names[1], "y", 0.9)]
    files.write_csv(path := tmp_path / "run/out.csv", ("path", "label", "confidence"), rows)
    monkeypatch.chdir("work")
    assert read_domain(str(path))[1].values == ("-x", "y")
    monkeypatch.chdir(tmp_path)
    path.with_name("run.json").write_text(json.dumps({"working_folder": str(tmp_path / "work")}))
    assert read_domain(str(path))[0].paths == tuple(tmp_path / "work" / name for name in names)
    path.write_text("path,label,confidence\n0,cat,0.5\n")
    with pytest.raises(UserError, match="predictions by row number"):
        read_domain(str(path))


@pytest.mark.parametrize(
    "text",
    [
        ",id,label\n0,2,photo\n1,0,b\n2,1,b\n",
        "id,image,label\n0,2,photo\n1,0,b\n2,1,b\n",
        "Photo ID\nname,kind\n2,photo\n0,b\n1,b\n",
        "2,photo\n0,b\n1,b\n",
        "mask,image,label\nm/a.png,train/2.jpg,photo\nm/a.png,train/0.jpg,b\nm/a.png,train/1.jpg,b",
    ],
)
def test_no_other_column_is_taken_for_the_images(make_images, read_source, text):
    make_images("m/a.png", *(f"{split}/{n}.jpg" for split in ("train", "test") for n in range(3)))
    Path("Training_set.csv").write_text(text)
    found = read_source("Training_set.csv", expects_images=True)
    assert found == [("train/2.jpg", "photo"), ("train/0.jpg", "b"), ("train/1.jpg", "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9,x\n1,x\n2,y\n", "line 1: 9: no such"),
        ("id,label\n#REF!,x\n1,x\n2,y\n", "line 2: #REF!: no such"),
        ("id,label\nabc,x\n1,x\n2,y\n", "line 2: abc: no such"),
        ("id,label\n1,x\n2,y\n3,x\n", "line 4: 3: no such"),  # Only the test set has a 3.
        ("id,label\n" + "".join(f"{n},x\n" for n in range(1, 30)), "27 of the 29"),
    ],
)
def test_an_id_without_its_file_is_neither_dropped_nor_replaced(make_images, text, message):
    make_images("train/1.jpg", "train/2.jpg", "test/2.jpg", "test/3.jpg")
    Path("train.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_domain("train.csv", expects_images=True)


def test_marks_that_are_mostly_absent_are_warned_of(write, caplog):
    assert read_domain(write(f"image,mole,scar\n{A},0,0\n{B},1,0\n"))[1] is None
    assert "most rows do not mark exactly one" in caplog.text


def test_a_table_may_name_the_images_that_it_was_measured_on(write):
    spec = write(f"file,area,label\n{A},2.5,x\n{B},3.5,y\n")
    assert read_domain(spec, expects_images=False)[0].columns == ("file", "area")
    assert read_domain(spec)[0].ids == (A, B)


def test_a_missing_mark_does_not_cost_its_class(write, read_source):
    spec = write(f"image,a,b\n{A},1,NA\n{B},0,1\n")
    assert read_source(spec) == [(A, "a"), (B, "b")]


@pytest.mark.parametrize("suffix", ["", ".jpg"])
def test_a_list_in_a_folder_of_annotations_finds_the_images_beside_it(make_images, suffix):
    make_images("d/images/a1.jpg", "d/images/a2.jpg")
    Path("d/annotations").mkdir()
    Path("d/annotations/x.csv").write_text(f"id,label\na1{suffix},cat\na2{suffix},dog\n")
    assert read_domain("d/annotations/x.csv")[0].ids == ("d/images/a1.jpg", "d/images/a2.jpg")
