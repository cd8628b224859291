"""The SavedModel for TensorFlow Serving."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from fisher_da_tf.core.model import FisherDA
from fisher_da_tf.errors import UserError
from fisher_da_tf.serving import checking, versions
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.columns import as_inputs, column_specs, name_inputs, sample_records
from fisher_da_tf.serving.inputs import InputFormat
from fisher_da_tf.serving.loading import LoadedExport
from fisher_da_tf.serving.signatures import Signatures


def export_saved_model(
    model: FisherDA, export_dir: str | Path, *, columns: Sequence[str] | None = None
) -> Path:
    """Writes a model as the next version in a folder that TensorFlow Serving can watch.

    The version appears only once it has been reloaded and has matched the model.

    Args:
        model: A built `FisherDA` that takes vectors, or pixels from 0 to 255.
        export_dir: The folder of numbered versions.
        columns: The names of a vector's D columns, by which `fisher-da predict` reads a CSV.

    Returns:
        The version's folder.

    Raises:
        UserError: If the model cannot be exported, or if the export does not match it.

    Example:

    >>> model = FisherDA(keras.Sequential([keras.layers.Dense(8)]), num_classes=2)
    >>> model.build((None, 4))
    >>> export_saved_model(model, tempfile.mkdtemp()).name
    '1'
    """
    InputFormat.of(model)  # It refuses anything but a built model.
    return write_saved_model(model, Path(export_dir).expanduser(), About.of(model, columns))


@checking.on_the_cpu()
def write_saved_model(model: FisherDA, export_dir: Path, about: About) -> Path:
    """Does the same with all that a run knows about its model."""
    versions.check_export_dir(export_dir)
    signatures = Signatures(model, about)
    samples = signatures.inputs.samples(margin=9)
    if about.encoding:
        samples = sample_records(about.encoding)
    expected = checking.model_outputs(model, as_inputs(samples))
    requests = dict.fromkeys(signatures.functions, samples)
    if not signatures.inputs.is_vectors:
        encoded = np.array([tf.io.encode_png(image).numpy() for image in samples], object)
        requests |= {name: encoded for name in requests if name != "from_pixels"}

    def write(folder: Path) -> None:
        lists = about.write(folder / "assets")
        signatures.root.assets = [tf.saved_model.Asset(path) for path in lists]
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(signatures.root, str(folder), signatures.functions, options)
            _write_warmup(folder, signatures, requests)
            if model.table_encoder:
                name_inputs(folder, column_specs(model.table_encoder))
        except tf.errors.OpError as error:  # TensorFlow's own kind, where Python has OSError.
            raise UserError(f"{export_dir} cannot be written to: {error.message}") from error
        loaded = LoadedExport(folder, uses_gpus=False)
        for name, batch in requests.items():
            checking.check_outputs(name, loaded.run(name, batch), expected)

    return versions.add_version(export_dir, write)


def _write_warmup(folder: Path, signatures: Signatures, requests: Mapping[str, np.ndarray]) -> None:
    """Writes the requests that Serving runs before it takes traffic, one for each signature."""
    path = folder / "assets.extra" / "tf_serving_warmup_requests"
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, batch in requests.items():
            (spec,) = signatures.functions[name].input_signature
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            inputs = as_inputs(batch) if isinstance(spec, Mapping) else {spec.name: batch}
            for key, values in inputs.items():
                log.predict_log.request.inputs[key].CopyFrom(tf.make_tensor_proto(values))
            writer.write(log.SerializeToString())
