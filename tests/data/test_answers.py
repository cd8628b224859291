import contextlib
import hashlib
import struct
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from fisher_da_tf.commands import outputs
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.answers import Answer, read_answers, write_answers
from fisher_da_tf.data.readers.fingerprints import fingerprints
from fisher_da_tf.data.readers.spellings import NONE_OF_THESE
from fisher_da_tf.errors import UserError

CLASSES = ["cat", "desk chair", "café"]
TABLE = Domain.from_array("table.csv", np.zeros((3000, 2)))


def images(*names, exist=True):
    paths = tuple(map(Path, names))
    for path in paths if exist else ():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(bytes(path))
    return Domain("target", tuple(map(str, paths)), paths)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Returns a function that reads a text as `ask.csv`, in a new working folder."""
    monkeypatch.chdir(tmp_path)

    def read(text, target=TABLE, classes=CLASSES, unknown="", file="ask.csv"):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_bytes(text.encode())
        answers = read_answers(Path(file), target, classes, unknown)
        return [answer._replace(fingerprint="") for answer in answers]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,label,use\n5,desk chair,teach\n2,,check\n",
        "\ufeffpath,label,use\r\n5,desk chair,teach\r\n2,,check",
        "Use;Notes;LABEL;Path\nTeach;a, b;Desk\xa0Chair;5\n;;;\nCHECK;;;2\n",
        'Round one\n\npath\tlabel\tuse\n5\t" desk  chair "\tteach\n2\t\tcheck\n',
        ",path,use,label\n0,5,teach,desk chair\n,path,use,label\n1,2,check\n",
    ],
)
def test_the_layout_of_the_file_does_not_matter(read, text):
    assert read(text) == [Answer(5, "5", "desk chair", "teach"), Answer(2, "2", "", "check")]


def test_without_a_use_column_every_row_teaches(read):
    assert read("path,label\n1,cat\n") == [Answer(1, "1", "cat", "teach")]


def test_whatever_is_written_is_read_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1", "-x", "-1", "+1", "@a", "'b", 'c "d", e', "f;g", "#h", "שלום", "i\udce9"]
    target = images(*(f"{name}.jpg" for name in names), " j.jpg", "k\nl.jpg", "\tm.jpg")
    labels = [*names, NONE_OF_THESE, "", "-1"]
    written = [Answer(row, target.ids[row], label, "check") for row, label in enumerate(labels)]
    for _ in range(2):
        write_answers(tmp_path / "ask.csv", written)
        assert "\n'=1+1.jpg,'=1+1,check," in (tmp_path / "ask.csv").read_text("utf-8")
        written = read_answers(tmp_path / "ask.csv", target, names)
        assert [(x.row, x.label) for x in written] == list(enumerate(labels))
        assert written[0].path == "=1+1.jpg"


@pytest.mark.parametrize(
    ("cell", "classes", "unknown", "label"),
    [
        ("3.0", ["3", "30"], "", "3"),
        ("7", ["007", "70"], "", "007"),
        ("07", ["7", "07"], "", "07"),
        ("TRUE", ["true", "false"], "", "true"),
        ("Cat", ["cat", "Cat"], "", "Cat"),
        (unicodedata.normalize("NFD", "café"), CLASSES, "", "café"),
        ("None Of These", CLASSES, "", NONE_OF_THESE),
        ("OTHER", CLASSES, "other", NONE_OF_THESE),
        ("-1.0", ["0", "1"], "-1", NONE_OF_THESE),
        ("other", ["cat", "other"], "other", "other"),
        ("other", ["cat", "Other"], "other", NONE_OF_THESE),
        ("None of these", ["cat", "None of these"], "", "None of these"),
        ("none of these", ["cat", "None of these"], "", NONE_OF_THESE),
    ],
)
def test_a_label_matches_exactly_then_by_number_or_case(read, cell, classes, unknown, label):
    assert read(f"path,label\n0,{cell}\n", classes=classes, unknown=unknown)[0].label == label


@pytest.mark.parametrize(
    ("cell", "row"),
    [("12.0", 12), ("12,00", 12), ("12.000", 12), ("1,234", 1234), ("1\xa0000", 1000)],
)
def test_a_row_number_may_be_formatted(read, cell, row):
    assert read(f"path;label\n{cell};cat\n")[0].row == row


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,cat,teach\n\n2,Desk chiar,teach", r"ask.csv, line 4: 'Desk chiar'.* is 'desk chair'"),
        ("1,red fox,teach", "--new_classes='red fox'"),
        ("1,cat,", "line 2 has no use"),
        ("1,cat", "line 2 has no use"),
        ("1,,test", "line 2 has 'test' as its use"),
        (",cat,teach", "line 2 has no path"),
        ("1,cat,teach,more", "line 2 has more values"),
        ("3000,cat,teach", "line 2: '3000' is not a row.* 0 to 2999"),
        ("-1,cat,teach", "line 2: '-1' is not a row"),
        ("1.5,cat,teach", "line 2: '1.5' is not a row"),
        ("1.000,cat,teach", "could be '1' or '1000'"),
        ("1,,teach\n1,cat,teach\n1.0,café,teach", "lines 3 and 4 give two answers.*'cat' and 'ca"),
        ("1,cat,teach\n2,,teach\n1,,check", "lines 2 and 4 use '1' both to teach and to check"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, rows, message):
    with pytest.raises(UserError, match=message):
        read(f"path,label,use\n{rows}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,cat,teach\n", "no header"),
        ("path,label,Label\n1,cat,\n", "two columns named 'label'"),
        ("path,label,usage\n1,cat,teach\n2,cat,check\n", "line 3 says 'check', but no column"),
        ("path,label\n1,cat,check\n", "line 2 has more values"),
        ("path,label\n1,CAT\n", "line 2: 'CAT' could be 'Cat' or 'cat'"),
    ],
)
def test_nothing_is_guessed(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, classes=["cat", "Cat"])


def test_a_missing_file_is_a_message(tmp_path):
    with pytest.raises(UserError, match=r"gone\.csv cannot be read"):
        read_answers(tmp_path / "gone.csv", TABLE, CLASSES)


def test_a_repeat_or_a_blank_beside_an_answer_counts_once(read):
    found = read("path,label\n1,\n2,cat\n1,café\n2,CAT\n2,\n3,\n3,\n")
    assert [(x.row, x.label) for x in found] == [(1, "café"), (2, "cat"), (3, "")]


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(
    "cell",
    [
        "data/target/café/1.jpg",
        "{folder}/data/target/café/1.jpg",
        "./data/source/../target/café/1.jpg",
        "../../target/café/1.jpg",
        ".\\target\\café\\1.jpg",
        unicodedata.normalize("NFD", "café/1.jpg"),
    ],
)
def test_a_path_is_found_from_any_working_folder(read, tmp_path, cell, absolute):
    start = tmp_path if absolute else Path()
    target = images(*(start / f"data/target/{x}/1.jpg" for x in ("cat", "café", "big_café")))
    cell = cell.format(folder=tmp_path)
    assert read(f"path,label\n{cell},cat\n", target) == [Answer(1, cell, "cat", "teach")]


def test_a_whole_path_wins_over_an_ending(read, tmp_path):
    target = images(tmp_path / "old/a/1.jpg", tmp_path / "new/a/1.jpg")
    assert read("path,label\na/1.jpg,cat\n", target, file="new/ask.csv")[0].row == 1
    with pytest.raises(UserError, match=r"line 2: 'a/1.jpg' could be '.*old/a/1.jpg' or '.*new/"):
        read("path,label\na/1.jpg,cat\n", target)


def test_a_link_to_a_folder_is_followed_and_one_to_a_file_is_not(read, make_images):
    make_images("disk/1.jpg", "source/2.jpg")
    Path("link").symlink_to("disk")
    Path("disk/2.jpg").symlink_to("../source/2.jpg")
    target = images("disk/2.jpg", "disk/1.jpg")
    assert read("path,label\nlink/1.jpg,cat\n", target)[0].row == 1
    with pytest.raises(UserError, match="not in the target"):
        read("path,label\nsource/2.jpg,cat\n", target)


@pytest.mark.parametrize("cell", ["source/cat/1.jpg", "get/cat/1.jpg", "target/cat/1.png"])
def test_a_path_outside_the_target_gets_the_nearest_match(read, cell):
    target = images("target/dog/1.jpg", "target/cat/2.jpg", "target/cat/1.jpg")
    with pytest.raises(UserError, match=r"line 2: .* nearest match is 'target/cat/1\.jpg'"):
        read(f"path,label\n{cell},cat\n", target)


def test_a_large_target_is_searched(read):
    target = images(*(f"/data/target/{row:06}/image.jpg" for row in range(100_000)), exist=False)
    rows = "".join(f"target/{number:06}/image.jpg,cat\n" for number in range(500))
    with pytest.raises(UserError, match=r"line 502: .* '/data/target/073519/image\.jpg'"):
        read(f"path,label\n{rows}target/073519/imgae.jpg,cat\n", target)


def test_an_answer_follows_its_row_and_one_whose_row_is_gone_is_left_out(tmp_path, caplog):
    values = np.arange(12.0).reshape(6, 2)
    asked = Domain.from_array("table.csv", values)
    prints = fingerprints(asked, [1, 4])
    answers = [
        Answer(1, "1", "cat", "teach", prints[0]),
        Answer(4, "4", "café", "check", prints[1]),
    ]
    write_answers(tmp_path / "ask.csv", answers)

    def rows_in(order):
        target = Domain.from_array("table.csv", values[order])
        return [(x.row, x.label) for x in read_answers(tmp_path / "ask.csv", target, CLASSES)]

    assert rows_in([4, 3, 2, 1, 0]) == [(3, "cat"), (0, "café")]
    assert rows_in([0, 2, 4]) == [(2, "café")]
    assert "left out 1 of 2 answers" in caplog.text
    with pytest.raises(UserError, match="None of the examples"):
        rows_in([0, 2, 3])


def test_fingerprints_never_change():
    """Users keep them in their files."""
    table = Domain.from_array("table.csv", np.array([[1.0, -0.0]]))
    expected = hashlib.sha256(struct.pack("<2f", 1, 0)).hexdigest()[:12]
    assert fingerprints(table, [0]) == [f"fp{expected}"]


@pytest.mark.parametrize(
    ("content", "is_replaced"),
    [
        (b"", True),
        (b"path,label,use\na.jpg,,teach\n", True),
        (b"\xef\xbb\xbfpath,label,use,fingerprint\r\na.jpg,,check,fp0\r\n", True),
        (b"path,label,use\na.jpg,,teach\nb.jpg,0,check\n", False),
        (b"path,label,use\na.jpg,,cat\n", False),
        (b"path,label,use\na.jpg,,teach,cat\n", False),
        (b"path,label,use,notes\na.jpg,,teach,blurred\n", False),
        (b"Ask about these\npath,label,use\na.jpg,,teach\n", False),
        (b'path,label,use\n"a.jpg,,teach\n', False),
        ("path,label,use\na.jpg,,teach\n".encode("utf-16"), False),
        (b"x,y\n1,2\n", False),
    ],
)
def test_new_questions_replace_only_a_file_with_nothing_to_lose(tmp_path, content, is_replaced):
    (tmp_path / "ask.csv").write_bytes(content)
    refusal = pytest.raises(UserError, match="would overwrite")
    with contextlib.nullcontext() if is_replaced else refusal:
        outputs.check_output(tmp_path / "ask.csv", outputs.QUESTIONS, fix="")
