import unicodedata
from pathlib import Path

import pytest
from PIL import Image

from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.errors import UserError

JSON_LINES = '{"file_name": "b1/x.jpg", "label": "dog"}\n{"file_name": "b2/y.jpg", "label": "cat"}'


@pytest.mark.parametrize("root", ["d", "d/images", "d/v1/images"])
def test_classes_are_the_first_folders_that_differ(make_images, read_source, root):
    files = {
        "big cat/2020/may/A.JPG": "big cat",
        "big cat/b.jpeg": "big cat",
        "dog/no_suffix": "dog",
        "dog/wrong suffix.png": "dog",
        "猫/é.jpg": "猫",
    }
    make_images(*(f"{root}/{file}" for file in files))
    make_images("d/__MACOSX/dog/a.jpg", f"{root}/dog/.ipynb_checkpoints/a.jpg")
    for clutter in (".DS_Store", "dog/._a.jpg", "dog/Thumbs.db", "dog/notes.txt", "README"):
        Path(root, clutter).write_text("BMX bikes are not bitmaps")
    Path(root, "empty").mkdir()
    assert read_source("d") == [(f"{root}/{file}", name) for file, name in files.items()]


def test_links_are_followed_but_not_in_circles(make_images, read_source):
    make_images("store/cats/a.jpg", "store/b.jpg", "d/dog/c.jpg")
    Path("d/cat").symlink_to("../store/cats")
    Path("d/dog/b.jpg").symlink_to("../../store/b.jpg")
    Path("d/dog/up").symlink_to("..")
    Path("d/dog/further up").symlink_to("../..")
    assert read_source("d") == [
        ("d/cat/a.jpg", "cat"),
        ("d/dog/b.jpg", "dog"),
        ("d/dog/c.jpg", "dog"),
    ]


@pytest.mark.parametrize("folder", ["d", "d/images"])
def test_a_flat_folder_has_no_labels(make_images, folder):
    make_images(f"{folder}/b.jpg", f"{folder}/a.jpg")
    domain, labels = read_domain("d")
    assert (domain.ids, labels) == ((f"{folder}/a.jpg", f"{folder}/b.jpg"), None)
    assert not domain.is_vectors
    assert domain.take([1]).paths == (Path(folder, "b.jpg"),)


def test_one_image_is_a_domain(make_images):
    make_images("a.jpg")
    domain, labels = read_domain("a.jpg")
    assert (domain.ids, labels) == (("a.jpg",), None)


def test_a_target_may_have_one_class(make_images):
    make_images("d/cat/a.jpg", "d/cat/more/b.jpg")
    assert read_domain("d")[1].values == ("cat", "cat")


def test_accents_match_however_they_are_stored(make_images):
    make_images(unicodedata.normalize("NFD", "d/café/a.jpg"))
    assert read_domain("d")[1].values == ("café",)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["cat/a.jpg", "dog/a.jpg", "stray.jpg"], "d/stray.jpg has no label"),
        (["cat/a.jpg", "cat/b.jpg"], "only one class, 'cat'"),
        (["a.jpg"], "has no labels, and --source needs them"),
        (["train/cat/a.jpg", "test/cat/a.jpg"], "splits test, train"),
        ([".hidden.jpg"], "holds no images"),
        ([], "d does not exist"),
    ],
)
def test_unusable_sources_are_refused(make_images, read_source, files, message):
    make_images(*(f"d/{file}" for file in files))
    with pytest.raises(UserError, match=message):
        read_source("d")


def test_office31_reads_alike_from_its_folders_and_its_list(read_source):
    root = Path(__file__).parents[3] / "shared/data/office31"
    if not root.exists():
        pytest.skip("Office-31 is not at hand")
    examples = read_source(root / "dslr")
    assert (len(examples), len({name for _, name in examples})) == (498, 31)
    assert sorted(read_source(root / "dslr_31_list.txt")) == sorted(examples)


