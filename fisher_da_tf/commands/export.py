"""The command `export`: writes a run's model, and measures the export on the run's target."""

import logging
import statistics
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fisher_da_tf.commands.loading import SINGLE_FILES, load_export
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.images.image_files import refuse_undecodable
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.tables.encoding import for_model
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.serving.about import About
from fisher_da_tf.serving.batching import domain_batches
from fisher_da_tf.serving.classifier import Classifier, Runtime
from fisher_da_tf.serving.columns import sample_records
from fisher_da_tf.serving.inputs import InputFormat
from fisher_da_tf.serving.saved_model import write_saved_model
from fisher_da_tf.serving.signatures import Signatures
from fisher_da_tf.serving.single_file import resized_pixels
from fisher_da_tf.serving.versions import check_export_dir

_MIN_AGREEMENT = 0.97  # Below this, a warning.
_CALIBRATION_SIZE = 64
# Images, by `quantize`. A float export has already matched the model's numbers, so needs fewer.
_COMPARISON_SIZES = {"none": 32, "int8": 200}
_ROWS_PER_IMAGE = 10  # A table's rows cost next to nothing, so more of them are compared.
_TIMED_CALLS = 5

logger = logging.getLogger(__name__)


class Exported(NamedTuple):
    """An export, and how it did on examples that it was not calibrated on.

    Attributes:
        path: The version's folder, or the model file.
        megabytes: Its size.
        compared: The number of those examples.
        agreement: The fraction of them for which it predicts the same class as the run.
        milliseconds: The time for one example alone, on the CPU.
        takes_images: Whether an example is an image.
    """

    path: Path
    megabytes: float
    compared: int = 0
    agreement: float | None = None
    milliseconds: float | None = None
    takes_images: bool = False


class _Sample(NamedTuple):
    """Examples to compare on, the run's classes for them, and other inputs to calibrate on."""

    examples: Domain
    classes: np.ndarray
    calibration: np.ndarray | None


def export(
    workdir: str,
    export_dir: str = "",
    format: str = "saved_model",
    quantize: str = "none",
    examples: str = "",
    **code: type,
) -> Exported:
    """Exports a run's model. It replaces no file but an earlier export in the same format.

    Args:
        workdir: The folder of a finished run.
        export_dir: Where to write. By default, `export` in the run's folder.
        format: `"saved_model"`, `"litert"` or `"onnx"`.
        quantize: `"none"`, or `"int8"` for LiteRT and ONNX.
        examples: The path of examples to calibrate and compare on. By default, the run's target.
        **code: The run's `model_class` and `criterion`, if it has any.

    Returns:
        The export's path and size, its agreement with the run, and its latency.

    Raises:
        UserError: If the model cannot be exported, or if another file is in the way.
    """
    single_file = SINGLE_FILES.get(format)
    if quantize != "none" and not single_file:
        raise UserError(f"--quantize={quantize} needs --format=litert or --format=onnx.")
    folder = Path(export_dir or Path(workdir, "export")).expanduser()
    check_export_dir(folder)
    model, about = load_run(workdir, **code)
    if single_file:
        single_file.check_export_dir(folder, about)

    if quantize != "none" and about.accept_above is not None:
        logger.warning("8 bits move the confidences, so `accept` may miss the run's precision.")

    inputs = InputFormat.of(model)
    sample = _sample_if_possible(workdir, Signatures(model, about), examples, quantize)
    if single_file:
        calibration = sample.calibration if sample else None
        path = single_file.export(model, folder, about, calibration)
    else:
        path = write_saved_model(model, folder, about)

    runtime = load_export(path).runtime
    milliseconds = _milliseconds(runtime, *_one_example(sample, inputs, about))
    exported = Exported(
        path, _megabytes(path), milliseconds=milliseconds, takes_images=not inputs.is_vectors
    )
    if sample is None:
        return exported
    agreement = float(np.mean(_predict_classes(runtime, sample.examples) == sample.classes))
    if agreement < _MIN_AGREEMENT:
        message = f"The export agrees with the run on only {agreement:.0%} of the examples."
        if quantize != "none":
            message += " Try the other --format, or no --quantize."
        logger.warning(message)
    return exported._replace(compared=len(sample.examples), agreement=agreement)


def _sample_if_possible(
    workdir: str, signatures: Signatures, examples: str, quantize: str
) -> _Sample | None:
    """Returns `None` if the run's target cannot be read, and the export can do without it."""
    try:
        return _sample(workdir, signatures, examples, quantize)
    except UserError as error:
        if examples:
            raise
        advice = f"Give some with --input. The run's target cannot be used: {error}"
        if quantize != "none":
            raise UserError(f"--quantize needs examples to calibrate on. {advice}") from error
        logger.warning(f"The export is compared with the run on made-up examples alone. {advice}")
        return None


def _sample(workdir: str, signatures: Signatures, examples: str, quantize: str) -> _Sample:
    classifier = Classifier(signatures)
    config = RunFolder(workdir).read_config()
    domain, _ = read_domain(examples or config.target, classifier.reading(config.reading))
    order = np.random.default_rng(0).permutation(len(domain))

    calibration_size = 0
    if quantize != "none":
        calibration_size = min(_CALIBRATION_SIZE, len(domain) // 2)
    comparison_size = _COMPARISON_SIZES[quantize]
    if domain.is_vectors:
        comparison_size *= _ROWS_PER_IMAGE

    compared = domain.take(order[calibration_size : calibration_size + comparison_size])
    classes = np.concatenate([decision.classes for decision, _ in classifier.answers(compared)])
    if quantize == "none":
        return _Sample(compared, classes, None)
    calibrated = domain.take(order[: max(calibration_size, 1)])
    return _Sample(compared, classes, _single_file_inputs(calibrated, signatures))


def _single_file_inputs(domain: Domain, signatures: Signatures) -> np.ndarray:
    """Returns examples as a LiteRT or ONNX file takes them."""
    if domain.is_vectors:
        return for_model(domain, signatures.about.encoding).vectors
    batches = (batch for _, batch in domain_batches(domain, signatures.about))
    try:
        return np.concatenate([resized_pixels(batch, signatures.inputs) for batch in batches])
    except tf.errors.InvalidArgumentError:
        refuse_undecodable(domain.paths or ())
        raise


def _predict_classes(runtime: Runtime, domain: Domain) -> np.ndarray:
    classes = []
    for signature, batch in domain_batches(domain, runtime.about):
        classes.append(runtime.run(signature, batch)["class_id"])
    return np.concatenate(classes)


def _megabytes(path: Path) -> float:
    paths = [path, *path.rglob("*")]
    return sum(file.stat().st_size for file in paths if file.is_file()) / 1e6


def _one_example(
    sample: _Sample | None, inputs: InputFormat, about: About
) -> tuple[str, np.ndarray]:
    """Returns a signature and a batch of one, which is made up if there is no sample."""
    if sample:
        return next(domain_batches(sample.examples.take([0]), about))
    if about.encoding:
        return "serving_default", sample_records(about.encoding)[:1]
    return "serving_default" if inputs.is_vectors else "from_pixels", inputs.samples()[:1]


def _milliseconds(runtime: Runtime, signature: str, batch: np.ndarray) -> float:
    runtime.run(signature, batch)  # The first call with a new shape is slower.
    seconds = []
    for _ in range(_TIMED_CALLS):
        start = time.perf_counter()
        runtime.run(signature, batch)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)
