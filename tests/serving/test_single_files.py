"""LiteRT and ONNX files in float and in 8 bits, and each export in its runtime alone."""

import os
import subprocess
import sys

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from keras import layers

import fisher_da_tf as fda
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.litert import LiteRT
from fisher_da_tf.serving.onnx import Onnx

both = pytest.mark.parametrize("kind", [LiteRT, Onnx])


def assert_example_agrees(repository, name, arguments, version, photos, folder):
    """Runs an example where neither TensorFlow nor this package can be imported."""
    paths = [folder / f"{at}.img" for at in range(3)]
    for path, content in zip(paths, photos[0], strict=True):
        path.write_bytes(content)
    script = (
        "import os, runpy, sys; sys.argv.pop(0); sys.path[0] = os.path.dirname(sys.argv[0])\n"
        "sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'fisher_da_tf']))\n"
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-c", script, repository / "examples" / name, *arguments, *paths]
    rows = [x.split("\t") for x in subprocess.check_output(command, encoding="utf-8").splitlines()]
    expected = fda.load(version).predict(paths)
    assert [row[1] for row in rows] == expected.labels
    np.testing.assert_allclose([float(row[2]) for row in rows], expected.confidences, atol=0.01)


@pytest.mark.slow
@both
def test_a_file_answers_as_the_saved_model_does(
    kind, cnn, cnn_version, photos, repository, tmp_path
):
    path = kind.export(cnn, tmp_path, About.of(cnn))
    expected, found = (fda.load(x).predict(photos[0]) for x in (cnn_version, tmp_path))
    assert found.labels == expected.labels
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-4)
    example = f"{kind.title.lower()}_predict.py"
    assert_example_agrees(repository, example, [path], cnn_version, photos, tmp_path)
    path.write_bytes(b"half")
    with pytest.raises(fda.UserError, match="is damaged"):
        fda.load(tmp_path)


def test_the_saved_model_runs_in_the_c_library(cnn_version, photos, repository, tmp_path):
    default = repository / ".libtensorflow" / "lib" / "libtensorflow.so"
    if not os.access(library := os.environ.get("LIBTENSORFLOW", default), os.R_OK):
        pytest.skip("libtensorflow is not at hand. .ci/run installs it with micromamba.")
    example = "libtensorflow_predict.py"
    assert_example_agrees(
        repository, example, [library, cnn_version], cnn_version, photos, tmp_path
    )


@both
@pytest.mark.parametrize("shape", [(8, 8, 3), (300,)], ids=["convolutions", "matrices"])
def test_8_bits_are_small_and_close(kind, shape, build, tmp_path):
    keras.utils.set_random_seed(0)
    stages = [layers.Dense(400, "relu"), layers.Dense(64)]
    if len(shape) > 1:
        stages = [layers.Conv2D(width, 3, activation="relu") for width in (16, 96, 128)]
    model = build(keras.Sequential([layers.Rescaling(1 / 255), *stages]), shape)
    examples = np.random.default_rng(0).integers(0, 256, (48, *shape), "uint8")
    examples = examples if len(shape) > 1 else examples.astype("float32")
    path = kind.export(model, tmp_path, About.of(model), examples[:32])
    assert path.stat().st_size < 0.35 * 4 * model.backbone.count_params()
    found, expected = fda.load(path).predict(examples[32:]).probabilities, model(examples[32:])
    np.testing.assert_allclose(found, expected, atol=0.05)
    assert np.corrcoef(found[:, 0], expected[:, 0])[0, 1] > 0.8


def test_large_weights_bypass_the_onnx_converter_and_end_as_plain_kernels(
    build, tmp_path, monkeypatch
):
    stages = [
        layers.Rescaling(1 / 255),
        layers.Conv2D(128, 7),
        layers.Reshape((4, 128)),
        layers.EinsumDense("abc,cde->abde", (4, 2, 64)),
        layers.Flatten(),
    ]
    model = build(keras.Sequential(stages), (8, 8, 3))
    convert = tf2onnx.tfonnx.process_tf_graph
    sizes = []

    def measure_and_convert(graph, **options):
        sizes.append(graph.as_graph_def().ByteSize())
        return convert(graph, **options)

    monkeypatch.setattr(tf2onnx.tfonnx, "process_tf_graph", measure_and_convert)
    path = Onnx.export(model, tmp_path, About.of(model))
    assert sizes[0] < 4 * 128 * 128  # The smaller kernel's bytes.
    stored = onnx.load(path)
    assert stored.SerializeToString() == path.read_bytes()  # Not every reader merges messages.
    onnx.checker.check_model(stored)
    large = {tensor.name for tensor in stored.graph.initializer if np.prod(tensor.dims) >= 2**14}
    readers = {node.op_type for node in stored.graph.node if large.intersection(node.input)}
    assert readers in ({"Conv", "MatMul"}, {"Conv", "Gemm"})


@both
def test_an_operation_that_the_runtime_lacks_is_named(kind, build, tmp_path):
    model = build(keras.Sequential([layers.Lambda(tf.math.bessel_i0e)]), (2,))
    with pytest.raises(fda.UserError, match="it lacks BesselI0e"):
        kind.export(model, tmp_path, About.of(model))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "module", "fix"),
    [(LiteRT, "ai_edge_litert.interpreter", "ai-edge-litert"), (Onnx, "tf2onnx", r".*\[onnx]")],
)
def test_a_missing_runtime_is_named_with_its_fix(kind, module, fix, build, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    model = build(keras.Sequential([layers.Identity()]), (2,))
    with pytest.raises(fda.UserError, match=f"pip install {fix}"):
        kind.export(model, tmp_path, About.of(model))