@pytest.mark.parametrize(
    ("folders", "named"),
    [
        (
            "training_set/cat training_set/dog test_set/cat test_set/dog",
            "'test_set', 'training_set'",
        ),
        ("art/images/cat art/images/dog web/images/cat web/images/dog", "'art', 'web'"),
        ("seg_train/cat seg_train/dog seg_test", "'seg_test', 'seg_train'"),
        ("cat/day cat/night dog/day dog/night", "'cat', 'dog'"),
        ("art/cat art/dog web/Cat web/Dog web2/CAT web3/DOG", "'art', 'web'"),
        ("connu/chat connu/chien essai", "'connu', 'essai'"),
        ("train_images test_images", "'test_images', 'train_images'"),
        ("Pets/cat Pets/dog cat dog bird", "'Pets', 'bird'"),
        ("freight_train bullet_train", None),
        ("cat cat/old cat/new dog", None),
        ("cat/siamese cat/tabby dog/pug dog/collie", None),
        ("cat/images dog/images", None),
    ],
)
def test_splits_and_domains_are_warned_of_and_still_read(make_images, caplog, folders, named):
    make_images(*(f"d/{folder}/a.jpg" for folder in folders.split()))
    assert set(read_domain("d")[1].values) == {x.split("/")[0] for x in folders.split()}
    assert f"classes of d are {named}" in caplog.text if named else not caplog.text


@pytest.mark.parametrize(
    ("name", "text", "labels", "warning"),
    [
        ("metadata.csv", "file_name,label\nb2/y.jpg,cat\nb1/x.jpg,dog", "dog cat", "not the fold"),
        ("_classes.csv", "filename, a, b\nb1/x.jpg, 0, 1\nb2/y.jpg, 1, 0", "b a", "not the fold"),
        ("metadata.csv", "file_name,label\nb1/x.jpg,1\nb2/y.jpg,0", "b1 b2", "numbers the fold"),
        ("metadata.csv", "file_name,label\nb1/x.jpg,b1\nb2/y.jpg,B2", "b1 b2", ""),
        ("metadata.csv", "id,w,h,label\nx,40,30,dog\ny,40,30,cat", "dog cat", "not the fold"),
        ("metadata.jsonl", JSON_LINES, "dog cat", "not the fold"),
        ("metadata.jsonl", "[1]", "b1 b2", "line 1 is no JSON object"),
        ("labels.txt", "b1/x.jpg dog", "b1 b2", "labels.txt is not read"),
        ("metadata.csv", "file_name,text\nb1/x.jpg,A cat\nb2/y.jpg,Two", "b1 b2", "is not used"),
        ("metadata.csv", "file_name,category\nb1/x.jpg,a\nb2/y.jpg,a", "b1 b2", "is not used"),
        ("labels.csv", "file_name,label\nb1/x.jpg,dog", "b1 b2", "labels.csv is not read"),
    ],
)
def test_a_list_in_the_folder_is_used_or_named(make_images, caplog, name, text, labels, warning):
    make_images("d/b1/x.jpg", "d/b2/y.jpg")
    Path("d", name).write_text(text)
    assert read_domain("d")[1].names == labels.split()
    assert warning in caplog.text if warning else not caplog.text


def test_no_picture_is_dropped_without_a_count(make_images, caplog):
    make_images("d/a.jpg")
    for name in ("a.DNG", "b.dng", "a.NEF", "c.psd", "notes.txt", "Thumbs.db"):
        Image.new("RGB", (2, 2)).save(f"d/{name}", "TIFF")
    assert len(read_domain("d")[0]) == 1
    assert "4 files are left out" in caplog.text and "2 .DNG, 1 .NEF, 1 .PSD" in caplog.text


def test_what_is_left_out_below_the_top_or_without_a_suffix_is_named(make_images, caplog):
    make_images("d/v1/b1/x.jpg", "d/v1/b2/y.jpg")
    Path("d/v1/answers.csv").write_text("b1/x.jpg,cat")
    Path("d/v1/b1/IM0001").write_bytes(bytes(128) + b"DICM")
    Path("d/LICENSE").write_text("Free")
    read_domain("d")
    assert "answers.csv is not read" in caplog.text and "1 without a suffix" in caplog.text


def test_splits_that_each_have_a_list_are_warned_of(make_images, caplog):
    for split in ("a", "b"):
        make_images(f"d/{split}/x.jpg")
        Path("d", split, "metadata.csv").write_text("file_name,label\nx.jpg,cat")
    assert read_domain("d")[1].values == ("cat", "cat") and "are splits" in caplog.text


def test_masks_beside_images_are_warned_of(make_images, caplog):
    make_images("d/images/a.jpg", "d/Masks/a.jpg")
    read_domain("d")
    assert "'Masks' as a class" in caplog.text
