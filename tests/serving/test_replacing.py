"""An export replaces an earlier export in its format, and no other file."""

import shutil

import keras
import pytest
import tensorflow as tf

import fisher_da_tf as fda
from fisher_da_tf.commands.export import export
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.litert import LiteRT
from fisher_da_tf.serving.onnx import Onnx

pytestmark = pytest.mark.slow

METADATA_FILES = ["class_names.txt", "columns.txt", "unknown_name.txt", "reading.json"]
EARLIER = About(["x", "y", "z"], "other", columns=["a", "b"], used=[0])
LATER = About(["mug", "café table", "bike"])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module", params=[LiteRT, Onnx])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def model(build):
    return build(keras.Sequential([keras.layers.Identity()]), (2,))


@pytest.fixture(scope="module")
def exported(kind, model, tmp_path_factory):
    return kind.export(model, tmp_path_factory.mktemp("export"), EARLIER).parent


@pytest.fixture
def earlier(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "earlier")


@pytest.fixture
def released(kind, repository, tmp_path):
    """An export that version 0.1 wrote."""
    folder = repository / "tests" / "formats" / "2" / "exports" / kind.title.lower()
    return shutil.copytree(folder, tmp_path / "released")


def assert_refused(kind, model, path):
    before = contents(path.parent)
    with pytest.raises(fda.UserError, match=f"{path.name} is not from an earlier {kind.title}"):
        kind.export(model, path.parent, LATER)
    assert contents(path.parent) == before


def assert_replaced(kind, model, folder):
    (folder / "notes.txt").write_text("mine")
    kind.export(model, folder, LATER)
    assert contents(folder).keys() == {kind.file_name, "class_names.txt", "notes.txt"}
    assert fda.load(folder).class_names == LATER.class_names


def test_an_earlier_export_is_replaced_with_all_its_files(kind, model, earlier):
    assert_replaced(kind, model, earlier)


def test_an_export_of_an_earlier_release_is_replaced(kind, model, released):
    assert_replaced(kind, model, released)


@pytest.mark.parametrize("name", [*METADATA_FILES, "model"])
def test_a_file_of_the_user_is_kept_alone_or_beside_an_export(
    kind, model, name, earlier, released, tmp_path
):
    name = kind.file_name if name == "model" else name
    empty = tmp_path / "empty"
    empty.mkdir()
    for folder in (empty, earlier, released):
        (folder / name).write_bytes(b"my\n\xff\n")
        assert_refused(kind, model, folder / name)


def test_a_valid_model_of_the_user_is_kept(kind, model, tmp_path):
    import tf2onnx

    spec = tf.TensorSpec((1, 2))
    function = tf.function(lambda x: {"probabilities": tf.nn.softmax(x)}, input_signature=[spec])
    if kind is Onnx:
        content = tf2onnx.convert.from_function(function, [spec])[0].SerializeToString()
    else:
        traced = [function.get_concrete_function()]
        content = tf.lite.TFLiteConverter.from_concrete_functions(traced, tf.Module()).convert()
    (tmp_path / kind.file_name).write_bytes(content)
    assert_refused(kind, model, tmp_path / kind.file_name)


@pytest.mark.parametrize("name", ["class_names.txt", "unknown_name.txt", "model"])
def test_a_link_or_a_folder_is_kept(kind, model, name, tmp_path):
    path = tmp_path / (kind.file_name if name == "model" else name)
    path.symlink_to("unmounted")
    with pytest.raises(fda.UserError, match=path.name):
        kind.export(model, tmp_path, LATER)
    path.unlink()
    path.mkdir()
    with pytest.raises(fda.UserError, match=path.name):
        kind.export(model, tmp_path, LATER)
    assert list(tmp_path.iterdir()) == [path]


def test_both_formats_share_a_folder_only_if_their_names_agree(kind, model, earlier):
    other = Onnx if kind is LiteRT else LiteRT
    before = contents(earlier)
    with pytest.raises(fda.UserError, match=f"{kind.file_name} is another model"):
        other.export(model, earlier, LATER)
    other.export(model, earlier, EARLIER)
    assert contents(earlier).items() > before.items()


def test_a_saved_model_changes_no_file(model, tmp_path):
    names = ["class_names.txt", "1/saved_model.pb", "2", ".exporting-a/lock", ".exporting-a/notes"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    assert fda.export_saved_model(model, tmp_path).name == "3"
    assert {(tmp_path / name).read_text() for name in names} == {"mine"}


def test_the_command_refuses_before_it_reads_examples(kind, repository, tmp_path):
    workdir = repository / "tests" / "formats" / "2" / "table"
    (tmp_path / "class_names.txt").write_text("mine")
    with pytest.raises(fda.UserError, match=r"class_names\.txt is not from"):
        export(str(workdir), str(tmp_path), kind.title.lower(), examples="absent.csv")
